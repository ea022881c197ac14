#include "view/path_fold.h"

#include "view/fold_events.h"
#include "view/path_text.h"

enum { MAX_LEVELS = 4 };

struct thread_path {
	GArray *frames; /* struct path_frame */
	/* The whole paths that the lines above stand for; each extends the one before. */
	const char *levels[MAX_LEVELS];
	uint32_t level_count;
	/* The last level is still right for a syscall of this number. */
	bool is_current;
	int64_t nr;
	/* A frame has opened since the last path was given. */
	bool has_new_frame;
};

struct path_fold {
	GHashTable *threads; /* by thread_key() */
	GStringChunk *texts;
	GString *text;
	bool lacks_syscalls;
	struct flow_batch out;
};

static void destroy_thread(void *thread)
{
	g_array_unref(((struct thread_path *)thread)->frames);
	g_free(thread);
}

struct path_fold *path_fold_create(bool lacks_syscalls)
{
	struct path_fold *fold = g_new(struct path_fold, 1);
	*fold = (struct path_fold){ g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
				    g_string_chunk_new(1024), g_string_new(NULL), lacks_syscalls };
	return fold;
}

void path_fold_destroy(struct path_fold *fold)
{
	if (!fold)
		return;
	g_hash_table_unref(fold->threads);
	g_string_chunk_free(fold->texts);
	g_string_free(fold->text, true);
	flow_batch_deinit(&fold->out);
	g_free(fold);
}

static struct thread_path *find_thread(struct path_fold *fold,
				       const struct thread_identity *identity)
{
	struct thread_path *thread = g_hash_table_lookup(fold->threads, thread_key(identity));
	if (!thread) {
		thread = g_new0(struct thread_path, 1);
		thread->frames = g_array_new(false, false, sizeof(struct path_frame));
		g_hash_table_insert(fold->threads, thread_key(identity), thread);
	}
	return thread;
}

static bool is_syscall(const struct flow_event *event)
{
	return event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT;
}

static bool extends(const char *path, const char *start)
{
	return g_str_has_prefix(path, start) &&
	       g_str_has_prefix(path + strlen(start), PATH_SEPARATOR);
}

static void show_path(struct path_fold *fold, struct thread_path *thread,
		      const struct flow_event *event)
{
	const struct syscall_record *syscall = is_syscall(event) ? event->syscall : NULL;
	if ((!thread->frames->len && !thread->level_count) ||
	    (thread->is_current && syscall && syscall->call.nr == thread->nr))
		return;
	thread->has_new_frame = false;
	thread->is_current = syscall;
	thread->nr = syscall ? syscall->call.nr : 0;
	path_text_append((const void *)thread->frames->data, thread->frames->len, syscall,
			 g_string_truncate(fold->text, 0));
	const char *path = fold->text->str;
	uint32_t level = 0;
	while (level < thread->level_count && extends(path, thread->levels[level]))
		level++;
	bool is_above = level < thread->level_count && g_str_equal(path, thread->levels[level]);
	level = MIN(level, MAX_LEVELS - 1);
	thread->level_count = level + 1;
	if (is_above)
		return;
	path = thread->levels[level] = g_string_chunk_insert_const(fold->texts, path);
	*flow_batch_add(&fold->out) = (struct flow_event){
		.type = FOLD_PATH,
		.time = event->time,
		.thread = event->thread,
		.cause = level ? path + strlen(thread->levels[level - 1]) + 1 : path,
		.to = level,
		.depth = 1,
	};
}

static void take(struct path_fold *fold, struct thread_path *thread, const struct flow_event *event)
{
	GArray *frames = thread->frames;
	/* A stack may come without its syscall: at a crash, a trigger, or with --no-syscalls. */
	if (thread->has_new_frame && ((event->type == FLOW_RETURN && fold->lacks_syscalls) ||
				      event->type == FLOW_SIGNAL || event->type == FLOW_SNAPSHOT))
		show_path(fold, thread, event);
	if (event->type == FLOW_CALL || event->type == FLOW_RETURN) {
		struct path_frame frame = { event->function, event->site };
		if (event->type == FLOW_CALL)
			g_array_append_val(frames, frame);
		else if (frames->len)
			g_array_set_size(frames, frames->len - 1);
		thread->is_current = false;
		thread->has_new_frame = event->type == FLOW_CALL;
		return;
	}
	bool has_path = is_syscall(event) || (event->type == FOLD_SUMMARY && event->function);
	if (has_path)
		show_path(fold, thread, event);
	else if (event->type == FLOW_EXEC || event->type == FLOW_GAP)
		*thread = (struct thread_path){ frames };
	struct flow_event *copy = flow_batch_add(&fold->out);
	*copy = *event;
	copy->depth = has_path;
	copy->to = copy->depth ? thread->level_count : 0;
	if (event->type == FLOW_SYSCALL && thread->level_count)
		copy->from = (uintptr_t)thread->levels[thread->level_count - 1];
}

void path_fold_apply(struct path_fold *fold, struct flow_batch *batch)
{
	struct thread_path *thread = NULL;
	fold->out.count = 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (!thread || event->thread != event[-1].thread)
			thread = find_thread(fold, event->thread);
		take(fold, thread, event);
	}
	flow_batch_swap_events(batch, &fold->out);
}

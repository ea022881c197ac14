#include "view/path_fold.h"

#include "symbols/source_place.h"
#include "view/fold_events.h"
#include "view/path_text.h"

enum { MAX_LEVELS = 4, RECENT_PATHS = 1024 };

struct thread_path {
	GArray *frames; /* struct path_frame */
	/* The whole paths that the lines above stand for; each extends the one before. */
	const char *levels[MAX_LEVELS];
	uint32_t level_count;
	/* A frame has opened since the last path was given. */
	bool has_new_frame;
};

struct path_fold {
	GHashTable *threads; /* by thread_key() */
	GStringChunk *texts;
	GString *text;
	bool lacks_syscalls;
	struct flow_batch out;
	/* By the hash of the frames and the syscall. */
	struct recent_path {
		uint64_t hash;
		const char *text;
	} * recent;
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
				    g_string_chunk_new(1024), g_string_new(NULL), lacks_syscalls,
				    .recent = g_new0(struct recent_path, RECENT_PATHS) };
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
	g_free(fold->recent);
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

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static uint64_t hash_frames(const GArray *frames)
{
	return frames->len ? g_array_index(frames, struct path_frame, frames->len - 1).hash : 1;
}

static void push_frame(GArray *frames, const struct flow_event *call)
{
	struct path_frame frame = { call->function, call->site,
				    mix(hash_frames(frames), (uintptr_t)call->function) };
	if (call->site)
		frame.hash = mix(mix(frame.hash, (uintptr_t)call->site->file), call->site->line);
	g_array_append_val(frames, frame);
}

/* The text is interned. */
static const char *word_path(struct path_fold *fold, const GArray *frames,
			     const struct syscall_record *syscall)
{
	uint64_t hash = hash_frames(frames);
	if (syscall)
		hash = mix(mix(hash, (uint64_t)syscall->call.nr), syscall->call.abi);
	struct recent_path *recent = &fold->recent[hash % RECENT_PATHS];
	if (!recent->text || recent->hash != hash) {
		path_text_append((const void *)frames->data, frames->len, syscall,
				 g_string_truncate(fold->text, 0));
		*recent = (struct recent_path){ hash, g_string_chunk_insert_const(
							      fold->texts, fold->text->str) };
	}
	return recent->text;
}

static void show_path(struct path_fold *fold, struct thread_path *thread,
		      const struct flow_event *event)
{
	if (!thread->frames->len && !thread->level_count)
		return;
	thread->has_new_frame = false;
	const char *path =
		word_path(fold, thread->frames, is_syscall(event) ? event->syscall : NULL);
	uint32_t level = 0;
	while (level < thread->level_count && extends(path, thread->levels[level]))
		level++;
	bool is_above = level < thread->level_count && path == thread->levels[level];
	level = MIN(level, MAX_LEVELS - 1);
	thread->level_count = level + 1;
	if (is_above)
		return;
	thread->levels[level] = path;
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
		if (event->type == FLOW_CALL)
			push_frame(frames, event);
		else if (frames->len)
			g_array_set_size(frames, frames->len - 1);
		thread->has_new_frame = event->type == FLOW_CALL;
		return;
	}
	bool has_path = is_syscall(event) || event->type == FLOW_FOUND ||
			(event->type == FOLD_SUMMARY && event->function);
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
		if (event->type == FLOW_EXIT) {
			g_hash_table_remove(fold->threads, thread_key(event->thread));
			thread = NULL;
		}
	}
	flow_batch_swap_events(batch, &fold->out);
}

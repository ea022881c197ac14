#include "view/path_fold.h"

#include "base/hash.h"
#include "base/id_map.h"
#include "symbols/source_place.h"
#include "view/fold_events.h"
#include "view/path_text.h"

enum { MAX_LEVELS = 4, RECENT_PATHS = 1024 };

/* Interned. */
struct path {
	const char *text;
	size_t length;
};

struct thread_path {
	struct path_frame *frames;
	size_t depth, capacity;
	/* The whole paths that the lines above stand for; each extends the one before. */
	struct path levels[MAX_LEVELS];
	uint32_t level_count;
	/* A frame has opened since the last path was given. */
	bool has_new_frame;
};

struct path_fold {
	struct id_map threads; /* by thread_key() */
	GStringChunk *texts;
	GString *text;
	bool lacks_syscalls;
	struct flow_batch out;
	/* By the hash of the frames and the syscall. */
	struct recent_path {
		uint64_t hash;
		struct path path;
	} * recent;
};

static void destroy_thread(void *thread)
{
	g_free(((struct thread_path *)thread)->frames);
	g_free(thread);
}

struct path_fold *path_fold_create(bool lacks_syscalls)
{
	struct path_fold *fold = g_new(struct path_fold, 1);
	*fold = (struct path_fold){ .texts = g_string_chunk_new(1024),
				    .text = g_string_new(NULL),
				    .lacks_syscalls = lacks_syscalls,
				    .recent = g_new0(struct recent_path, RECENT_PATHS) };
	id_map_init(&fold->threads, destroy_thread);
	return fold;
}

void path_fold_destroy(struct path_fold *fold)
{
	if (!fold)
		return;
	id_map_deinit(&fold->threads);
	g_string_chunk_free(fold->texts);
	g_string_free(fold->text, true);
	flow_batch_deinit(&fold->out);
	g_free(fold->recent);
	g_free(fold);
}

static struct thread_path *find_thread(struct path_fold *fold,
				       const struct thread_identity *identity)
{
	struct thread_path *thread = id_map_find(&fold->threads, (uintptr_t)thread_key(identity));
	if (!thread) {
		thread = g_new0(struct thread_path, 1);
		id_map_put(&fold->threads, (uintptr_t)thread_key(identity), thread);
	}
	return thread;
}

static bool is_syscall(const struct flow_event *event)
{
	return event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT;
}

static bool extends(const struct path *path, const struct path *start)
{
	return path->length >= start->length + strlen(PATH_SEPARATOR) &&
	       !memcmp(path->text + start->length, PATH_SEPARATOR, strlen(PATH_SEPARATOR)) &&
	       !memcmp(path->text, start->text, start->length);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = hash_mix(hash ^ value);
	return hash ^ hash >> 32;
}

static uint64_t hash_frames(const struct thread_path *thread)
{
	return thread->depth ? thread->frames[thread->depth - 1].hash : 1;
}

static void push_frame(struct thread_path *thread, const struct flow_event *call)
{
	uint64_t hash = mix(hash_frames(thread), (uintptr_t)call->function);
	if (call->site)
		hash = mix(mix(hash, (uintptr_t)call->site->file), call->site->line);
	if (G_UNLIKELY(thread->depth == thread->capacity)) {
		thread->capacity = MAX(2 * thread->capacity, 8);
		thread->frames = g_renew(struct path_frame, thread->frames, thread->capacity);
	}
	thread->frames[thread->depth++] = (struct path_frame){ call->function, call->site, hash };
}

/* Valid until the next call, though its text lasts. */
static const struct path *word_path(struct path_fold *fold, const struct thread_path *thread,
				    const struct syscall_record *syscall)
{
	uint64_t hash = hash_frames(thread);
	if (syscall)
		hash = mix(mix(hash, (uint64_t)syscall->call.nr), syscall->call.abi);
	struct recent_path *recent = &fold->recent[hash % RECENT_PATHS];
	if (!recent->path.text || recent->hash != hash) {
		path_text_append(thread->frames, thread->depth, syscall,
				 g_string_truncate(fold->text, 0));
		const char *text = g_string_chunk_insert_const(fold->texts, fold->text->str);
		*recent = (struct recent_path){ hash, { text, strlen(text) } };
	}
	return &recent->path;
}

static void show_path(struct path_fold *fold, struct thread_path *thread,
		      const struct flow_event *event)
{
	if (!thread->depth && !thread->level_count)
		return;
	thread->has_new_frame = false;
	const struct path *path =
		word_path(fold, thread, is_syscall(event) ? event->syscall : NULL);
	uint32_t level = 0;
	while (level < thread->level_count && extends(path, &thread->levels[level]))
		level++;
	bool is_above = level < thread->level_count && path->text == thread->levels[level].text;
	level = MIN(level, MAX_LEVELS - 1);
	thread->level_count = level + 1;
	if (is_above)
		return;
	thread->levels[level] = *path;
	struct flow_event *line = flow_batch_add_blank(&fold->out);
	line->type = FOLD_PATH;
	line->time = event->time;
	line->thread = event->thread;
	line->cause = path->text + (level ? thread->levels[level - 1].length + 1 : 0);
	line->to = level;
	line->depth = 1;
}

static void take(struct path_fold *fold, struct thread_path *thread, const struct flow_event *event)
{
	/* A stack may come without its syscall: at a crash, a trigger, or with --no-syscalls. */
	if (thread->has_new_frame && ((event->type == FLOW_RETURN && fold->lacks_syscalls) ||
				      event->type == FLOW_SIGNAL || event->type == FLOW_SNAPSHOT))
		show_path(fold, thread, event);
	if (event->type == FLOW_CALL || event->type == FLOW_RETURN) {
		if (event->type == FLOW_CALL)
			push_frame(thread, event);
		else if (thread->depth)
			thread->depth--;
		thread->has_new_frame = event->type == FLOW_CALL;
		return;
	}
	bool has_path = is_syscall(event) || event->type == FLOW_FOUND ||
			(event->type == FOLD_SUMMARY && event->function);
	if (has_path)
		show_path(fold, thread, event);
	else if (event->type == FLOW_EXEC || event->type == FLOW_GAP)
		*thread = (struct thread_path){ thread->frames, thread->depth, thread->capacity };
	struct flow_event *copy = flow_batch_add(&fold->out);
	*copy = *event;
	copy->depth = has_path;
	copy->to = copy->depth ? thread->level_count : 0;
	if (event->type == FLOW_SYSCALL && thread->level_count)
		copy->from = (uintptr_t)thread->levels[thread->level_count - 1].text;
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
			id_map_remove(&fold->threads, (uintptr_t)thread_key(event->thread));
			thread = NULL;
		}
	}
	flow_batch_swap_events(batch, &fold->out);
}

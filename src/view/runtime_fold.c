#include "view/runtime_fold.h"

#include "base/id_map.h"

/* A frame's bits. */
enum {
	IS_SHOWN = 1 << 0,
	/* The runtime's functions that it calls are hidden. */
	IS_CLOSED = 1 << 1,
	/* It is, or lies in, a function of the runtime that was asked for. */
	IS_OPENED = 1 << 2,
};

struct thread_frames {
	uint8_t *frames;
	uint32_t depth, capacity, shown_depth;
};

struct runtime_fold {
	struct runtime_code *code;
	struct id_map threads; /* by thread_key() */
};

static void destroy_thread(void *thread)
{
	g_free(((struct thread_frames *)thread)->frames);
	g_free(thread);
}

struct runtime_fold *runtime_fold_create(struct runtime_code *code)
{
	struct runtime_fold *fold = g_new(struct runtime_fold, 1);
	*fold = (struct runtime_fold){ code };
	id_map_init(&fold->threads, destroy_thread);
	return fold;
}

void runtime_fold_destroy(struct runtime_fold *fold)
{
	if (!fold)
		return;
	id_map_deinit(&fold->threads);
	g_free(fold);
}

static struct thread_frames *find_thread(struct runtime_fold *fold,
					 const struct thread_identity *identity)
{
	struct thread_frames *thread = id_map_find(&fold->threads, (uintptr_t)thread_key(identity));
	if (!thread) {
		thread = g_new0(struct thread_frames, 1);
		id_map_put(&fold->threads, (uintptr_t)thread_key(identity), thread);
	}
	return thread;
}

/* A trace gives the loader's trampoline no frame of its own, and a stack sample does. */
static bool is_lazy_binding(const struct flow_event *call)
{
	return call->function->role == FUNCTION_BINDER ||
	       (call->kind == FRAME_INSTRUCTION && call->from_function &&
		call->from_function->role == FUNCTION_BINDER);
}

static inline uint8_t judge_call(struct runtime_fold *fold, const struct thread_frames *thread,
				 const struct flow_event *call, const struct flow_event *end)
{
	enum code_class class = runtime_code_class(fold->code, call->function);
	if (class == CODE_PROGRAM)
		return call->depth || !runtime_code_is_entry(fold->code, call, end) ? IS_SHOWN : 0;
	uint8_t caller = thread->depth ? thread->frames[thread->depth - 1] : 0;
	if (class == CODE_WANTED)
		return IS_SHOWN | IS_OPENED;
	if (class == CODE_LIBC_START || (class == CODE_LOADER && is_lazy_binding(call)))
		return IS_CLOSED;
	if (class == CODE_CLONE && !thread->depth && flow_event_is_inferred(call) &&
	    call->thread->pid != call->thread->tid)
		return 0;
	if (caller & IS_OPENED)
		return IS_SHOWN | IS_OPENED;
	bool is_entered = !(caller & IS_CLOSED) || call->kind == FRAME_SIGNAL ||
			  (class == CODE_EXIT && !thread->shown_depth);
	return is_entered ? IS_SHOWN | IS_CLOSED : IS_CLOSED;
}

static inline void push(struct thread_frames *thread, uint8_t frame)
{
	if (G_UNLIKELY(thread->depth == thread->capacity)) {
		thread->capacity = MAX(2 * thread->capacity, 64);
		thread->frames = g_realloc(thread->frames, thread->capacity);
	}
	thread->frames[thread->depth++] = frame;
}

void runtime_fold_apply(struct runtime_fold *fold, struct flow_batch *batch)
{
	const struct thread_identity *identity = NULL;
	struct thread_frames *thread = NULL;
	struct flow_event *kept = batch->events;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (!thread || event->thread != identity) {
			identity = event->thread;
			thread = find_thread(fold, identity);
		}
		uint32_t depth = thread->shown_depth;
		if (event->type == FLOW_CALL) {
			uint8_t frame =
				judge_call(fold, thread, event, batch->events + batch->count);
			push(thread, frame);
			if (!(frame & IS_SHOWN))
				continue;
			thread->shown_depth++;
		} else if (event->type == FLOW_RETURN && thread->depth) {
			if (!(thread->frames[--thread->depth] & IS_SHOWN))
				continue;
			depth = --thread->shown_depth;
		} else if (event->type == FLOW_EXIT) {
			id_map_remove(&fold->threads, (uintptr_t)thread_key(identity));
			thread = NULL;
		}
		if (kept != event)
			*kept = *event;
		kept++->depth = depth;
	}
	batch->count = (size_t)(kept - batch->events);
}

#include "view/loader_fold.h"

#include "flow/name_set.h"
#include "view/fold.h"

#include <string.h>

#define NO_FRAME UINT32_MAX

struct loader_thread {
	/* Depths of the folded frame, and of one inside it that --from names. */
	uint32_t folded, wanted;
	bool is_after_exec;
};

struct loader_fold {
	struct name_set *from;
	GHashTable *threads; /* by thread_key() */
};

struct loader_fold *loader_fold_create(const struct flow_filter *filter)
{
	if (flow_filter_seeks_syscalls(filter) || filter->slower || filter->libraries ||
	    filter->last || filter->start_time || filter->end_time)
		return NULL;
	struct loader_fold *fold = g_new(struct loader_fold, 1);
	*fold = (struct loader_fold){ name_set_create(filter->from),
				      g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return fold;
}

void loader_fold_destroy(struct loader_fold *fold)
{
	if (!fold)
		return;
	name_set_destroy(fold->from);
	g_hash_table_unref(fold->threads);
	g_free(fold);
}

static struct loader_thread *find_thread(struct loader_fold *fold,
					 const struct thread_identity *identity)
{
	struct loader_thread *thread = g_hash_table_lookup(fold->threads, thread_key(identity));
	if (!thread) {
		thread = g_new(struct loader_thread, 1);
		*thread = (struct loader_thread){ NO_FRAME, NO_FRAME };
		g_hash_table_insert(fold->threads, thread_key(identity), thread);
	}
	return thread;
}

/* FOLD_START_UP, FOLD_BINDING or 0. */
static uint8_t classify(const struct flow_event *call, bool is_first)
{
	const struct function *function = call->function;
	if (!function || !function->binary)
		return 0;
	if (is_first && g_str_has_prefix(binary_name(function->binary), "ld-"))
		return FOLD_START_UP;
	/* A trace gives the trampoline no frame of its own, and a stack sample does. */
	if (function->role == FUNCTION_BINDER ||
	    (call->kind == FRAME_INSTRUCTION && call->from_function &&
	     call->from_function->role == FUNCTION_BINDER))
		return FOLD_BINDING;
	return function->name[0] == '_' && !strcmp(function->name, "_dl_start") ? FOLD_START_UP : 0;
}

static bool keeps_call(const struct loader_fold *fold, struct loader_thread *thread,
		       struct flow_event *event)
{
	if (thread->folded != NO_FRAME) {
		if (thread->wanted == NO_FRAME &&
		    (event->kind == FRAME_SIGNAL || name_set_has(fold->from, event->function)))
			thread->wanted = event->depth;
		return thread->wanted != NO_FRAME;
	}
	uint8_t kind = classify(event, thread->is_after_exec && !fold->from);
	thread->is_after_exec = false;
	if (kind && !name_set_has(fold->from, event->function)) {
		thread->folded = event->depth;
		event->is_inferred_inline = flow_event_is_inferred(event);
		event->kind = kind;
	}
	return true;
}

static bool keeps(const struct loader_fold *fold, struct loader_thread *thread,
		  struct flow_event *event)
{
	bool is_shown = thread->folded == NO_FRAME || thread->wanted != NO_FRAME;
	switch (event->type) {
	case FLOW_CALL:
		return keeps_call(fold, thread, event);
	case FLOW_RETURN:
		if (event->depth <= thread->wanted)
			thread->wanted = NO_FRAME;
		if (event->depth > thread->folded)
			return is_shown;
		thread->folded = NO_FRAME;
		return true;
	case FLOW_SYSCALL:
		return is_shown || (event->syscall && event->syscall->is_blocked);
	case FLOW_EXEC:
		thread->is_after_exec = true;
		return true;
	default:
		return true;
	}
}

void loader_fold_apply(struct loader_fold *fold, struct flow_batch *batch)
{
	const struct thread_identity *identity = NULL;
	struct loader_thread *thread = NULL;
	size_t kept = 0;
	for (size_t i = 0; i < batch->count; i++) {
		struct flow_event *event = &batch->events[i];
		if (!thread || event->thread != identity) {
			identity = event->thread;
			thread = find_thread(fold, identity);
		}
		if (keeps(fold, thread, event))
			batch->events[kept++] = *event;
	}
	batch->count = kept;
}

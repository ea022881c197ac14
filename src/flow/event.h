/* What the views show. An event stands on its own, so batches can be formatted on any thread. */
#pragma once

#include "timeline/brief_calls.h"
#include "timeline/item.h"

enum flow_type {
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_GAP,
	FLOW_FORK,
	FLOW_EXEC,
	FLOW_EXIT,
	FLOW_SIGNAL,
	FLOW_SNAPSHOT,
	/* Where a thread was on attaching, unless in a syscall. */
	FLOW_FOUND,
	/* Of a call that was shown as blocked; of every call with flow_options.wants_raw. */
	FLOW_SYSCALL_EXIT,
	/* With wants_raw: a branch that opens and closes no frame; `kind` is its branch_kind. */
	FLOW_RAW_BRANCH,
	/* From a timeline that lists brief calls: the `listed` of the batch's `brief_calls`. */
	FLOW_BRIEF_CALLS,
	/* The same for its `whole_calls`, which all ran inside the innermost open frame. */
	FLOW_WHOLE_CALLS,
	/* With least_off_cpu: the thread runs again after `duration`, outside any syscall. */
	FLOW_OFF_CPU,
	/* Internal: see tail_calls_create(). */
	FLOW_TAIL_JUMP,
};

/* Why a frame opened or closed. */
enum frame_kind {
	/* A call or return instruction ran. */
	FRAME_INSTRUCTION,
	/* Entered by a tail call; or, of a return, left by one. */
	FRAME_TAIL,
	FRAME_SIGNAL,
	FRAME_UNWOUND,
	/* From a stack sample, or open when the trace began or ended. */
	FRAME_INFERRED,
	/* Its fiber was suspended, resumed or started. */
	FRAME_FIBER,
	/* Execution entered or left the code of an inlined function. */
	FRAME_INLINE,
};

/* The frame's other end was not seen. */
#define FLOW_NO_DURATION UINT64_MAX

struct flow_event {
	uint64_t time;
	/* How long tracing has held the thread up so far. */
	uint64_t overhead;
	const struct thread_identity *thread;
	/* The frame entered or left; NULL if nothing is known about it. */
	const struct function *function;
	/* The branch's own address and its target, and where they lie; 0 and NULL if not known. For
	 * a frame from a stack sample: its return address, and where it was running. */
	uint64_t from, to;
	const struct function *from_function;
	union {
		const struct function *to_function;
		/* In its place if `has_values`, which wants_raw rules out. */
		struct call_values *values;
		/* Of a syscall, with wants_files; NULL if it uses none. */
		const struct file_use *files;
	};
	union {
		uint64_t duration; /* of a return's frame; in instructions where they are counted */
		struct syscall_record *syscall; /* NULL if only the instruction was seen */
		/* Of a call: where it was made; NULL if not known, and without wants_lines. */
		const struct source_place *site;
		/* Internal, until `site` is set: an address in the caller, or 0. */
		uint64_t caller_address;
		struct gap *gap;
		const char *cause; /* of a snapshot */
		const char *state; /* of a found thread: running, stopped or waiting */
		struct signal_delivery *signal;
		struct {
			uint32_t first, count;
		} listed;
		int32_t wait_status;		      /* of an exit; -1 if not recorded */
		const struct thread_identity *parent; /* of a fork, whose `thread` is the child */
	};
	/* Frames open before a call, after a return, or around anything else. */
	uint32_t depth;
	/* Internal. Of a call, the low bits of its frame's `serial`; of a return, a view's own. */
	uint32_t serial;
	int16_t cpu;
	uint8_t type;
	uint8_t kind;
	uint8_t branch_flags, branch_detail;
	/* The trace also fits another stack; this call or return is a guess. */
	bool is_uncertain : 1;
	/* A FRAME_INLINE that would otherwise be FRAME_INFERRED. */
	bool is_inferred_inline : 1;
	/* Of a return: overhead makes `duration` less than the time since the call. */
	bool had_overhead : 1;
	/* Internal: see tail_calls_create(). */
	bool is_implied : 1;
	/* Of a call: the recorder's --from matched it, perhaps by another name. */
	bool is_from_call : 1;
	/* See flow_event_values(). */
	bool has_values : 1;
	/* Of an outermost `from` call: `serial` is its number, from 1. */
	bool is_numbered : 1;
	/* Of a FLOW_OFF_CPU: it could have run on, and was not blocked. */
	bool is_preempted : 1;
};

/* The thread's own clock, which stands still during overhead and never goes back. */
static inline uint64_t flow_event_clock(const struct flow_event *event)
{
	return event->time - event->overhead;
}

static inline bool flow_event_is_inferred(const struct flow_event *event)
{
	return event->kind == FRAME_INFERRED || event->is_inferred_inline;
}

/* A call's arguments or a return's result; NULL if they were not recorded. */
static inline const struct call_values *flow_event_values(const struct flow_event *event)
{
	const struct call_values *values = G_UNLIKELY(event->has_values) ? event->values : NULL;
	while (values && values->function != event->function)
		values = values->next;
	return values;
}

/* See flow/whole_calls.h. They are listed in the order in which they began. */
struct whole_call {
	const struct function *function;
	uint64_t start_time, end_time;
	/* Below MAX_PENDING_CALLS. The first of an event is among the outermost. */
	uint32_t depth;
};

/* Zeroed means empty. A batch never ends between the call and the return of a leaf. */
struct flow_batch {
	struct flow_event *events;
	size_t count, capacity;
	struct brief_count *brief_calls;
	size_t brief_count, brief_capacity;
	struct whole_call *whole_calls;
	size_t whole_count, whole_capacity;
	/* What the events point to and the batch owns. */
	GPtrArray *syscalls, *blocks, *values;
	/* Cut short because a live recording has no more for now. It may be empty. */
	bool is_urgent;
};

void flow_batch_grow(struct flow_batch *batch);
void flow_batch_add_brief_calls(struct flow_batch *batch, const struct brief_count *counts,
				size_t count);
void flow_batch_reserve_whole_calls(struct flow_batch *batch, size_t extra);

static inline struct flow_event *flow_batch_add(struct flow_batch *batch)
{
	if (G_UNLIKELY(batch->count == batch->capacity))
		flow_batch_grow(batch);
	return &batch->events[batch->count++];
}

/* These keep their argument alive until the batch is cleared. */
struct syscall_record *flow_batch_keep_syscall(struct flow_batch *batch,
					       struct syscall_record *syscall);
void *flow_batch_keep_copy(struct flow_batch *batch, const void *block, size_t size);

static inline void flow_batch_keep_values(struct flow_batch *batch, const struct flow_event *event)
{
	if (G_LIKELY(!event->has_values))
		return;
	if (!batch->values)
		batch->values = g_ptr_array_new_with_free_func((GDestroyNotify)call_values_unref);
	g_ptr_array_add(batch->values, call_values_ref(event->values));
}

/* Exchanges the events alone; each batch keeps what it owns. */
void flow_batch_swap_events(struct flow_batch *a, struct flow_batch *b);

void flow_batch_clear(struct flow_batch *batch);
void flow_batch_deinit(struct flow_batch *batch);

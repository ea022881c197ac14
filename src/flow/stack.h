/* One thread's call stack. Every change to it is written out as an event. */
#pragma once

#include "flow/event.h"
#include "flow/gap_totals.h"

struct frame {
	/* Where the frame's return goes; 0 if not known. A tail call hands it on. */
	uint64_t return_address;
	/* The function that holds `return_address`, or NULL. */
	const struct function *caller;
	const struct function *function;
	uint64_t enter_time; /* by call_stack_clock(); FLOW_NO_DURATION if its start was not seen */
	/* While it is named after a stub: the number of the event that opened it, plus one. */
	uint64_t unnamed_event;
	/* The kernel made it. `return_address` is then where the interrupted code goes on. */
	bool is_signal;
};

/* Where events go; shared by all threads. */
struct flow_output {
	struct flow_batch *batch;
	uint64_t first_event; /* the number of the batch's first event */
	/* Events in the batch that may yet be renamed. */
	size_t unnamed_events;
	bool wants_raw, counts_instructions;
	/* Times so far that records were lost, and with them who ran some stretch of trace. */
	uint64_t switches_lost;
	struct gap_totals gaps;
};

struct call_stack {
	struct frame *frames; /* outermost first */
	uint32_t depth, capacity;
	/* So many of the outer frames are from before a gap, and may have ended in it. */
	uint32_t doubtful_depth;
	struct flow_output *output;
	/* Of the item at hand. */
	const struct thread *thread;
	int16_t cpu;

	uint64_t instructions; /* that the thread has run, where they are counted */

	/* Where the thread goes on when its trace starts again; 0 if not known. */
	uint64_t resume_address;
	/* The length of the syscall instruction before it, which the kernel may restart. */
	uint8_t restart_size;
	/* A signal handler has returned, and this is where the interrupted code goes on. */
	uint64_t interrupted_address;
	uint64_t switches_lost_at_stop;
	/* In which the frames from a stack sample were named. */
	const struct address_space *sampled_space;
	/* The last gap, until the thread is seen to do something. */
	struct gap gap;
	bool is_in_gap;
};

void call_stack_deinit(struct call_stack *stack);
void call_stack_grow(struct call_stack *stack);

static inline struct frame *call_stack_top(const struct call_stack *stack)
{
	return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

/* What frames are measured by. */
static inline uint64_t call_stack_clock(const struct call_stack *stack, const struct branch *branch)
{
	return stack->output->counts_instructions ? stack->instructions : branch->time;
}

/* An event at the present depth, whose addresses and time are those of `branch`. */
static inline struct flow_event *call_stack_emit(struct call_stack *stack, enum flow_type type,
						 const struct branch *branch)
{
	struct flow_event *event = flow_batch_add(stack->output->batch);
	*event = (struct flow_event){
		.time = branch->time,
		.thread = stack->thread->identity,
		.from = branch->from,
		.to = branch->to,
		.from_function = branch->from_owner,
		.to_function = branch->to_owner,
		.depth = stack->depth,
		.cpu = stack->cpu,
		.type = (uint8_t)type,
		.branch_flags = branch->flags,
	};
	return event;
}

/* Opens a frame for the function at the branch's target. */
static inline struct frame *call_stack_open(struct call_stack *stack, const struct branch *branch,
					    enum frame_kind kind)
{
	struct flow_event *event = call_stack_emit(stack, FLOW_CALL, branch);
	event->function = branch->to_owner;
	event->kind = (uint8_t)kind;
	if (G_UNLIKELY(stack->depth == stack->capacity))
		call_stack_grow(stack);
	struct frame *frame = &stack->frames[stack->depth++];
	*frame = (struct frame){
		.return_address = branch->from + branch->size,
		.caller = branch->from_owner,
		.function = branch->to_owner,
		.enter_time =
			kind == FRAME_INFERRED ? FLOW_NO_DURATION : call_stack_clock(stack, branch),
	};
	return frame;
}

/* Lets the innermost frame, which has just been opened, be named later. */
void call_stack_defer_name(struct call_stack *stack);
/* Settles the name of a frame whose name was deferred; NULL keeps the one it has. */
void call_stack_settle_name(struct call_stack *stack, struct frame *frame,
			    const struct function *function);

/* Closes the innermost frame. */
static inline void call_stack_close(struct call_stack *stack, const struct branch *branch,
				    enum frame_kind kind)
{
	struct frame *frame = &stack->frames[--stack->depth];
	if (G_UNLIKELY(frame->unnamed_event))
		call_stack_settle_name(stack, frame, NULL);
	struct flow_event *event = call_stack_emit(stack, FLOW_RETURN, branch);
	event->function = frame->function;
	event->kind = (uint8_t)kind;
	event->duration = kind == FRAME_INFERRED || frame->enter_time == FLOW_NO_DURATION
				  ? FLOW_NO_DURATION
				  : call_stack_clock(stack, branch) - frame->enter_time;
}

/* Closes frames until `depth` are left. */
void call_stack_close_to(struct call_stack *stack, uint32_t depth, const struct branch *branch,
			 enum frame_kind kind);

/* Opens the frames of `parent`, as inferred. */
void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent, uint64_t time);

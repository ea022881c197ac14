/* One thread's call stack. Every change to it is written out as an event. */
#pragma once

#include "flow/event.h"
#include "flow/gap_totals.h"
#include "flow/stack_costs.h"

#include <string.h>

struct frame {
	/* Where the frame's return goes; 0 if not known. A tail call hands it on. */
	uint64_t return_address;
	/* The function that holds `return_address`, or NULL. */
	const struct function *caller;
	const struct function *function;
	uint64_t enter_time; /* by call_stack_clock(); FLOW_NO_DURATION if its start was not seen */
	/* The number of the event that first opened it, plus one. */
	uint64_t serial;
	/* It is still named after a stub. */
	bool is_unnamed;
	/* The kernel made it. `return_address` is then where the interrupted code goes on. */
	bool is_signal;
	bool had_overhead;
};

enum { SAMPLED_FUNCTION_BITS = 10 };

/* What address_space_function() has said. */
struct sampled_function {
	const struct address_space *space;
	uint64_t address;
	const struct function *function;
};

/* Where events go; shared by all threads. */
struct flow_output {
	struct flow_batch *batch;
	uint64_t first_event; /* the number of the batch's first event */
	/* How many more events there would have been so far, if no calls were listed. */
	uint64_t omitted_events;
	/* Events in the batch that may yet be renamed. */
	size_t unnamed_events;
	/* The trace covers only some address ranges. */
	bool is_filtered;
	bool wants_raw, counts_instructions, finds_sites, lists_calls;
	/* How often records were lost, and with them which thread ran some of the trace. */
	uint64_t switches_lost;
	uint64_t trace_gaps;
	struct gap_totals gaps;
	struct stack_costs costs;
	struct fibers *fibers;
	/* The function that each struct prototype describes; NULL until needed. */
	GHashTable *prototype_owners;
	const GPtrArray *stacks; /* of every thread; some are NULL */
	struct lookahead *lookahead;
	struct inlining *inlining; /* NULL unless inlined functions are wanted */
	/* This pass only fills `lookahead`; it restarts a stack where the main pass asks that. */
	bool is_lookahead_pass;
	/* The latest, by the hash of their addresses. */
	struct sampled_function sampled_functions[1 << SAMPLED_FUNCTION_BITS];
};

/* A signal handler has returned, and its sigreturn is yet to come. */
struct pending_sigreturn {
	uint64_t address;
	const struct function *function;
	uint32_t depth;
};

/* A load of the stack pointer, where the engine records those. */
struct stack_load {
	uint64_t before, pointer;
	/* Of the branch that follows it. */
	uint64_t branch_index;
	/* It has closed the frames above a handler, so the branch there does nothing more. */
	bool has_unwound;
};

/* The running frame may really be an outer call of the same function. */
struct depth_doubt {
	/* The depth in use, or 0 for no doubt, and the least that would fit. */
	uint32_t depth, least;
	uint64_t next_event; /* the number of the first that is yet to be marked */
};

struct call_stack {
	struct frame *frames; /* outermost first */
	uint32_t depth, capacity;
	/* Of struct jump_point and struct pending_sigreturn; NULL until needed. */
	GArray *jump_points, *sigreturns;
	/* The frames are out of date: the thread's start was not seen, or a gap has come since. */
	bool is_stale;
	/* Until its next exec, the thread has no trace, and its syscalls have call paths. */
	bool is_untranslated;
	/* Its outermost frame is the first that its thread opened. */
	bool is_rooted;
	bool has_run, has_had_gap;
	/* It has left the traced address ranges. */
	bool is_outside;
	/* The running fiber was picked from several candidates. */
	bool is_guessed_fiber;
	struct stack_load load;
	struct depth_doubt doubt;
	/* The frame that has moved to another stack, by its serial, and the pointer that it left.
	 */
	uint64_t hop_serial, hop_pointer;
	/* The serial of such a frame, once the fiber below it waits for any thread to resume it. */
	uint64_t parked_serial;
	/* How many branches came before `first_branch`, the first of the current item. */
	uint64_t branch_index;
	const struct branch *first_branch;
	/* Where the last call of a retpoline led. */
	uint64_t retpoline;
	struct flow_output *output;
	/* Of the current timeline item. */
	const struct recorded_thread *thread;
	int16_t cpu;

	uint64_t instructions; /* that the thread has run, where they are counted */
	uint64_t overhead;     /* see struct flow_event */
	/* Of its last timeline item but for overhead, by flow_event_clock(). */
	uint64_t last_clock;

	/* Where the thread goes on when its trace starts again; 0 if not known. */
	uint64_t resume_address;
	const struct function *resume_function;
	/* The length of the syscall instruction before it, which the kernel may restart. */
	uint8_t restart_size;

	uint64_t switches_lost_at_stop;
	/* The address space in which the frames of the last stack sample were named. */
	const struct address_space *sampled_space;
	uint64_t sampled_address; /* in the instruction that the last sample's leaf was at */
	/* The last gap, until the thread is seen to do something. */
	struct gap gap;
	bool is_in_gap;
};

static inline bool function_has_role(const struct function *function, enum function_role role)
{
	return function && function->role == role;
}

void call_stack_deinit(struct call_stack *stack);
void call_stack_grow(struct call_stack *stack);

static inline struct frame *call_stack_top(const struct call_stack *stack)
{
	return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

/* How many of the thread's branches came before this one, which is of the current item. */
static inline uint64_t call_stack_index_of(const struct call_stack *stack,
					   const struct branch *branch)
{
	return stack->branch_index + (uint64_t)(branch - stack->first_branch);
}

/* The load of the stack pointer since the branch before this one; zeros if none is on record. */
static inline struct stack_load call_stack_load_before(const struct call_stack *stack,
						       const struct branch *branch)
{
	return stack->load.branch_index == call_stack_index_of(stack, branch)
		       ? stack->load
		       : (struct stack_load){ 0 };
}

/* Before work that may visit every frame. */
static inline void call_stack_charge_search(struct call_stack *stack)
{
	stack_costs_add_search(&stack->output->costs, stack->depth);
}

/* The clock for durations: instructions where they are counted, else as flow_event_clock(). */
static inline uint64_t call_stack_clock(const struct call_stack *stack, const struct branch *branch)
{
	return stack->output->counts_instructions ? stack->instructions
						  : branch->time - stack->overhead;
}

/* An event at the present depth, whose addresses and time are those of `branch`. */
static inline struct flow_event *call_stack_emit(struct call_stack *stack, enum flow_type type,
						 const struct branch *branch)
{
	struct flow_event *event = flow_batch_add(stack->output->batch);
	/* In two parts: gcc clears anything this large with `rep stos`, which is slow to start. */
	event->time = branch->time;
	event->overhead = stack->overhead;
	event->thread = stack->thread->identity;
	memset((char *)event + offsetof(struct flow_event, function), 0,
	       sizeof(*event) - offsetof(struct flow_event, function));
	event->from = branch->from;
	event->to = branch->to;
	event->from_function = branch->from_owner;
	event->to_function = branch->to_owner;
	event->depth = stack->depth;
	event->cpu = stack->cpu;
	event->type = (uint8_t)type;
	event->branch_flags = branch->flags;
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
		.serial = stack->output->first_event + stack->output->batch->count,
		.enter_time =
			kind == FRAME_INFERRED ? FLOW_NO_DURATION : call_stack_clock(stack, branch),
	};
	event->serial = (uint32_t)frame->serial;
	return frame;
}

/* For a frame that has just been opened without a branch: an address in the call that made it. */
static inline void call_stack_set_caller_address(struct call_stack *stack, uint64_t address)
{
	struct flow_batch *batch = stack->output->batch;
	if (stack->output->finds_sites)
		batch->events[batch->count - 1].caller_address = address;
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
	if (G_UNLIKELY(frame->is_unnamed))
		call_stack_settle_name(stack, frame, NULL);
	struct flow_event *event = call_stack_emit(stack, FLOW_RETURN, branch);
	event->function = frame->function;
	if (G_UNLIKELY(frame->had_overhead))
		event->had_overhead = true;
	event->kind = (uint8_t)kind;
	event->duration = kind == FRAME_INFERRED || frame->enter_time == FLOW_NO_DURATION
				  ? FLOW_NO_DURATION
				  : call_stack_clock(stack, branch) - frame->enter_time;
}

/* Closes frames until `depth` are left. */
void call_stack_close_to(struct call_stack *stack, uint32_t depth, const struct branch *branch,
			 enum frame_kind kind);
/* The same for frames whose end is not in the trace. */
void call_stack_close_inferred(struct call_stack *stack, uint32_t depth, uint64_t time);
/* The depth of the innermost frame that returns to `address`, or 0. */
uint32_t call_stack_find_return(const struct call_stack *stack, uint64_t address);
/* Returns from the frame at `depth`; any frames inside it close as unwound. */
void call_stack_return_from(struct call_stack *stack, uint32_t depth, const struct branch *branch);

/* Opens frames that were open before, in this stack or another. */
void call_stack_reopen(struct call_stack *stack, const struct frame *frames, uint32_t count,
		       const struct branch *branch, enum frame_kind kind);
/* Takes `amount` off the thread's clock at `time`, or as much as has passed on it. */
void call_stack_add_overhead(struct call_stack *stack, uint64_t amount, uint64_t time);
/* Forgets where the thread was to go on. */
void call_stack_forget_resumption(struct call_stack *stack);

/* For a branch that is shown as no call or return, in views that want every one. */
void call_stack_emit_raw(struct call_stack *stack, const struct branch *branch);
/* Marks the batch's events from index `first` on. */
void call_stack_mark_uncertain(struct call_stack *stack, size_t first);

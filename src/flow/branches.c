#include "flow/branches.h"

#include "flow/boundaries.h"
#include "flow/code_site.h"
#include "flow/inlining.h"
#include "flow/jump_points.h"
#include "flow/lookahead.h"
#include "flow/nonlocal.h"
#include "flow/ranges.h"
#include "flow/whole_calls.h"
#include "symbols/branch_idioms.h"

/* A retpoline's call skips a few bytes, and its return comes one instruction later. */
enum { RETPOLINE_TRAP_MAX = 32, RETPOLINE_TAIL_MAX = 8 };
enum { PREFETCH_DISTANCE = 8 };

/* Code that only forwards a call to another function. */
static bool forwards_call(const struct function *function)
{
	return function_has_role(function, FUNCTION_STUB) ||
	       function_has_role(function, FUNCTION_BINDER) ||
	       function_has_role(function, FUNCTION_THUNK);
}

static inline bool leaves_stack_switcher(const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	return source && (source->stack_use == STACK_LOADS || source->stack_use == STACK_SWAPS);
}

/* To be called when the innermost frame enters `function`. */
static inline void note_entry(struct call_stack *stack, const struct function *function)
{
	if (G_LIKELY(!function ||
		     (function->role == FUNCTION_PLAIN && function->stack_use == STACK_ORDINARY)))
		return;
	if (function->role == FUNCTION_STUB || function->role == FUNCTION_THUNK)
		call_stack_defer_name(stack);
	else if (function->stack_use == STACK_MARKS)
		jump_points_add(stack);
}

/* Returns whether the call only puts an address on the stack, and so opens no frame. */
static bool follow_frameless_call(struct call_stack *stack, const struct branch *branch)
{
	uint64_t next = branch->from + branch->size;
	if (branch->to != next) {
		if (branch->to - next > RETPOLINE_TRAP_MAX)
			return false;
		struct code_site site = code_site_find(stack->thread, next);
		if (!idiom_is_speculation_trap(site.bytes, site.size, site.offset))
			return false;
		stack->retpoline = branch->to;
	}
	call_stack_emit_raw(stack, branch);
	return true;
}

static void follow_call_into_body(struct call_stack *stack, const struct branch *branch)
{
	if (follow_frameless_call(stack, branch))
		return;
	call_stack_open(stack, branch, FRAME_INSTRUCTION);
	/* A retpoline that the compiler has put inline is called like this. */
	if (branch->to_owner == branch->from_owner &&
	    branch->from - branch->to <= RETPOLINE_TRAP_MAX) {
		struct code_site site = code_site_find(stack->thread, branch->to);
		if (idiom_is_thunk(site.bytes, site.size, site.offset))
			call_stack_defer_name(stack);
	}
	note_entry(stack, branch->to_owner);
}

static inline void follow_call(struct call_stack *stack, const struct branch *branch)
{
	if (G_UNLIKELY(!(branch->flags & BRANCH_TO_ENTRY))) {
		follow_call_into_body(stack, branch);
		return;
	}
	call_stack_open(stack, branch, FRAME_INSTRUCTION);
	note_entry(stack, branch->to_owner);
}

static void follow_tail_call(struct call_stack *stack, const struct branch *branch,
			     enum frame_kind closing)
{
	const struct frame replaced = *call_stack_top(stack);
	call_stack_close(stack, branch, closing);
	struct frame *frame = call_stack_open(stack, branch, FRAME_TAIL);
	frame->return_address = replaced.return_address;
	frame->caller = replaced.caller;
	frame->is_signal = replaced.is_signal;
	note_entry(stack, branch->to_owner);
}

void call_stack_follow_jump(struct call_stack *stack, const struct branch *branch)
{
	struct frame *top = call_stack_top(stack);
	const struct function *target = branch->to_owner;
	bool is_indirect = branch->flags & BRANCH_INDIRECT;
	if (is_indirect && nonlocal_reaches_handler(stack, branch))
		return;
	if (is_indirect && leaves_stack_switcher(branch)) {
		nonlocal_follow_switch(stack, branch);
		return;
	}
	if (!top || !target || target->role == FUNCTION_THUNK ||
	    (top->is_unnamed ? forwards_call(target) : target == top->function))
		return;
	if (top->is_unnamed) {
		call_stack_settle_name(stack, top, target);
		note_entry(stack, target);
	} else if (branch->flags & BRANCH_TO_ENTRY && target->role != FUNCTION_FRAGMENT) {
		follow_tail_call(stack, branch, FRAME_TAIL);
	} else if (is_indirect) {
		nonlocal_follow(stack, branch);
	} else if (stack->output->is_lookahead_pass && target->role == FUNCTION_FRAGMENT) {
		lookahead_note_cold_jump(stack, branch);
	}
}

/* A return that takes an address which no call has pushed. */
static void follow_return_as_jump(struct call_stack *stack, const struct branch *branch)
{
	call_stack_emit_raw(stack, branch);
	call_stack_follow_jump(stack, branch);
}

static void follow_return_without_call(struct call_stack *stack, const struct branch *branch)
{
	const struct frame *top = call_stack_top(stack);
	if (stack->output->is_lookahead_pass && lookahead_note_return(stack, branch))
		return;
	uint32_t outermost = 0;
	uint32_t depth =
		branch->to_owner ? nonlocal_find_callee(stack, branch->to_owner, &outermost) : 0;
	if (!depth &&
	    (!stack->depth || (top->return_address && top->function != branch->from_owner))) {
		const struct branch unseen = { .time = branch->time,
					       .to_owner = branch->from_owner };
		call_stack_open(stack, &unseen, FRAME_INFERRED);
	}
	call_stack_return_from(stack, depth ? depth : stack->depth, branch);
	if (depth)
		nonlocal_doubt(stack, depth - 1, outermost - 1);
}

/* Whether it is the return of a retpoline that stands for a jump, or of a lazy binder. */
static bool is_disguised_jump(const struct call_stack *stack, const struct branch *branch)
{
	const struct frame *top = call_stack_top(stack);
	if (!top || branch->from - stack->retpoline > RETPOLINE_TAIL_MAX)
		return top && top->is_unnamed;

	struct code_site tail = code_site_find(stack->thread, stack->retpoline);
	return !idiom_drops_word(tail.bytes, tail.size, tail.offset);
}

static void follow_return_to_outer_frame(struct call_stack *stack, const struct branch *branch)
{
	uint32_t depth = call_stack_find_return(stack, branch->to);
	if (depth)
		call_stack_return_from(stack, depth, branch);
	else if (nonlocal_follow(stack, branch))
		return;
	else if (branch->to_owner == branch->from_owner &&
		 !nonlocal_targets_return_site(stack, branch))
		call_stack_emit_raw(stack, branch);
	else
		follow_return_without_call(stack, branch);
}

static void follow_mismatched_return(struct call_stack *stack, const struct branch *branch)
{
	const struct frame *top = call_stack_top(stack);
	call_stack_charge_search(stack);
	if (nonlocal_reaches_handler(stack, branch))
		call_stack_emit_raw(stack, branch);
	else if (leaves_stack_switcher(branch))
		nonlocal_follow_switch(stack, branch);
	else if (is_disguised_jump(stack, branch))
		follow_return_as_jump(stack, branch);
	else if (top && top->is_signal)
		call_stack_leave_handler(stack, branch);
	else if (top && !top->return_address && stack->output->is_filtered)
		ranges_return_inside(stack, branch);
	else if (top && branch->flags & BRANCH_TO_ENTRY)
		follow_tail_call(stack, branch, FRAME_INSTRUCTION);
	else
		follow_return_to_outer_frame(stack, branch);
}

static inline void follow_return(struct call_stack *stack, const struct branch *branch)
{
	if (G_LIKELY(stack->depth && stack->frames[stack->depth - 1].return_address == branch->to &&
		     !leaves_stack_switcher(branch)))
		call_stack_close(stack, branch, FRAME_INSTRUCTION);
	else
		follow_mismatched_return(stack, branch);
}

static void emit_list(struct call_stack *stack, enum flow_type type, uint64_t time, size_t first,
		      size_t end)
{
	struct flow_event *event = call_stack_emit(stack, type, &(struct branch){ .time = time });
	event->listed.first = (uint32_t)first;
	event->listed.count = (uint32_t)(end - first);
	stack->output->omitted_events--;
}

static void pass_on_brief_calls(struct call_stack *stack, const struct branch *list)
{
	struct flow_batch *batch = stack->output->batch;
	const struct brief_count *counts = list->from_owner, *end = list->to_owner;
	size_t first = batch->brief_count;
	flow_batch_add_brief_calls(batch, counts, (size_t)(end - counts));
	emit_list(stack, FLOW_BRIEF_CALLS, list->time, first, batch->brief_count);
}

static inline void follow_branch(struct call_stack *stack, const struct branch *branch)
{
	if (branch->kind == BRANCH_CALL)
		follow_call(stack, branch);
	else if (branch->kind == BRANCH_RETURN)
		follow_return(stack, branch);
	else if (branch->kind == BRANCH_JUMP)
		call_stack_follow_jump(stack, branch);
	else if (branch->kind == BRANCH_BRIEF_CALLS)
		pass_on_brief_calls(stack, branch);
	else if (stack->output->inlining)
		inlining_note(stack->output->inlining, stack, branch, branch->to_owner, false);
}

static void follow_each(struct call_stack *stack, const struct branch *branch,
			const struct branch *end)
{
	for (; branch < end; branch++) {
		if (branch + PREFETCH_DISTANCE < end)
			__builtin_prefetch(branch[PREFETCH_DISTANCE].to_owner);
		if (stack->output->counts_instructions)
			stack->instructions += branch->instructions;
		follow_branch(stack, branch);
	}
}

static void pass_on_whole_calls(struct call_stack *stack, size_t first, size_t end)
{
	if (first == end)
		return;
	emit_list(stack, FLOW_WHOLE_CALLS, stack->output->batch->whole_calls[first].start_time,
		  first, end);
	stack->output->omitted_events += 2 * (end - first);
}

/* Lists the whole calls from the call at `branch` on, and opens frames for those around them. */
static const struct branch *
follow_plain_calls(struct call_stack *stack, const struct branch *branch, const struct branch *end)
{
	struct flow_batch *batch = stack->output->batch;
	size_t first = batch->whole_count;
	struct open_calls open;
	branch = whole_calls_list(batch, branch, end, &open);
	for (uint32_t i = 0; i < open.count; i++) {
		const struct pending_call *pending = &open.calls[i];
		pass_on_whole_calls(stack, first, open.entries[i]);
		first = open.entries[i] + 1;
		follow_branch(stack, pending->call);
		if (pending->function != pending->call->to_owner)
			call_stack_settle_name(stack, call_stack_top(stack), pending->function);
	}
	pass_on_whole_calls(stack, first, batch->whole_count);
	return branch;
}

static void follow_listing(struct call_stack *stack, const struct branch *branch,
			   const struct branch *end)
{
	uint64_t omitted_calls = 0;
	for (const struct branch *each = branch; each < end; each++) {
		function_prefetch_role(each->to_owner);
		omitted_calls += each->omitted_calls;
	}
	stack->output->omitted_events += 2 * omitted_calls;
	while (branch < end) {
		/* The look-ahead pass learns from jumps that whole calls would hide. */
		if (branch_calls_entry(branch) && !stack->output->is_lookahead_pass)
			branch = follow_plain_calls(stack, branch, end);
		else
			follow_branch(stack, branch++);
	}
}

void call_stack_follow(struct call_stack *stack, const struct branch *branches, size_t count)
{
	stack->is_in_gap = false;
	stack->first_branch = branches;
	if (stack->output->lists_calls)
		follow_listing(stack, branches, branches + count);
	else
		follow_each(stack, branches, branches + count);
	stack->branch_index += count;
}

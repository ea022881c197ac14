/*
 * Pairs calls with their returns where that needs no call stack: among ordinary functions that are
 * entered at their start. Whatever passes these tests, flow/branches.c would follow the same way.
 */
#pragma once

#include "decoder/branch.h"
#include "symbols/function.h"

enum { MAX_PENDING_CALLS = 128 };

/* A call or tail call that has not returned yet, and the function that it has reached by now. */
struct pending_call {
	const struct branch *call;
	const struct function *function;
	uint64_t return_address;
};

static inline bool branch_calls_entry(const struct branch *branch)
{
	return branch->kind == BRANCH_CALL && branch->flags & BRANCH_TO_ENTRY;
}

/* `function` may be NULL. */
static inline void function_prefetch_role(const struct function *function)
{
	__builtin_prefetch((const void *)((uintptr_t)function + offsetof(struct function, role)));
}

static inline bool function_is_ordinary(const struct function *function, enum function_role role)
{
	return function && function->role == role && function->stack_use == STACK_ORDINARY;
}

static inline bool pending_call_is_tail(const struct pending_call *pending)
{
	return pending->call->kind == BRANCH_JUMP;
}

/* For a return, which may be in a cold part. The function must also be ordinary and plain. */
static inline bool pending_call_ends_at(const struct pending_call *top, const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	return top->return_address == branch->to &&
	       (source == top->function || (source && source->stack_use == STACK_ORDINARY));
}

/* A jump that changes no frame, as into a cold part and back. */
static inline bool pending_call_stays(const struct pending_call *top, const struct branch *branch)
{
	return branch->kind == BRANCH_JUMP && !(branch->flags & BRANCH_INDIRECT) &&
	       function_is_ordinary(top->function, FUNCTION_PLAIN) &&
	       (!(branch->flags & BRANCH_TO_ENTRY) ||
		function_is_ordinary(branch->to_owner, FUNCTION_FRAGMENT));
}

static inline bool jumps_to_entry(const struct pending_call *top, const struct branch *branch)
{
	return branch->kind == BRANCH_JUMP && branch->flags & BRANCH_TO_ENTRY &&
	       top->function == branch->from_owner;
}

static inline bool pending_call_tail_calls(const struct pending_call *top,
					   const struct branch *branch)
{
	return jumps_to_entry(top, branch) && function_is_ordinary(top->function, FUNCTION_PLAIN) &&
	       (function_is_ordinary(branch->to_owner, FUNCTION_PLAIN) ||
		function_is_ordinary(branch->to_owner, FUNCTION_STUB));
}

/* Not where a function tail-calls itself through the stub, which would then look like a loop. */
static inline bool pending_call_passes_stub(const struct pending_call *top,
					    const struct branch *branch)
{
	return jumps_to_entry(top, branch) && function_is_ordinary(top->function, FUNCTION_STUB) &&
	       function_is_ordinary(branch->to_owner, FUNCTION_PLAIN) &&
	       (!pending_call_is_tail(top) || top->call->from_owner != branch->to_owner);
}

/* The stacks of suspended fibers, which any thread of their process may resume. */
#pragma once

#include "flow/stack.h"

struct fibers *fibers_create(void);
void fibers_destroy(struct fibers *fibers);
/* At its exec or exit. */
void fibers_forget_process(struct fibers *fibers, const struct process *process);

/*
 * A thread leaves its fiber at a hop, and may still be in the scheduler when another resumes that.
 * Lets those that would go on at the branch's target wait there.
 */
void fibers_collect(struct call_stack *stack, const struct branch *branch);
/* Whether some fiber of the thread's process waits to go on at the branch's target. */
bool fibers_await(const struct call_stack *stack, const struct branch *branch);
/*
 * Suspends the stack's fiber and resumes the one at the branch's target. If none waits there,
 * `is_new` says whether one starts there or its frames have to be inferred.
 */
void fibers_switch(struct call_stack *stack, const struct branch *branch, bool is_new);

/* The innermost frame has loaded the stack pointer, which was `before`. */
void fibers_note_load(struct call_stack *stack, uint64_t before);

/* The depth of the outermost frame whose function has moved to another stack, or 0. */
uint32_t fibers_find_hop(const struct call_stack *stack);

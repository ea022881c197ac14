/*
 * What later returns say about a stack that the trace so far leaves open: after a gap, in mid-run,
 * or at a fiber switch. A scout learns it in a pass of its own, which is made on first need.
 */
#pragma once

#include "flow/alignment.h"

/* `scout` runs that pass, in which it makes the calls below. */
struct hindsight *hindsight_create(void (*scout)(void *context), void *context);
void hindsight_destroy(struct hindsight *hindsight);

/*
 * The scout's stack begins anew at this branch, with one frame whose return address is not known.
 * With `follows_gap`, it is what has become of the stack before.
 */
void hindsight_begin(struct call_stack *stack, const struct branch *branch, bool follows_gap);
/* That frame returns, and its caller takes its place. False if the branch is no such return. */
bool hindsight_reveal(struct call_stack *stack, const struct branch *branch);

/* A direct jump leads into a cold part, which so is known to belong to the jump's function. */
void hindsight_note_cold_jump(struct call_stack *stack, const struct branch *branch);

/* The frames that are open once the branch has run, innermost first. Valid until the next call. */
const struct lead *hindsight_recall(struct call_stack *stack, const struct branch *branch);
/* Opens the first `count` of them as inferred, or all if there are fewer. */
void hindsight_open(struct call_stack *stack, const struct lead *leads, uint32_t count,
		    uint64_t time);
/* Brings the stack in line with them. Those of its frames that are not confirmed close as `kind`.
 */
void hindsight_apply(struct call_stack *stack, const struct branch *branch, enum frame_kind kind);

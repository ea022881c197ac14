/*
 * Puts inlined functions among the frames of a finished batch. The call stacks know only real
 * frames, and tell this stage where inside the innermost one their threads are.
 */
#pragma once

#include "flow/stack.h"
#include "symbols/source_place.h"

/* For `lacks_brief_scopes`, see timeline/brief_scopes.h. */
struct inlining *inlining_create(bool counts_instructions, bool lacks_brief_scopes);
void inlining_destroy(struct inlining *inlining);

/*
 * Notes that the innermost frame is now in `scope`, which may be NULL. `is_inferred` means that
 * the trace does not show how it got there. The branch gives the time and the addresses.
 */
void inlining_note(struct inlining *inlining, const struct call_stack *stack,
		   const struct branch *branch, const struct inline_scope *scope, bool is_inferred);
/* How many notes await inlining_apply(). */
size_t inlining_pending(const struct inlining *inlining);

/* The batch's calls must have their `site`. */
void inlining_apply(struct inlining *inlining, struct flow_batch *batch);
/* Ends the inlined frames that lie in no real one, once the recording has ended. */
void inlining_finish(struct inlining *inlining, struct flow_batch *batch, uint64_t time);

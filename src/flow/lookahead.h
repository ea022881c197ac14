/*
 * Infers the open frames from the returns that follow, where the trace so far does not give them:
 * after a gap, at a start in mid-run, or at a fiber switch. This takes a second pass over the
 * recording, the look-ahead pass, which runs once and only when first needed.
 */
#pragma once

#include "flow/alignment.h"

/*
 * `run_pass` must follow the whole recording with flow_output.is_lookahead_pass set. If it is NULL,
 * only the innermost frame is ever inferred.
 */
struct lookahead *lookahead_create(void (*run_pass)(void *context), void *context);
void lookahead_destroy(struct lookahead *lookahead);

/* For that pass: records a return from the frame that a resync left. False for any other. */
bool lookahead_note_return(struct call_stack *stack, const struct branch *branch);
/* For that pass: a direct jump into a cold part shows which function the part belongs to. */
void lookahead_note_cold_jump(struct call_stack *stack, const struct branch *branch);

/* The frames that are open once the branch has run, innermost first. Valid until the next call. */
const struct inferred_frame *lookahead_frames(struct call_stack *stack,
					      const struct branch *branch);
/* Opens the first `count` of them as inferred, or all if there are fewer. */
void lookahead_open_frames(struct call_stack *stack, const struct inferred_frame *inferred,
			   uint32_t count, uint64_t time);
/*
 * Closes as `kind` the frames that the later returns rule out, and opens those that they add. In
 * the look-ahead pass, restarts the stack with one frame whose return address is unknown.
 */
void lookahead_resync(struct call_stack *stack, const struct branch *branch, enum frame_kind kind);

/*
 * Keeps a function that ends in a tail call open around its callee, until the real return. The call
 * stacks know only real frames, so they give a tail call as a return and a call at one depth.
 *
 * The functions that have held one real frame are its chain. A jump to one of them is a loop: it
 * ends the jumping function, and whatever is open inside the target's first call.
 */
#pragma once

#include "flow/event.h"

/*
 * `keeps_real_frames` is for views in which a tail call replaces its caller, so that only the
 * event filter sees the nesting: depths stay, the caller's return becomes a FLOW_TAIL_JUMP, and
 * the events that this stage adds are `is_implied`.
 */
struct tail_calls *tail_calls_create(bool keeps_real_frames);
void tail_calls_destroy(struct tail_calls *stage);

/* Changes the batch in place. Batches must come in order. */
void tail_calls_nest(struct tail_calls *stage, struct flow_batch *batch);

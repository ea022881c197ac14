/*
 * A brief scope is an inlined call that begins and ends between two ticks of the trace's clock. As
 * with brief_calls.h, a view that only counts needs its function and not its crossings. The real
 * calls inside it stay, and then seem to be made from outside it.
 */
#pragma once

#include "timeline/brief_calls.h"

#include <glib.h>

/* Working memory, for one thread. */
struct brief_scopes;

struct brief_scopes *brief_scopes_create(void);
void brief_scopes_destroy(struct brief_scopes *scopes);

/*
 * Takes out of `batch` the crossings that change nothing, and those of brief scopes. These replace
 * the contents of `counts` (struct brief_count), to which a BRANCH_BRIEF_CALLS at the end of each
 * unbroken run of branches then points.
 */
void brief_scopes_abridge(struct brief_scopes *scopes, struct branch_batch *batch, GArray *counts);

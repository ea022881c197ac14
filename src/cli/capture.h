/* The flags for recording, and the recording: shared by `ptflow` and `ptflow record`. */
#pragma once

#include "cli/flags.h"
#include "record/core/engine.h"
#include "record/session/record.h"

/* Their target is a struct record_options. */
extern const struct flag capture_flags[];

struct record_options capture_defaults(void);

/* Records, and reports any failure. Returns 0, or ptflow's exit status for that failure. */
int capture_run(struct record_options *options, const struct invocation *invocation,
		struct record_result *ret);

/*
 * The status that says how the command ended. If a signal killed it, the same signal ends this
 * process, so that a shell sees what it would have seen without ptflow.
 */
int capture_end_like_command(const struct record_result *result);

/*
 * Keeps track of the tasks that a recording has described, for the intake.
 *
 * The kernel reports only changes, and only those that our events see. A task that was there
 * before, or that moves into a traced cgroup or onto a traced CPU, is therefore described from
 * /proc, just before the first record of it. The census also keeps ptflow out of the recording.
 */
#pragma once

#include "record/intake/call_path.h"
#include "record/intake/intake.h"
#include "record/target/target.h"

/* Borrows its arguments. Made-up records are written under `event_id`. */
struct census *census_create(struct intake *intake, const struct target *target,
			     const struct record_options *options, uint64_t event_id,
			     GError **error);
void census_destroy(struct census *census);

/*
 * Describes the target's present tasks. Call it once the engine runs, so that no change falls in
 * between. `held` is a command of ours that has yet to call exec, or 0.
 */
void census_describe_target(struct census *census, pid_t held);

/* Each writes whatever must precede its argument, and says whether that is to be written. */
bool census_admit_record(struct census *census, const struct perf_event_header *record);
bool census_admit_observation(struct census *census, const struct observation *observation);
bool census_admit_event(struct census *census, enum extension_event_type type,
			const struct extension_event *event);

/* Reads the maps again if a call path is cut or starts in unknown code. True if they have grown. */
bool census_seek_code(struct census *census, const struct observation *observation,
		      const struct call_path *path);

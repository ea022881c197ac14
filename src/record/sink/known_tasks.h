/*
 * Keeps track of the tasks that a recording has described, for the sink.
 *
 * The kernel reports only changes, and only those that our events see. A task that was there
 * before, or that moves into a traced cgroup or onto a traced CPU, is therefore described from
 * /proc, just before the first record of it. ptflow's own records are dropped here too.
 */
#pragma once

#include "record/sink/call_path.h"
#include "record/sink/sink.h"
#include "record/target/target.h"

/* Borrows its arguments. Made-up records are written under `event_id`. */
struct known_tasks *known_tasks_create(struct sink *sink, const struct target *target,
				       const struct record_options *options, uint64_t event_id,
				       GError **error);
void known_tasks_destroy(struct known_tasks *tasks);

/*
 * Describes the target's present tasks. Call it once the engine runs, so that no change falls in
 * between. `held` is a command of ours that has yet to call exec, and `helper` another process
 * of ours; either may be 0.
 */
void known_tasks_describe_target(struct known_tasks *tasks, pid_t held, pid_t helper);

/* Each writes whatever must precede its argument, and says whether that is to be written. */
bool known_tasks_admit_record(struct known_tasks *tasks, const struct perf_event_header *record);
bool known_tasks_admit_observation(struct known_tasks *tasks,
				   const struct observation *observation);
bool known_tasks_admit_event(struct known_tasks *tasks, enum extension_event_type type,
			     const struct extension_event *event);

/* Reads the maps again if a call path is cut or starts in unknown code. True if they have grown. */
bool known_tasks_seek_code(struct known_tasks *tasks, const struct observation *observation,
			   const struct call_path *path);

/* Records are lost from `moment` on, so any process may have changed: see stale_code_cover(). */
void known_tasks_doubt_code(struct known_tasks *tasks, struct perfdata_writer_trailer moment,
			    bool needs_proof);
/* Once the records up to the present have been added: describes anew whatever was in doubt. */
void known_tasks_settle_code(struct known_tasks *tasks, struct perfdata_writer_trailer moment);

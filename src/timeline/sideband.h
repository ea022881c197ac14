/* Everything in a recording but the trace itself, as events in time order. */
#pragma once

#include "base/task_pool.h"
#include "perfdata/file.h"
#include "timeline/side_event.h"

/* Live output holds everything back this long for a syscall's exit, or a running thread's trace. */
enum { LIVE_PATIENCE_US = 70000 };

struct sideband;

/* The last event that fits the bounds of perfdata/input_limits.h. */
struct sideband_stop {
	uint64_t position, time;
	int32_t pid, tid;
	/* Which bound was passed, in interned words; NULL if none was. */
	const char *excess;
};

/* `distant` is from syscall_pairing_init_distant(), and the same for all passes. `pool` may be
 * NULL. */
struct sideband *sideband_create(struct perfdata_file *file, struct modules *modules,
				 struct id_map *distant, enum sideband_pass pass,
				 struct task_pool *pool);
void sideband_destroy(struct sideband *sideband);

/* How many records have been read. */
uint64_t sideband_position(const struct sideband *sideband);
/* If `stop` has an excess, a SIDE_LIMIT takes the place of all that follows it. */
void sideband_stop_at(struct sideband *sideband, const struct sideband_stop *stop);

/* For a first pass: counts routine samples in `skipped`, where it can, and yields no event. */
void sideband_skip_routine(struct sideband *sideband, struct skipped_samples *skipped);
/* Leaves out the routine exits of syscalls whose time the next event passes anyway. Not live. */
void sideband_omit_exits(struct sideband *sideband);

/* The next event, or NULL if there is none yet or any more. It stays valid until it is popped. */
const struct side_event *sideband_peek(struct sideband *sideband);
/* False while that event is a live syscall whose exit may still be on its way. */
bool sideband_is_ready(struct sideband *sideband);
void sideband_pop(struct sideband *sideband);

/* Whether more may come, and a short wait for it. */
bool sideband_expects_more(const struct sideband *sideband);
void sideband_await(struct sideband *sideband);
/* The clock for patience. Time spent printing does not count, since the recorder may wait then. */
void sideband_add_time_waited(struct sideband *sideband, int64_t microseconds);
int64_t sideband_time_waited(const struct sideband *sideband);

/*
 * Finds the entry that a decoded syscall instruction made: the thread's first unclaimed one, no
 * later than `latest`, whose address agrees if both have one. NULL if there is none.
 * `skew` is the part of `latest` that allows for clock error. It is withheld beyond lost records,
 * where the instruction's own entry may be missing and the next one would be taken for it.
 */
struct syscall_record *sideband_claim_syscall(struct sideband *sideband, int32_t tid,
					      uint64_t return_address, uint64_t latest,
					      uint64_t skew);
/* Whether the thread enters a syscall between the two times that no instruction has claimed. */
bool sideband_has_unclaimed_syscall(struct sideband *sideband, int32_t tid, uint64_t earliest,
				    uint64_t latest);

/* Printable, and lasting as the sideband does; NULL if no record so far has named it. */
const char *sideband_cgroup_name(const struct sideband *sideband, uint64_t id);

uint64_t sideband_malformed_records(const struct sideband *sideband);

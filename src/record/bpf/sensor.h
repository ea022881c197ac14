/* Loads the BPF program, tells it what to trace, and keeps it attached. */
#pragma once

#include "record/bpf/protocol.h"
#include "record/engine.h"

/* Loads and attaches the program, which stays silent. A failure is an obstacle. */
struct sensor *sensor_create(const struct engine_request *request, const struct target *target,
			     bool with_stacks, GError **error);
void sensor_destroy(struct sensor *sensor);

/* `fd` is a PERF_COUNT_SW_BPF_OUTPUT event of that CPU. */
bool sensor_add_ring(struct sensor *sensor, int cpu, int fd, GError **error);
void sensor_set_running(struct sensor *sensor, bool running);

/* Removes the drops that a thread has yet to tell of; any thread's, if `*tid` is 0. */
bool sensor_take_loss(struct sensor *sensor, int32_t *tid, struct sensor_loss *ret);
/* Drops whose thread is not known. */
uint64_t sensor_stray_losses(const struct sensor *sensor);
/* How often the kernel passed the program by, for any task, because it was preempted in it. */
uint64_t sensor_skipped_runs(const struct sensor *sensor);

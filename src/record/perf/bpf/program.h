/* Loads the BPF program, tells it what to trace, and keeps it attached. */
#pragma once

#include "record/core/engine.h"
#include "record/perf/bpf/protocol.h"
#include "record/target/target.h"

/*
 * Loads and attaches the program, which writes nothing until it is set running. A failure is an
 * obstacle. With `ring_bytes` it copies stacks, and has rings of its own of that size, on the
 * kernel's CLOCK_MONOTONIC. With 0 it must be given perf's.
 */
struct syscall_bpf *syscall_bpf_create(const struct engine_request *request,
				       const struct target *target, size_t ring_bytes,
				       GError **error);
void syscall_bpf_destroy(struct syscall_bpf *bpf);

/* Of its own rings, the one of the target's slot `index`: returns its first segment. */
const uint8_t *syscall_bpf_ring(const struct syscall_bpf *bpf, const struct target *target,
				unsigned index, struct syscall_bpf_ring **ret);
/* `fd` is a PERF_COUNT_SW_BPF_OUTPUT event of that CPU. */
bool syscall_bpf_add_ring(struct syscall_bpf *bpf, int cpu, int fd, GError **error);
void syscall_bpf_set_running(struct syscall_bpf *bpf, bool running);

/* Readable after a syscall trigger, or once a ring of its own wants reading, until cleared. */
int syscall_bpf_alarm_fd(const struct syscall_bpf *bpf);
void syscall_bpf_clear_alarm(struct syscall_bpf *bpf);

/* Removes the drops that a thread has not yet reported; any thread's, if `*tid` is 0. */
bool syscall_bpf_take_loss(struct syscall_bpf *bpf, int32_t *tid, struct syscall_bpf_loss *ret);
/* Drops whose thread is not known. */
uint64_t syscall_bpf_stray_losses(const struct syscall_bpf *bpf);
/* How often the kernel skipped the program, for any task, because another was preempted in it. */
uint64_t syscall_bpf_skipped_runs(const struct syscall_bpf *bpf);

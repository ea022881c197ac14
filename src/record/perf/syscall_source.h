/* Where the pt and syscalls engines get syscalls from: the BPF program, or perf's samples. */
#pragma once

#include "record/core/engine.h"
#include "record/perf/drain.h"

/*
 * Prefers BPF. With stacks, the samples have rings of their own, so that they cannot crowd out the
 * sideband, and are on the kernel's CLOCK_MONOTONIC. Borrows `request` and `target`. A failure is
 * an obstacle.
 */
struct syscall_source *syscall_source_create(const struct engine_request *request,
					     const struct target *target, bool with_stacks,
					     GError **error);
void syscall_source_destroy(struct syscall_source *source);

/* Opens what is to share the engine's rings. A failure leaves `set` as it was. */
bool syscall_source_join(struct syscall_source *source, struct event_set *set, GError **error);
/* Adds the events that the file needs besides those of the engine's set. */
void syscall_source_list_events(const struct syscall_source *source, GArray *events);
/* Writes formats and notes, and starts. The feed is for the drain, and borrows the source. */
struct drain_feed syscall_source_begin(struct syscall_source *source, struct sink *sink);
/* Of the rings that it has for itself, or 0. */
size_t syscall_source_ring_size(const struct syscall_source *source);
/* NULL unless those are perf's. */
const struct event_set *syscall_source_rings(const struct syscall_source *source);

/* The raw_syscalls tracepoints as perf events, for where there is no BPF. */
#pragma once

#include "record/core/engine.h"
#include "record/perf/event_set.h"
#include "record/sink/sink.h"

/* Reads their formats and checks that one really fires. A failure is an obstacle. */
struct syscall_events *syscall_events_probe(const struct engine_request *request, GError **error);
void syscall_events_destroy(struct syscall_events *events);
typedef struct syscall_events SyscallEvents;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SyscallEvents, syscall_events_destroy)

/* Adds entry and exit, or neither. Their samples suit the file, with the formats below. */
bool syscall_events_open(struct syscall_events *events, struct event_set *set, GError **error);
void syscall_events_describe(const struct syscall_events *events, struct perfdata_writer *writer);

/* These samples hold raw memory, and reach the file only through syscall_events_read_sample. */
struct event_set *syscall_events_open_with_stacks(struct syscall_events *events,
						  const struct target *target,
						  struct ring_sizes sizes, GError **error);
void syscall_events_read_sample(struct syscall_events *events,
				const struct perf_event_header *record, struct sink *sink);

/* Notes what was asked for, and refused by the kernel, when the events were opened. */
void syscall_events_note_gaps(const struct syscall_events *events, struct sink *sink);

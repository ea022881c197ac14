/* The raw_syscalls tracepoints, which both the syscalls engine and the pt engine record. */
#pragma once

#include "record/event_set.h"

/* Reads their formats and checks that one really fires. A failure is an obstacle. */
struct syscall_events *syscall_events_probe(GError **error);
void syscall_events_destroy(struct syscall_events *events);
typedef struct syscall_events SyscallEvents;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SyscallEvents, syscall_events_destroy)

/* Adds entry and exit, or neither. */
bool syscall_events_open(const struct syscall_events *events, struct event_set *set,
			 GError **error);
void syscall_events_describe(const struct syscall_events *events, struct perfdata_writer *writer);

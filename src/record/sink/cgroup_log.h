/* For --all-cgroups: follows which cgroup each thread is in, and names each before its first use.
 */
#pragma once

#include "record/sink/sink.h"

/* Borrows `sink`. Made-up records are written under `event_id`. */
struct cgroup_log *cgroup_log_create(struct sink *sink, uint64_t event_id, GError **error);
void cgroup_log_destroy(struct cgroup_log *log);

/* An EXTENSION_EVENT_CGROUP is about to be written. False if it says nothing new. */
bool cgroup_log_admit(struct cgroup_log *log, const struct extension_event *event);
/* The kernel has named a new cgroup itself. */
void cgroup_log_mark_named(struct cgroup_log *log, uint64_t id);
/* Asks /proc where a thread is now, unless the engine has been reporting that. */
void cgroup_log_look(struct cgroup_log *log, const struct perfdata_writer_trailer *thread);
void cgroup_log_forget(struct cgroup_log *log, pid_t tid);

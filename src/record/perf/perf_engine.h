/* What the engines built on perf events share. It is the first member of their state. */
#pragma once

#include "record/perf/syscall_source.h"

struct perf_engine {
	struct engine_request request;
	/* NULL if syscalls are not recorded. */
	struct syscall_source *syscalls;
	struct event_set *set;
	struct drain *drain;
};

/* These serve as functions of a struct engine. */
void perf_engine_begin(void *state, struct sink *sink);
bool perf_engine_wait(void *state, int other_fd, int timeout_ms);
bool perf_engine_is_pressed(const void *state);
bool perf_engine_collect(void *state, GError **error);
bool perf_engine_finish(void *state, GError **error);
void perf_engine_destroy(void *state);

/* The result of an engine's `attach`. */
GArray *perf_engine_list_events(const struct perf_engine *engine);
/* Tells the user of records lost from the data rings. */
void perf_engine_report_loss(const struct perf_engine *engine, const struct sink *sink);
/* For a command of which nothing at all was seen. Returns false. */
bool perf_engine_fail_unseen(GError **error);

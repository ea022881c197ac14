/* Turns the syscalls that an engine saw into observations. */
#pragma once

#include "record/sink/sink.h"
#include "record/synth/task_event.h"
#include "syscalls/captures.h"
#include "syscalls/selection.h"

struct syscall_log {
	/* NULL for all. */
	const struct syscall_selection *selection;
	/* Gets all batches of captures but the last. Without it, only the first is taken. */
	struct sink *sink;
	/* Those of the latest observation. */
	struct captures captures;
};

bool syscall_log_selects(const struct syscall_log *log, const struct syscall_call *call);
/*
 * The exit of `call` if it has a result, and otherwise its entry, for sink_add_observation. It
 * takes new captures from `source`, unless that is NULL.
 */
struct observation syscall_log_observe(struct syscall_log *log, struct task_event at,
				       const struct syscall_call *call,
				       const struct capture_source *source);

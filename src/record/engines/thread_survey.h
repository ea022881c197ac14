/* Records where threads are on attaching, from /proc and their memory, without stopping them. */
#pragma once

#include "record/core/engine.h"
#include "record/sink/sink.h"

struct thread_survey {
	const struct engine_request *request;
	struct sink *sink;
	/* The engine records the exits of syscalls. */
	bool sees_exits;
	/* Take one sample of each running thread, for its call path. */
	bool samples_running;
	/* As in struct engine. */
	bool uses_bpf_clock;
};

/* For an engine on perf's clock: all the target's threads. */
void thread_survey_all(const struct thread_survey *survey, const struct target *target);
/*
 * For one that uses ptrace: the threads in uninterruptible sleep, which will not stop for it.
 * Adds the struct syscall_call of each that it recorded in one to `calls`, by tid.
 */
void thread_survey_uninterruptible(const struct thread_survey *survey, const struct target *target,
				   GHashTable *calls);

/* Writes the records of a tracer's stops, in the kernel's order. */
#pragma once

#include "record/core/engine.h"
#include "record/ptrace/memory.h"
#include "record/ptrace/tracer.h"
#include "record/synth/sideband_log.h"
#include "record/synth/syscall_log.h"

struct stop_log {
	struct sink *sink;
	struct sideband_log *sideband;
	struct syscall_log syscalls;
	struct tracee_memory *memory;
	struct capture_source source;
	/* For an engine whose trace shows the callers. */
	bool omits_paths;
	/* The threads run under our seccomp filter. */
	bool has_filter;

	/* During an unwinding: the stack pointer, and the end of the highest read near it. */
	uint64_t stack_pointer, stack_top;
	/* The command's latest entry before its exec. */
	struct observation held;
	/* The notes on lost privileges that have been given. */
	GHashTable *told;
	bool told_of_denial;
	/* After stop_log_survey, by tid: the struct syscall_call that a thread slept in. */
	GHashTable *slept_in;
};

/* Borrows `sink` and the request's selection. */
void stop_log_init(struct stop_log *log, const struct engine_request *request, struct sink *sink);
/* Accepts a zeroed log. */
void stop_log_deinit(struct stop_log *log);
/* Says where the threads are that cannot stop now. The others' first stops will tell of them. */
void stop_log_survey(struct stop_log *log, const struct engine_request *request,
		     const struct target *target);
void stop_log_add(struct stop_log *log, const struct tracer_stop *stop);
/* The same, without syscalls. */
void stop_log_add_sideband(struct stop_log *log, const struct tracer_stop *stop);
/* For the first pause of a thread that was there before. One in a syscall will enter it again. */
void stop_log_add_found(struct stop_log *log, const struct tracer_stop *stop);
/* As unwinder_add_frames, for a thread that is stopped outside a syscall. */
void stop_log_add_frames(struct stop_log *log, const struct tracee *tracee,
			 const struct user_regs_struct *registers, uint64_t time,
			 bool is_checkpoint);

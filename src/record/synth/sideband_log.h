/* Writes what the kernel would report of a thread: names, code, forks, signals and its end. */
#pragma once

#include "record/sink/sink.h"
#include "record/synth/task_event.h"

#include <signal.h>
#include <sys/user.h>

/* Borrows `sink`. */
struct sideband_log *sideband_log_create(struct sink *sink);
void sideband_log_destroy(struct sideband_log *log);

/* These two read /proc, so the thread must not have run on. `call` has its result. */
void sideband_log_add_syscall_effects(struct sideband_log *log, struct task_event at,
				      const struct syscall_call *call);
/*
 * For a tracer that is told of some syscalls only: whether the above must see this one. If
 * `ret_bits` is not 0, only when that argument has one of them.
 */
bool sideband_log_needs(const struct sideband_log *log, enum syscall_abi abi, int64_t nr,
			unsigned *ret_argument, uint32_t *ret_bits);
/* For the same: whether it must see the thread's next syscall, whichever that is. */
bool sideband_log_needs_next(struct sideband_log *log, pid_t tid);
void sideband_log_add_exec(struct sideband_log *log, struct task_event at);
void sideband_log_add_clone(struct sideband_log *log, struct task_event at, pid_t child_pid,
			    pid_t child_tid);
/* `registers` are the program's, or NULL if they cannot be read. */
void sideband_log_add_signal(struct sideband_log *log, struct task_event at,
			     const siginfo_t *signal, const struct user_regs_struct *registers);
/* `status` is as waitpid gives it. */
void sideband_log_add_end(struct sideband_log *log, struct task_event at, int status);

/*
 * Process control with ptrace: follows threads through clone, fork, exec, signals and exit, and
 * presents their stops one at a time. It records nothing.
 *
 * It plants nothing itself, so a tracee that is not being stepped runs on if the tracer dies.
 * Tracees under a seccomp filter cannot: see tracer_expect_filter.
 */
#pragma once

#include "record/core/command.h"
#include "record/ptrace/tracee.h"

enum tracer_stop_kind {
	/* Nothing happened to the thread: it is new, was interrupted, or job control acts on it. */
	TRACER_PAUSE,
	TRACER_SYSCALL_ENTRY,
	TRACER_SYSCALL_EXIT,
	/* It has started `child`, whose own stops all come later. */
	TRACER_CLONE,
	/* It has a new program, and its process's id as `tid`. The syscall's exit follows. */
	TRACER_EXEC,
	TRACER_SIGNAL,
	/* The last stop of a thread. It may be gone already. */
	TRACER_END,
};

struct tracer_stop {
	enum tracer_stop_kind kind;
	struct tracee *tracee;
	uint64_t time;
	/* For the records of this stop; -1 unless a handler makes one up. */
	int32_t cpu;
	/* The thread has had no stop before. */
	bool is_first;
	union {
		/* At a syscall. */
		struct user_regs_struct registers;
		const struct tracee *child;
		siginfo_t signal;
		/* At the end, as waitpid gives it. */
		int status;
	};
};

/* The thread goes on when this returns, as its `motion` says. */
typedef void tracer_handler(const struct tracer_stop *stop, void *context);

/* All calls must come from one thread. */
struct tracer *tracer_create(GError **error);
/* Detaches first. Leaves a keeper to its command. */
void tracer_destroy(struct tracer *tracer);

/*
 * Before seizing a command that will have a filter of seccomp_filter.h, whose stops are presented
 * as entries. Those syscalls would fail without a tracer. So once the command is watched, the
 * tracer is its `keeper` and never detaches, and the threads are killed if it dies.
 */
void tracer_expect_filter(struct tracer *tracer);
bool tracer_is_keeper(const struct tracer *tracer);
/* The handler for a keeper whose recording has ended: lets the threads run as if untraced. */
tracer_handler tracer_let_run;

/* These follow the threads that are started later, too. A refusal is an obstacle. */
bool tracer_seize_command(struct tracer *tracer, pid_t pid, GError **error);
bool tracer_seize_process(struct tracer *tracer, pid_t pid, GError **error);
bool tracer_seize_thread(struct tracer *tracer, pid_t tid, GError **error);

/* Until it detaches, the tracer gets every child's status, so it passes on the command's. */
void tracer_watch_command(struct tracer *tracer, struct command *command);

/* Serves stops for that long, or until no thread is left. Returns how many. */
unsigned tracer_run(struct tracer *tracer, int milliseconds, tracer_handler *handler,
		    void *context);
/* The same, and returns as soon as the command has called exec or ended. */
void tracer_run_to_exec(struct tracer *tracer, tracer_handler *handler, void *context);
/* As waiter_wake, for tracer_run. It alone may be called from another thread. */
bool tracer_wake(struct tracer *tracer, bool is_new);
/* Lets every thread go. Returns how many did not stop for that; they are free once we exit. */
unsigned tracer_detach(struct tracer *tracer);
/* The same, and presents the stops on the way. No thread may be left with TRACEE_STAY. */
unsigned tracer_detach_with(struct tracer *tracer, tracer_handler *handler, void *context);
/* Lets a thread that stayed go on, as its `motion` now says. */
void tracer_resume(struct tracer *tracer, struct tracee *tracee);

/* Calls `visit` for each thread that has not ended. Allocates nothing. */
void tracer_visit(const struct tracer *tracer, void (*visit)(struct tracee *tracee, void *context),
		  void *context);
/* The same, with those that have ended and are not yet released. */
void tracer_visit_all(const struct tracer *tracer,
		      void (*visit)(struct tracee *tracee, void *context), void *context);
bool tracer_has_threads(const struct tracer *tracer);
/* How far job control has stopped this process. Leaves `is_busy` to the caller. */
struct command_stop tracer_find_stop(const struct tracer *tracer, pid_t pid);

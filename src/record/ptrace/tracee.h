/* One traced thread, and its registers while it is stopped. */
#pragma once

#include "record/sink/observation.h"

#include <sys/types.h>
#include <sys/user.h>

enum tracee_origin {
	/* The command, before its exec: it still runs ptflow's code. */
	TRACEE_HELD,
	/* It was running already. */
	TRACEE_FOUND,
	/* A traced thread started it, or it is the command after its exec. */
	TRACEE_BORN,
};

/* How a thread goes on from a stop. */
enum tracee_motion {
	TRACEE_RUN,
	/* Its syscalls make no stops but a seccomp filter's, so `call` is not kept up. */
	TRACEE_RUN_UNWATCHED,
	/* One instruction. A syscall would make no stops. */
	TRACEE_STEP,
	/* It stays stopped until tracer_resume. */
	TRACEE_STAY,
	/* It runs, though the tracer is detaching or job control has stopped it: a trap is due. */
	TRACEE_DRAIN,
};

/* What a thread under our seccomp filter has asked of seccomp itself. */
enum tracee_sandbox {
	SANDBOX_NONE,
	/* Its denials outrank our filter's stops, so it stops at every syscall. */
	SANDBOX_FILTER,
	/* The same, and the tracer enforces it. */
	SANDBOX_STRICT,
};

struct tracee {
	pid_t pid, tid;
	enum tracee_origin origin;
	bool has_stopped_before;
	/* It runs no more code, though its status may be long in coming. */
	bool has_ended;
	/* The signal with which job control has stopped it, or 0. */
	int stop_signal;
	enum tracee_sandbox sandbox;
	/* The tracer has asked for a stop, which may cut a wait short. */
	bool is_interrupted;

	/* A handler may change these. Each stop presets them to run on, with its signal if any. */
	enum tracee_motion motion;
	int signal_to_deliver;
	/* The handler's own. */
	void *data;

	bool is_in_syscall;
	/* The latest syscall, without captures. A child starts with the one that made it. */
	struct syscall_call call;
	/* It is the one that attaching interrupted, under its own number. */
	bool call_began_earlier;
	/* Until the next entry: that syscall's number, and the address after it or 0. */
	int64_t interrupted_nr;
	uint64_t interrupted_at;

	/* How far up the latest unwinding read the stack. */
	uint64_t stack_top;
};

/* These fail if the thread was killed meanwhile. */
bool tracee_read_registers(const struct tracee *tracee, struct user_regs_struct *ret);
bool tracee_write_registers(const struct tracee *tracee, const struct user_regs_struct *registers);
/* A bit for each blocked signal, from 1 up. */
uint64_t tracee_signal_mask(const struct tracee *tracee);
bool tracee_set_signal_mask(const struct tracee *tracee, uint64_t mask);
/* At a syscall stop: tells an entry from an exit, and brings `call` up to date. */
void tracee_note_syscall(struct tracee *tracee, const struct user_regs_struct *registers);
bool tracee_is_32_bit(const struct user_regs_struct *registers);
/* At a TRACER_CLONE stop: whether the child has the same address space. */
bool tracee_clone_shares_memory(const struct tracee *parent,
				const struct user_regs_struct *registers);
/* Fills in the registers, and leaves memory to the caller. */
struct user_state tracee_user_state(const struct user_regs_struct *registers);

/* Turns the signals that would end the recorder, and SIGCHLD, into input on a descriptor. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

/* What a tracing process gets when ptflow dies. It ends a stop as well as a wait. */
enum { SIGNALS_ORPHAN_SIGNAL = SIGCONT };

struct signals {
	int fd;
	/* SIGUSR2 arrives here, if it is taken; else -1. */
	int snapshot_fd;
	/* For polling only: readable when either of those is. */
	int wake_fd;
	/* What the two descriptors receive. */
	sigset_t taken;
	/* In a tracing process (record/session/tracing_process.h), the one that relays signals to
	 * it; else 0. */
	pid_t front;
	sigset_t original_mask;
	struct sigaction original_child_action;
};

/* A request to end: SIGINT, SIGQUIT, SIGTERM or SIGHUP. */
struct signals_request {
	int number;
	/* It was typed, so the whole foreground process group has it. */
	bool from_keyboard;
	pid_t sender;
};

/* A signal that was ignored stays so, as under nohup. */
bool signals_init(struct signals *signals, GError **error);
/* Takes SIGUSR2 too, which then no longer ends ptflow. */
bool signals_take_snapshot_requests(struct signals *signals, GError **error);
/* Whether SIGUSR2 has come since the last call. */
bool signals_ask_for_snapshot(const struct signals *signals);
/* Discards what is pending, and puts everything back. */
void signals_deinit(struct signals *signals);
/* Puts the mask and dispositions back. Safe between fork and exec. */
void signals_restore(const struct signals *signals);
/* Reads up to the next request, without blocking. */
bool signals_next(const struct signals *signals, struct signals_request *ret);
/* Passes a signal on to the tracing process, which learns where it came from. */
void signals_relay(pid_t tracing_process, const siginfo_t *signal);
/* Whether this is a tracing process whose front has been killed. That makes `fd` readable. */
bool signals_front_has_gone(const struct signals *signals);

/* The process that the user started: the caller, or the parent of a tracing process. */
pid_t signals_front_pid(void);

/* Leaves all signals but faults to the recorder's main thread. `ret_before` may be NULL. */
void signals_block_for_thread(sigset_t *ret_before);

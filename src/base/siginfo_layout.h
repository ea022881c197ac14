/* Which of a siginfo's overlapping fields the kernel has filled in. */
#pragma once

#include <signal.h>

enum siginfo_layout {
	SIGINFO_BARE,
	SIGINFO_SENDER,
	/* A sender and a value. */
	SIGINFO_QUEUED,
	SIGINFO_TIMER,
	SIGINFO_CHILD,
	SIGINFO_FAULT,
	SIGINFO_POLL,
	SIGINFO_SYSCALL,
};

static inline enum siginfo_layout siginfo_layout_of(int number, int code)
{
	switch (code) {
	case SI_USER:
	case SI_TKILL:
		return SIGINFO_SENDER;
	case SI_TIMER:
		return SIGINFO_TIMER;
	case SI_SIGIO:
		return SIGINFO_POLL;
	default:
		if (code < 0 || code >= SI_KERNEL)
			return code < 0 ? SIGINFO_QUEUED : SIGINFO_BARE;
	}
	switch (number) {
	case SIGCHLD:
		return SIGINFO_CHILD;
	case SIGSEGV:
	case SIGBUS:
	case SIGILL:
	case SIGFPE:
	case SIGTRAP:
		return SIGINFO_FAULT;
	case SIGSYS:
		return SIGINFO_SYSCALL;
	default:
		/* With F_SETSIG, any signal can stand in for SIGIO. */
		return code <= POLL_HUP ? SIGINFO_POLL : SIGINFO_BARE;
	}
}

#include "record/breakpoints/trap_signals.h"

#include "record/breakpoints/traps.h"

#include <sys/ptrace.h>

enum { PENDING_AT_ONCE = 32 };

bool trap_signal_is_step(const siginfo_t *signal)
{
	return signal->si_signo == SIGTRAP &&
	       (signal->si_code == TRAP_TRACE || signal->si_code == TRAP_BRKPT ||
		signal->si_code == SIGTRAP);
}

bool trap_signal_is_int3(const siginfo_t *signal)
{
	return signal->si_signo == SIGTRAP && signal->si_code == SI_KERNEL;
}

bool trap_signal_rewind(const struct breakpoint_thread *thread, const siginfo_t *signal,
			struct user_regs_struct *registers)
{
	const struct traps *traps = breakpoint_set_traps(thread);
	if (!traps || !trap_signal_is_int3(signal) || !traps_was_planted(traps, registers->rip - 1))
		return false;
	registers->rip--;
	ptrace(PTRACE_SETREGS, thread->tracee->tid, NULL, registers);
	return true;
}

bool trap_signal_is_pending(pid_t tid, bool is_stepping)
{
	siginfo_t signals[PENDING_AT_ONCE];
	struct __ptrace_peeksiginfo_args range = { .nr = PENDING_AT_ONCE };
	for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, signals)) > 0;
	     range.off += (uint64_t)count) {
		for (long i = 0; i < count; i++)
			if (hw_breakpoints_sent(&signals[i]) || trap_signal_is_int3(&signals[i]) ||
			    (is_stepping && trap_signal_is_step(&signals[i])))
				return true;
	}
	return false;
}

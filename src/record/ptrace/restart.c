#include "record/ptrace/restart.h"

#include "base/proc_task.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* The kernel's own result for "restart, unless a handler runs". */
enum { RESTART_UNLESS_HANDLED = -514, NR_EPOLL_PWAIT2 = 441, NR_RESTART_32 = 0 };

/* All its results for a syscall that is to be restarted. */
enum { FIRST_RESTART = -516, LAST_RESTART = -512 };

enum wait_kind { NOT_A_WAIT, WAIT_WITH_TIMEOUT, WAIT_FOREVER };

/* Of the call that the thread is stopped in, if that has this result. */
static enum wait_kind find_wait(const struct tracee *tracee, int64_t result)
{
	struct user_regs_struct r;
	/* Only the 64-bit `syscall` instruction leaves its address in rcx. */
	if (!tracee_read_registers(tracee, &r) || (int64_t)r.rax != result || r.rcx != r.rip)
		return NOT_A_WAIT;
	switch (r.orig_rax) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)r.r10 < 0 ? WAIT_FOREVER : WAIT_WITH_TIMEOUT;
	case NR_EPOLL_PWAIT2:
	case SYS_semtimedop:
		return r.r10 ? WAIT_WITH_TIMEOUT : WAIT_FOREVER;
	case SYS_rt_sigtimedwait:
		return r.rdx ? WAIT_WITH_TIMEOUT : WAIT_FOREVER;
	case SYS_io_getevents:
		return r.r8 ? WAIT_WITH_TIMEOUT : WAIT_FOREVER;
	case SYS_semop:
		return WAIT_FOREVER;
	/* On a socket with SO_RCVTIMEO. */
	case SYS_read:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_accept:
	case SYS_accept4:
		return WAIT_WITH_TIMEOUT;
	default:
		return NOT_A_WAIT;
	}
}

static void restart(const struct tracee *tracee)
{
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rax),
	       (long)RESTART_UNLESS_HANDLED);
}

void restart_after_interrupt(const struct tracee *tracee)
{
	if (find_wait(tracee, -EINTR) != NOT_A_WAIT)
		restart(tracee);
}

bool restart_would_be_needed(const struct tracee *tracee)
{
	return tracee->is_in_syscall && find_wait(tracee, -ENOSYS) != NOT_A_WAIT;
}

static bool is_ignored(pid_t tid, int signal)
{
	if (signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG)
		return !proc_status_has_signal(tid, "SigCgt", signal);
	return proc_status_has_signal(tid, "SigIgn", signal);
}

void restart_if_ignored(const struct tracee *tracee, int signal)
{
	bool may_have_failed = tracee->call.result == -EINTR || !tracee->call.has_args;
	if (may_have_failed && find_wait(tracee, -EINTR) == WAIT_FOREVER &&
	    is_ignored(tracee->tid, signal))
		restart(tracee);
}

bool restart_is_due(const struct user_regs_struct *registers)
{
	int64_t result =
		tracee_is_32_bit(registers) ? (int32_t)registers->rax : (int64_t)registers->rax;
	return (int32_t)registers->orig_rax >= 0 && result >= FIRST_RESTART &&
	       result <= LAST_RESTART;
}

void restart_expect(struct tracee *tracee)
{
	struct user_regs_struct registers;
	if (!tracee_read_registers(tracee, &registers) || !restart_is_due(&registers))
		return;
	tracee->interrupted_nr = (int32_t)registers.orig_rax;
	tracee->interrupted_at = registers.rip;
}

void restart_recognise(struct tracee *tracee, const struct user_regs_struct *registers)
{
	struct syscall_call *call = &tracee->call;
	int64_t restart_nr = call->abi == SYSCALL_ABI_I386 ? NR_RESTART_32 : SYS_restart_syscall;
	tracee->call_began_earlier = registers->rip == tracee->interrupted_at &&
				     (call->nr == tracee->interrupted_nr || call->nr == restart_nr);
	if (tracee->call_began_earlier)
		call->nr = tracee->interrupted_nr;
	tracee->interrupted_at = 0;
}

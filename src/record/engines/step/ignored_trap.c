#include "record/engines/step/ignored_trap.h"

#include "base/proc_task.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { I386_RT_SIGACTION = 174, HANDLER_IGNORE = 1 };

static bool ignores(GHashTable *pids, pid_t pid)
{
	return g_hash_table_contains(pids, GINT_TO_POINTER(pid));
}

static void note(GHashTable *pids, pid_t pid, bool is_ignored)
{
	if (is_ignored)
		g_hash_table_add(pids, GINT_TO_POINTER(pid));
	else
		g_hash_table_remove(pids, GINT_TO_POINTER(pid));
}

void ignored_traps_add_thread(GHashTable *pids, const struct tracee *tracee)
{
	if (proc_status_has_signal(tracee->tid, "SigIgn", SIGTRAP))
		note(pids, tracee->pid, true);
}

/* From the call's argument, since a step of another thread may have undone it already. */
static void follow_sigaction(GHashTable *pids, const struct tracee *tracee)
{
	const struct syscall_call *call = &tracee->call;
	bool is_i386 = call->abi == SYSCALL_ABI_I386;
	if (call->nr != (is_i386 ? I386_RT_SIGACTION : SYS_rt_sigaction) || !call->has_args ||
	    call->result || (int)call->args[0] != SIGTRAP || !call->args[1])
		return;
	uint64_t handler = (uint64_t)ptrace(PTRACE_PEEKDATA, tracee->tid, call->args[1], NULL);
	note(pids, tracee->pid, (is_i386 ? (uint32_t)handler : handler) == HANDLER_IGNORE);
}

void ignored_traps_take_stop(GHashTable *pids, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (stop->kind == TRACER_SYSCALL_EXIT)
		follow_sigaction(pids, tracee);
	else if (stop->kind == TRACER_CLONE)
		note(pids, stop->child->pid, ignores(pids, tracee->pid));
	/* The program's own int3 would be forced on it untraced too. */
	else if (tracee->signal_to_deliver == SIGTRAP && stop->signal.si_code <= SI_USER &&
		 ignores(pids, tracee->pid) &&
		 !proc_status_has_signal(tracee->tid, "SigCgt", SIGTRAP))
		tracee->signal_to_deliver = 0;
}

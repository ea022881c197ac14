#include "record/ptrace/filtered_calls.h"

#include "syscalls/tables.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

void filtered_calls_add_rules(struct seccomp_rules *rules)
{
	static const struct {
		const char *name;
		uint32_t bits;
	} calls[] = { { "seccomp" }, { "prctl" }, { "clone", CLONE_UNTRACED }, { "clone3" } };
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		for (enum syscall_abi abi = SYSCALL_ABI_X86_64; abi <= SYSCALL_ABI_I386; abi++)
			seccomp_rules_add(rules, abi, syscall_number(abi, calls[i].name),
					  (struct seccomp_rule){ true, calls[i].bits });
	}
}

static bool is_call(const struct tracee *tracee, const char *name)
{
	const struct syscall_entry *entry = syscall_entry(tracee->call.abi, tracee->call.nr);
	return entry && g_str_equal(entry->name, name);
}

static void skip(const struct tracee *tracee, long result)
{
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.orig_rax), -1L);
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rax), result);
}

/* An untraced child would have the filter, and nobody to answer it. */
static void keep_child_traced(const struct tracee *tracee)
{
	uint64_t first = tracee->call.args[0];
	if (is_call(tracee, "clone3")) {
		long flags = ptrace(PTRACE_PEEKDATA, tracee->tid, first, NULL);
		if (flags != -1 && (flags & CLONE_UNTRACED))
			ptrace(PTRACE_POKEDATA, tracee->tid, first, flags & ~CLONE_UNTRACED);
	} else if ((first & CLONE_UNTRACED) && is_call(tracee, "clone")) {
		ptrace(PTRACE_POKEUSER, tracee->tid,
		       tracee->call.abi == SYSCALL_ABI_I386 ? offsetof(struct user, regs.rbx)
							    : offsetof(struct user, regs.rdi),
		       first & ~(uint64_t)CLONE_UNTRACED);
	}
}

/* The mode that the call asks for, or SECCOMP_MODE_DISABLED. Libraries probe with bad arguments. */
static uint64_t requested_mode(const struct tracee *tracee)
{
	const uint64_t *args = tracee->call.args;
	if ((int)args[0] == PR_SET_SECCOMP && is_call(tracee, "prctl"))
		return args[1] == SECCOMP_MODE_STRICT || args[2] ? args[1] : SECCOMP_MODE_DISABLED;
	if (!is_call(tracee, "seccomp"))
		return SECCOMP_MODE_DISABLED;
	if ((unsigned)args[0] == SECCOMP_SET_MODE_STRICT && !(unsigned)args[1] && !args[2])
		return SECCOMP_MODE_STRICT;
	return (unsigned)args[0] == SECCOMP_SET_MODE_FILTER && args[2] ? SECCOMP_MODE_FILTER
								       : SECCOMP_MODE_DISABLED;
}

bool filtered_call_adjust(struct tracee *tracee)
{
	unsigned long mark = 0;
	if (ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &mark) < 0)
		return false;
	/* The program's filter asks for a tracer of its own, and there is none. */
	if (mark != SECCOMP_FILTER_MARK) {
		skip(tracee, -ENOSYS);
		return false;
	}
	keep_child_traced(tracee);
	uint64_t mode = requested_mode(tracee);
	/* The kernel refuses this mode to a thread that has a filter. */
	if (mode == SECCOMP_MODE_STRICT && tracee->sandbox == SANDBOX_NONE) {
		tracee->sandbox = SANDBOX_STRICT;
		skip(tracee, 0);
	}
	if (mode != SECCOMP_MODE_FILTER)
		return false;
	tracee->sandbox = SANDBOX_FILTER;
	return is_call(tracee, "seccomp") && (tracee->call.args[1] & SECCOMP_FILTER_FLAG_TSYNC);
}

void filtered_call_enforce_strict(const struct tracee *tracee)
{
	bool is_i386 = tracee->call.abi == SYSCALL_ABI_I386;
	if (!is_call(tracee, "read") && !is_call(tracee, "write") && !is_call(tracee, "exit") &&
	    !is_call(tracee, is_i386 ? "sigreturn" : "rt_sigreturn"))
		kill(tracee->pid, SIGKILL);
}

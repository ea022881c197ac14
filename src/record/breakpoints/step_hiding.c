#include "record/breakpoints/step_hiding.h"

#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>

enum { TRAP_BIT = 1 << (SIGTRAP - 1), TRAP_FLAG = 1 << 8 };

/* Returns whether that was a change. */
static bool set_blocked(const struct tracee *tracee, bool is_blocked)
{
	uint64_t mask = tracee_signal_mask(tracee);
	return (bool)(mask & TRAP_BIT) != is_blocked &&
	       tracee_set_signal_mask(tracee, mask ^ TRAP_BIT);
}

void trap_mask_lift(struct trap_mask *mask, const struct tracee *tracee)
{
	if (!mask->is_current)
		mask->is_lifted = set_blocked(tracee, false);
	mask->is_current = true;
}

void trap_mask_restore(struct trap_mask *mask, const struct tracee *tracee)
{
	if (mask->is_lifted)
		set_blocked(tracee, true);
	if (mask->holds_signal)
		tgkill(tracee->pid, tracee->tid, SIGTRAP);
	*mask = (struct trap_mask){ 0 };
}

void trap_flag_clear(const struct tracee *tracee, struct user_regs_struct *registers)
{
	if (!(registers->eflags & TRAP_FLAG))
		return;
	registers->eflags &= ~(uint64_t)TRAP_FLAG;
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.eflags), registers->eflags);
}

void trap_flag_clear_pushed(const struct tracee *tracee, uint64_t stack_pointer)
{
	/* The aligned word that holds the flag cannot reach into a page that is not mapped. */
	uint64_t byte = stack_pointer + 1;
	uint64_t address = byte - byte % sizeof(long);
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKDATA, tracee->tid, address, NULL);
	word &= ~((uint64_t)(TRAP_FLAG >> 8) << (byte - address) * 8);
	ptrace(PTRACE_POKEDATA, tracee->tid, address, word);
}

#include "record/engines/translate/signal_stops.h"

#include "record/engines/translate/image.h"
#include "record/ptrace/restart.h"

#include <sys/ptrace.h>
#include <x86intrin.h>

enum { GATE_SIZE = 2 };

/* The instruction at rip raised it, and will again if it runs again. */
static bool is_fault(const siginfo_t *signal)
{
	int number = signal->si_signo;
	return signal->si_code > 0 && (number == SIGSEGV || number == SIGILL || number == SIGFPE ||
				       (number == SIGBUS && signal->si_code != BUS_MCEERR_AO));
}

/* Some signals name the instruction, as the registers do. */
static void mend_addresses(siginfo_t *signal, uint64_t in_cache, uint64_t pc)
{
	if (signal->si_signo == SIGSYS && signal->si_code > 0)
		signal->si_call_addr = GSIZE_TO_POINTER(pc);
	else if (is_fault(signal) && GPOINTER_TO_SIZE(signal->si_addr) == in_cache)
		signal->si_addr = GSIZE_TO_POINTER(pc);
}

static void deliver(struct supervisor *supervisor, struct translated_thread *thread,
		    const struct user_regs_struct *registers)
{
	struct tracee *tracee = thread->tracee;
	const siginfo_t *signal = &g_array_index(thread->held_signals, siginfo_t, 0);
	const struct task_event at = { tracee->pid, tracee->tid,
				       virtual_cpus_now(supervisor->output.cpus),
				       thread->log.cpu->number };
	sideband_log_add_signal(supervisor->output.stops.sideband, at, signal, registers);
	tracee_write_registers(tracee, registers);
	ptrace(PTRACE_SETSIGINFO, tracee->tid, NULL, signal);
	tracee->signal_to_deliver = signal->si_signo;
	g_array_remove_index(thread->held_signals, 0);
	/* It pauses once the frame is built, or the signal is otherwise dealt with. */
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	thread->phase = PHASE_DELIVERING;
	thread->signal_time = supervisor->read_time;
}

/* Only the kernel can, since the call may have a signal mask of its own until then. */
static void restart_syscall(struct translated_thread *thread, struct user_regs_struct registers)
{
	registers.rip = runtime_image()->gates[thread->log.call.abi] + GATE_SIZE;
	if (thread->log.call.abi == SYSCALL_ABI_X86_64)
		registers.rcx = registers.rip;
	tracee_write_registers(thread->tracee, &registers);
	thread->phase = PHASE_TRANSLATED;
	thread->is_restarting = true;
}

/* `registers` are the program's, and the thread is settled. */
static void send_on(struct supervisor *supervisor, struct translated_thread *thread,
		    struct user_regs_struct registers)
{
	bool has_more_signals = thread->held_signals->len;
	if (thread->leave_cause && !has_more_signals) {
		supervisor_leave(supervisor, thread, &registers);
	} else if (restart_is_due(&registers) && !has_more_signals) {
		restart_syscall(thread, registers);
	} else {
		translated_thread_enter(thread, registers);
		if (has_more_signals)
			translated_thread_defer(thread);
	}
}

/* Translated code cannot run with this flag set. */
static void leave_for_flag(struct supervisor *supervisor, struct translated_thread *thread,
			   uint64_t flag, enum leave_cause cause,
			   struct user_regs_struct *registers)
{
	thread->withheld_flags |= flag;
	registers->eflags &= ~flag;
	tracee_write_registers(thread->tracee, registers);
	supervisor_start_leaving(supervisor, thread, cause);
}

/* False if it is the runtime's doing, and has been dealt with. */
static bool take_signal(struct supervisor *supervisor, struct translated_thread *thread,
			const siginfo_t *signal, struct user_regs_struct *registers)
{
	if (is_fault(signal) && registers->rip == runtime_image()->copy) {
		registers->rip = runtime_image()->copy_end;
		tracee_write_registers(thread->tracee, registers);
		return false;
	}
	if (signal->si_signo == SIGTRAP && signal->si_code == TRAP_TRACE) {
		leave_for_flag(supervisor, thread, FLAG_TRAP, LEAVE_TRAP_FLAG, registers);
		return false;
	}
	if (signal->si_signo == SIGBUS && signal->si_code == BUS_ADRALN &&
	    registers->eflags & FLAG_ALIGNMENT_CHECK &&
	    position_find(thread->tracee, thread->log.state, registers, false).kind ==
		    POSITION_BETWEEN) {
		leave_for_flag(supervisor, thread, FLAG_ALIGNMENT_CHECK, LEAVE_ALIGNMENT_CHECK,
			       registers);
		return false;
	}
	if (signal->si_signo == STOP_SIGNAL && registers->rip == runtime_image()->stop_end) {
		position_restore_saved(thread->log.state, runtime_image()->trap, registers);
		return true;
	}
	/* A fault comes again after the signals before it. */
	if (!is_fault(signal) || !thread->is_deferring)
		g_array_append_val(thread->held_signals, *signal);
	return true;
}

void signal_stops_take(struct supervisor *supervisor, struct translated_thread *thread,
		       const struct tracer_stop *stop)
{
	struct tracee *tracee = thread->tracee;
	bool is_signal = stop->kind == TRACER_SIGNAL;
	if (!is_signal && thread->phase == PHASE_TRANSLATED &&
	    (!thread->leave_cause || thread->is_deferring))
		return;
	if (!is_signal && thread->phase == PHASE_TRANSLATED)
		restart_after_interrupt(tracee);
	struct user_regs_struct registers;
	if (!tracee_read_registers(tracee, &registers))
		return;
	if (thread->phase == PHASE_DELIVERING) {
		uint64_t overhead = tracee->stop_signal ? 0 : __rdtsc() - thread->signal_time;
		thread->log.overhead += overhead;
		thread->log.state->sites.past_overhead += overhead;
		send_on(supervisor, thread, registers);
		return;
	}
	tracee->signal_to_deliver = 0;
	if (is_signal && !take_signal(supervisor, thread, &stop->signal, &registers))
		return;

	bool has_faulted = is_signal && is_fault(&stop->signal);
	struct position position =
		position_find(tracee, thread->log.state, &registers, has_faulted);
	if (position.kind == POSITION_BETWEEN) {
		translated_thread_defer(thread);
		tracer_wake(supervisor->tracer, thread->leave_cause);
		return;
	}
	if (position.kind == POSITION_BEFORE_SYSCALL)
		thread_log_withdraw_entry(&thread->log);
	supervisor_catch_up(supervisor);
	if (position.kind == POSITION_RUNTIME_FAULTED) {
		g_array_set_size(thread->held_signals,
				 thread->held_signals->len - !thread->is_deferring);
		supervisor_start_leaving(supervisor, thread, LEAVE_UNREADABLE_CODE);
	} else if (position.kind == POSITION_ESCAPED) {
		thread->log.is_damaged = true;
		supervisor_start_leaving(supervisor, thread, LEAVE_ESCAPED);
	}
	translated_thread_settle(thread, &position);
	if (!thread->held_signals->len) {
		send_on(supervisor, thread, position.registers);
		return;
	}
	mend_addresses(&g_array_index(thread->held_signals, siginfo_t, 0), registers.rip,
		       position.registers.rip);
	deliver(supervisor, thread, &position.registers);
}

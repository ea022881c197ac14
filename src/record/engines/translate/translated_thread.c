#include "record/engines/translate/translated_thread.h"

#include "record/engines/translate/image.h"

#include <string.h>
#include <sys/ptrace.h>

enum { RESTART_ALWAYS = -513 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

bool translated_thread_take_slot(struct translated_thread *thread, struct trace_output *output,
				 struct shared_memory *memory, uint32_t slot, uint64_t address)
{
	struct runtime_thread *state = shared_memory_claim(memory, slot);
	if (!state)
		return false;
	state->self = GSIZE_TO_POINTER(address);
	state->way_out = runtime_image()->go;
	thread->phase = PHASE_TRANSLATED;
	thread->memory = shared_memory_ref(memory);
	thread->slot = slot;
	thread->address = address;
	thread->held_signals = g_array_new(false, false, sizeof(siginfo_t));
	thread->is_deferring = thread->is_restarting = false;
	thread->request = REQUEST_NONE;
	thread_log_init(&thread->log, output, state, thread->tracee);
	thread->log.from = &thread->from;
	from_calls_instruct(output->from, &thread->from, state);
	thread->log.is_muted = state->window.is_muted = output->from && !thread->from.followed;
	return true;
}

void translated_thread_drop_slot(struct translated_thread *thread)
{
	if (!translated_thread_has_slot(thread))
		return;
	struct runtime_thread *state = thread->log.state;
	from_calls_drop_slot(thread->log.output->from, &thread->from, state);
	thread_log_deinit(&thread->log);
	state->space = state->is_in_cache = 0;
	if (state->child_slot)
		shared_memory_free(thread->memory, state->child_slot - 1);
	shared_memory_free(thread->memory, thread->slot);
	g_clear_pointer(&thread->memory, shared_memory_unref);
	g_clear_pointer(&thread->held_signals, g_array_unref);
	thread->phase = PHASE_UNTRANSLATED;
}

void translated_thread_summon(struct translated_thread *thread)
{
	thread->phase = PHASE_SUMMONED;
	thread->tracee->is_interrupted = true;
	ptrace(PTRACE_INTERRUPT, thread->tracee->tid, NULL, NULL);
}

void translated_thread_enter(struct translated_thread *thread, struct user_regs_struct registers)
{
	thread->phase = PHASE_TRANSLATED;
	thread->is_restarting = false;
	thread->log.state->pc = registers.rip;
	registers.rip = runtime_image()->resume;
	registers.gs_base = thread->address;
	tracee_write_registers(thread->tracee, &registers);
}

void translated_thread_defer(struct translated_thread *thread)
{
	/* The kernel resets the action of a fault that is blocked. */
	const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) |
				SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);
	if (thread->is_deferring)
		return;
	thread->is_deferring = true;
	/* In this order, so that the runtime can undo it wherever the tracer dies. */
	struct runtime_thread *state = thread->log.state;
	state->signal_mask = tracee_signal_mask(thread->tracee);
	__atomic_store_n(&state->way_out, runtime_image()->trap, __ATOMIC_RELEASE);
	memset(state->room, 0, sizeof(state->room));
	tracee_set_signal_mask(thread->tracee, state->signal_mask | ~faults);
}

void translated_thread_settle(struct translated_thread *thread, const struct position *position)
{
	struct thread_log *log = &thread->log;
	if (log->is_in_syscall) {
		/* An entry that could not be withdrawn ends as one does that the kernel turns back.
		 */
		int64_t result = position->kind == POSITION_AFTER_SYSCALL
					 ? (int64_t)position->registers.rax
					 : RESTART_ALWAYS;
		thread_log_add_exit(log, result);
		log->state->call.has_result = true;
		log->state->call.result = result;
	}
	/* Or a handler that is interrupted before its first instruction would not be seen to start.
	 */
	if (position->kind == POSITION_AT_START)
		thread_log_start_trace(log, position->registers.rip);
	thread_log_stop_trace(log, position->registers.rip, position->pending,
			      position->kind == POSITION_AFTER_TRAP);
	log->state->is_in_cache = false;
	if (thread->is_deferring)
		tracee_set_signal_mask(thread->tracee, log->state->signal_mask);
	log->state->way_out = runtime_image()->go;
	thread->is_deferring = false;
}

void translated_thread_leave(struct translated_thread *thread, struct user_regs_struct registers)
{
	const uint32_t unlocked = 0;
	if (thread->log.state->holds_lock)
		tracee_memory_write(thread->tracee->tid,
				    RUNTIME_SETUP + offsetof(struct runtime_setup, lock), &unlocked,
				    sizeof(unlocked));
	registers.gs_base = 0;
	registers.eflags |= thread->withheld_flags;
	tracee_write_registers(thread->tracee, &registers);
	thread->withheld_flags = 0;
	thread->tracee->is_in_syscall = false;
	thread->left_inode = shared_memory_inode(thread->memory);
	translated_thread_drop_slot(thread);
}

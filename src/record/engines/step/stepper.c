#include "record/engines/step/stepper.h"

#include "base/proc_task.h"
#include "record/breakpoints/hw_breakpoints.h"
#include "record/breakpoints/step_hiding.h"
#include "record/engines/step/clock_watch.h"
#include "record/engines/step/fetch.h"
#include "record/engines/step/ignored_trap.h"
#include "record/engines/stop_log.h"
#include "record/ptrace/restart.h"

#include <errno.h>
#include <sys/ptrace.h>

enum {
	/* A rep instruction with more rounds left than this runs to a breakpoint behind it. */
	REPEATS_STEPPED = 3,
	SYSCALL_SIZE = 2,
};

/* What a recorded thread was last resumed to do. */
enum pending_action {
	/* It runs no instruction before its next stop. */
	PENDING_NONE,
	PENDING_STEP,
	PENDING_SYSCALL,
	PENDING_RUN_TO_BREAKPOINT,
	PENDING_ENTER_HANDLER,
};

/* A recorded tracee's `data`. */
struct stepped_thread {
	struct virtual_cpu *cpu;
	enum pending_action pending;
	struct fetched next;
	uint64_t stack_pointer; /* before that instruction */
	struct trap_mask mask;
	struct clock_watch clock;
};

struct stepper {
	struct tracer *tracer;
	struct stepper_hooks hooks;
	bool has_hooks, is_detaching;
	struct stop_log log;
	struct fetcher fetcher;
	struct virtual_cpus *cpus;
	GHashTable *pids_ignoring_trap;
	/* Owns each struct stepped_thread. */
	GHashTable *threads;
	uint64_t instructions;
};

struct stepper *stepper_create(const struct engine_request *request, struct tracer *tracer,
			       struct sink *sink, const struct stepper_hooks *hooks)
{
	struct stepper *stepper = g_new0(struct stepper, 1);
	stepper->tracer = tracer;
	stepper->has_hooks = hooks;
	if (hooks)
		stepper->hooks = *hooks;
	stepper->cpus = virtual_cpus_create(sink, NULL);
	stepper->fetcher = (struct fetcher){ sink, stepper->cpus, &stepper->hooks };
	stepper->pids_ignoring_trap = g_hash_table_new(NULL, NULL);
	stepper->threads = g_hash_table_new_full(NULL, NULL, g_free, NULL);
	stop_log_init(&stepper->log, request, sink);
	stepper->log.omits_paths = true;
	return stepper;
}

void stepper_destroy(struct stepper *stepper)
{
	if (!stepper)
		return;
	stop_log_deinit(&stepper->log);
	g_hash_table_unref(stepper->threads);
	g_hash_table_unref(stepper->pids_ignoring_trap);
	virtual_cpus_destroy(stepper->cpus);
	g_free(stepper);
}

bool stepper_is_recording(const struct tracee *tracee)
{
	return tracee->data;
}

void stepper_record(struct stepper *stepper, struct tracee *tracee)
{
	if (tracee->data)
		return;
	struct stepped_thread *thread = g_new0(struct stepped_thread, 1);
	thread->cpu = virtual_cpus_acquire(stepper->cpus, tracee->pid, tracee->tid);
	g_hash_table_add(stepper->threads, thread);
	ignored_traps_add_thread(stepper->pids_ignoring_trap, tracee);
	tracee->data = thread;
}

void stepper_release(struct stepper *stepper, struct tracee *tracee)
{
	struct stepped_thread *thread = g_steal_pointer(&tracee->data);
	if (!thread)
		return;
	if (!tracee->has_ended)
		trap_mask_restore(&thread->mask, tracee);
	virtual_cpus_release(stepper->cpus, thread->cpu);
	g_hash_table_remove(stepper->threads, thread);
}

uint64_t stepper_now(struct stepper *stepper)
{
	virtual_cpus_interrupt(stepper->cpus);
	return virtual_cpus_now(stepper->cpus);
}

static struct code_position position_of(const struct user_regs_struct *registers)
{
	return (struct code_position){ registers->rip,
				       tracee_is_32_bit(registers) ? ptem_32bit : ptem_64bit };
}

static bool is_syscall(const struct fetched *fetched)
{
	return fetched->instruction.kind == INSTRUCTION_SYSCALL ||
	       fetched->instruction.kind == INSTRUCTION_SYSCALL_I386;
}

/* The instruction has run, so the registers give its frames only if it cannot have left them. */
static void add_checkpoint(struct stepper *stepper, const struct tracee *tracee,
			   const struct user_regs_struct *registers)
{
	const struct stepped_thread *thread = tracee->data;
	enum instruction_kind kind = thread->next.instruction.kind;
	if (kind != INSTRUCTION_PLAIN && kind != INSTRUCTION_CONDITION)
		return;
	thread->cpu->wants_checkpoint = false;
	stop_log_add_frames(&stepper->log, tracee, registers, stepper_now(stepper), true);
}

static void retire(struct stepper *stepper, const struct tracee *tracee,
		   const struct user_regs_struct *registers)
{
	const struct stepped_thread *thread = tracee->data;
	if (thread->cpu->wants_checkpoint)
		add_checkpoint(stepper, tracee, registers);
	struct pt_stream *stream = thread->cpu->stream;
	if (!pt_stream_is_enabled(stream))
		pt_stream_enable(stream, thread->next.position, virtual_cpus_now(stepper->cpus));
	pt_stream_retire(stream, thread->next.instruction, position_of(registers));
	stepper->instructions++;
	if (thread->next.stack_move)
		virtual_cpus_add_stack_move(stepper->cpus, thread->cpu, thread->next.stack_move,
					    thread->stack_pointer, registers->rsp);
}

/* After such a syscall, the mask in force may be a temporary one, which setting it would fix. */
static bool was_interrupted(const struct user_regs_struct *registers)
{
	return (int32_t)registers->orig_rax >= 0 && (int32_t)registers->rax == -EINTR;
}

/* Sends the thread on to its next instruction. */
static void advance(struct stepper *stepper, struct tracee *tracee,
		    const struct user_regs_struct *registers)
{
	struct code_position position = position_of(registers);
	if (restart_is_due(registers))
		position.address -= SYSCALL_SIZE;
	else if (stepper->hooks.before_step)
		stepper->hooks.before_step(stepper->hooks.context, tracee, registers);
	struct stepped_thread *thread = tracee->data;
	if (!thread)
		return;
	const struct fetched previous = thread->next;
	thread->next = fetch_instruction(&stepper->fetcher, tracee, position);
	thread->stack_pointer = registers->rsp;
	uint64_t way_out = clock_watch_follow(&thread->clock, tracee, &previous, &thread->next,
					      registers->rsp);
	if (is_syscall(&thread->next)) {
		trap_mask_restore(&thread->mask, tracee);
		thread->pending = PENDING_SYSCALL;
		return;
	}
	if (!was_interrupted(registers))
		trap_mask_lift(&thread->mask, tracee);
	/* The instruction will seem to have led there, which is written as a gap. */
	if (way_out && hw_breakpoints_set_for_stepper(tracee->tid, way_out)) {
		thread->pending = PENDING_RUN_TO_BREAKPOINT;
		return;
	}
	thread->pending = PENDING_STEP;
	tracee->motion = TRACEE_STEP;
}

/* Whether this is the stop that ends the thread's pending action, rather than a signal of the
 * program's. */
static bool ends_action(const struct stepped_thread *thread, const struct tracer_stop *stop)
{
	if (thread->pending == PENDING_ENTER_HANDLER)
		return stop->kind == TRACER_PAUSE;
	if (stop->kind != TRACER_SIGNAL || stop->signal.si_signo != SIGTRAP)
		return false;
	switch (thread->pending) {
	case PENDING_STEP:
		return stop->signal.si_code == TRAP_TRACE &&
		       thread->next.instruction.kind != INSTRUCTION_TRAP;
	case PENDING_RUN_TO_BREAKPOINT:
		return stop->signal.si_code == TRAP_HWBKPT;
	default:
		return false;
	}
}

/* Only a rep instruction stays in place without being a jump. */
static bool is_repeating(const struct stepped_thread *thread,
			 const struct user_regs_struct *registers)
{
	return thread->next.instruction.kind == INSTRUCTION_PLAIN &&
	       registers->rip == thread->next.position.address;
}

static void finish_action(struct stepper *stepper, struct tracee *tracee,
			  const struct user_regs_struct *registers)
{
	struct stepped_thread *thread = tracee->data;
	enum pending_action pending = thread->pending;
	thread->pending = PENDING_NONE;
	tracee->signal_to_deliver = 0;
	if (pending == PENDING_RUN_TO_BREAKPOINT)
		hw_breakpoints_set_for_stepper(tracee->tid, 0);
	if (pending == PENDING_ENTER_HANDLER) {
		if (stepper->hooks.enter_handler)
			stepper->hooks.enter_handler(stepper->hooks.context, tracee, registers);
	} else if (!is_repeating(thread, registers)) {
		retire(stepper, tracee, registers);
		if (thread->next.pushes_flags)
			trap_flag_clear_pushed(tracee, registers->rsp);
	} else if (!stepper->is_detaching && registers->rcx > REPEATS_STEPPED &&
		   hw_breakpoints_set_for_stepper(tracee->tid,
						  registers->rip + thread->next.instruction.size)) {
		thread->pending = PENDING_RUN_TO_BREAKPOINT;
	}
}

static bool is_running_code(const struct stepped_thread *thread)
{
	return thread->pending == PENDING_STEP || thread->pending == PENDING_RUN_TO_BREAKPOINT;
}

/* A pause is reported ahead of a trap that is already due, which must not be left behind. */
static bool is_trap_due(const struct stepped_thread *thread, const struct tracer_stop *stop)
{
	return stop->kind == TRACER_PAUSE && is_running_code(thread) &&
	       proc_status_has_signal(stop->tracee->tid, "SigPnd", SIGTRAP) &&
	       !proc_status_has_signal(stop->tracee->tid, "SigBlk", SIGTRAP);
}

/* Any other stop ends a pending action too, and takes the thread into the kernel. */
static void take_interruption(struct stepper *stepper, const struct tracer_stop *stop,
			      const struct user_regs_struct *registers)
{
	struct stepped_thread *thread = stop->tracee->data;
	bool has_moved = registers->rip != thread->next.position.address;
	if (thread->pending == PENDING_RUN_TO_BREAKPOINT)
		hw_breakpoints_set_for_stepper(stop->tracee->tid, 0);

	bool has_run = thread->pending == PENDING_SYSCALL
			       ? stop->kind == TRACER_SYSCALL_ENTRY
			       : is_running_code(thread) && has_moved && stop->kind != TRACER_END;
	if (has_run)
		retire(stepper, stop->tracee, registers);
	pt_stream_interrupt(thread->cpu->stream);
	thread->pending = PENDING_NONE;
}

static void write_records(struct stepper *stepper, const struct tracer_stop *original)
{
	const struct stepped_thread *thread = original->tracee->data;
	struct tracer_stop stop = *original;
	/* A syscall's exit may bring new code. */
	stop.time = stop.kind == TRACER_SYSCALL_EXIT ? stepper_now(stepper)
						     : virtual_cpus_now(stepper->cpus);
	if (thread) {
		stop.cpu = thread->cpu->number;
		stop_log_add(&stepper->log, &stop);
	} else {
		stop_log_add_sideband(&stepper->log, &stop);
	}
}

/* Returns whether a signal is kept from the program, for now or for good. */
static bool withhold_signal(struct stepper *stepper, const struct tracer_stop *stop)
{
	if (stepper->hooks.at_stop && stepper->hooks.at_stop(stepper->hooks.context, stop))
		return true;
	struct stepped_thread *thread = stop->tracee->data;
	if (!thread || !thread->mask.is_lifted || stop->signal.si_signo != SIGTRAP ||
	    stop->signal.si_code > 0)
		return false;
	thread->mask.holds_signal = true;
	return true;
}

static void take_event(struct stepper *stepper, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (stop->kind == TRACER_SIGNAL) {
		if (withhold_signal(stepper, stop))
			tracee->signal_to_deliver = 0;
		else
			write_records(stepper, stop);
		return;
	}
	write_records(stepper, stop);
	if (stepper->hooks.at_stop)
		stepper->hooks.at_stop(stepper->hooks.context, stop);
	if (stop->kind == TRACER_END)
		stepper_release(stepper, tracee);
}

/* The virtual CPU of a thread whose exec has changed its id passes to the new id. */
static void follow_exec(struct stepper *stepper, struct tracee *tracee)
{
	const struct stepped_thread *thread = tracee->data;
	if (thread->cpu->tid == tracee->tid)
		return;
	stepper_release(stepper, tracee);
	stepper_record(stepper, tracee);
}

static void send_on(struct stepper *stepper, struct tracee *tracee,
		    const struct user_regs_struct *registers)
{
	struct stepped_thread *thread = tracee->data;
	if (stepper->is_detaching) {
		stepper_release(stepper, tracee);
	} else if (thread->pending != PENDING_NONE || tracee->is_in_syscall ||
		   tracee->stop_signal || tracee->origin == TRACEE_HELD) {
		return;
	} else if (tracee->signal_to_deliver &&
		   proc_status_has_signal(tracee->tid, "SigCgt", tracee->signal_to_deliver)) {
		trap_mask_restore(&thread->mask, tracee);
		/* It pauses once the frame is built. A step could save the trap flag in there. */
		thread->pending = PENDING_ENTER_HANDLER;
		ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	} else {
		advance(stepper, tracee, registers);
	}
}

void stepper_take_stop(struct stepper *stepper, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (!stepper->has_hooks && stop->is_first && !stepper->is_detaching)
		stepper_record(stepper, tracee);
	const struct stepped_thread *thread = tracee->data;
	if (thread && is_trap_due(thread, stop)) {
		tracee->motion = stepper->is_detaching ? TRACEE_DRAIN : TRACEE_STEP;
		return;
	}

	/* If this fails the thread was killed, and its end is yet to be reported. */
	struct user_regs_struct registers = { 0 };
	if (thread && !tracee_read_registers(tracee, &registers) && stop->kind != TRACER_END)
		return;
	if (thread)
		trap_flag_clear(tracee, &registers);
	if (thread && ends_action(thread, stop)) {
		finish_action(stepper, tracee, &registers);
	} else {
		if (thread)
			take_interruption(stepper, stop, &registers);
		if (thread && stop->kind == TRACER_EXEC)
			follow_exec(stepper, tracee);
		take_event(stepper, stop);
		ignored_traps_take_stop(stepper->pids_ignoring_trap, stop);
		if (tracee->data && stepper->has_hooks &&
		    !tracee_read_registers(tracee, &registers))
			return;
	}
	if (tracee->data)
		send_on(stepper, tracee, &registers);
}

void stepper_survey(struct stepper *stepper, const struct engine_request *request,
		    const struct target *target)
{
	stop_log_survey(&stepper->log, request, target);
}

void stepper_end_round(struct stepper *stepper)
{
	virtual_cpus_flush(stepper->cpus);
}

unsigned stepper_detach(struct stepper *stepper, tracer_handler *handler, void *context)
{
	stepper->is_detaching = true;
	unsigned left = tracer_detach_with(stepper->tracer, handler, context);
	virtual_cpus_flush(stepper->cpus);
	return left;
}

uint64_t stepper_instruction_count(const struct stepper *stepper)
{
	return stepper->instructions;
}

#include "record/engines/step/from.h"

#include "record/breakpoints/breakpoint_set.h"
#include "record/breakpoints/trap_signals.h"
#include "record/breakpoints/traps.h"
#include "record/engines/step/call_window.h"
#include "record/ptrace/memory.h"
#include "record/sink/call_path.h"
#include "record/sink/code/code_map.h"
#include "record/sink/sample_events.h"
#include "record/sink/unwinder.h"

enum {
	/* In eflags, where a hardware breakpoint has stopped a thread before its instruction. */
	RESUME_FLAG = 1 << 16,
};

/* Shared by the thread that made a call and by those started during it. Counted by g_rc_box. */
struct call {
	bool is_over;
};

struct from_thread {
	struct breakpoint_thread base;
	/* Not NULL while it is recorded. */
	struct call *call;
	/* It made the call, or is a fork of the thread that did; others follow that thread. */
	bool has_window;
	struct call_window window;
	/* Of a child before its first stop: its parent's stack pointer. */
	uint64_t parent_stack;
	/* The recording still has it in the callers of a call that it has left. */
	bool has_stale_frames;
	/* The latest page that it ran in, that /proc showed no mapping for. */
	uint64_t unmapped_page;
};

struct from {
	const char *name;
	/* 0 for no limit. */
	uint64_t call_limit;
	uint64_t calls, late_calls, suspended_calls;
	struct code_lookup *code;
	unsigned recorded_threads;
	bool is_finishing, has_warned;
	struct sink *sink;
	struct lookup *lookup;
	struct breakpoint_set *breakpoints;
	struct stepper *stepper;
	struct tracee_memory *memory;
};

static void join_call(struct from *from, struct from_thread *thread, struct call *call)
{
	thread->call = call;
	thread->base.is_stepped = true;
	from->recorded_threads++;
}

static void leave_call(struct from *from, struct from_thread *thread)
{
	if (!thread->call)
		return;
	from->suspended_calls += thread->has_window && thread->window.suspended_at;
	/* Threads that `main` started are still recorded after it returns. */
	if (thread->has_window && !g_str_equal(from->name, "main"))
		thread->call->is_over = true;
	g_clear_pointer(&thread->call, g_rc_box_release);
	thread->has_window = thread->base.is_stepped = false;
	thread->has_stale_frames = true;
	from->recorded_threads--;
}

static void remove_thread(struct from *from, struct from_thread *thread)
{
	leave_call(from, thread);
	breakpoint_set_remove_thread(from->breakpoints, &thread->base);
}

static struct perfdata_writer_trailer trailer_of(struct from *from,
						 const struct from_thread *thread)
{
	return (struct perfdata_writer_trailer){ .pid = (uint32_t)thread->base.tracee->pid,
						 .tid = (uint32_t)thread->base.tracee->tid,
						 .time = stepper_now(from->stepper),
						 .id = SAMPLE_EVENTS_ENTER_ID };
}

/* Free threads make no syscall stops, so their mappings are read from /proc. */
static void refresh(struct from *from, struct from_thread *thread, bool describes)
{
	struct perfdata_writer_trailer trailer = trailer_of(from, thread);
	breakpoint_set_refresh(from->breakpoints, &thread->base, &trailer, describes);
}

static const struct call_path *write_stack(struct from *from, struct from_thread *thread,
					   const struct user_regs_struct *registers)
{
	struct perfdata_writer_trailer trailer = trailer_of(from, thread);
	sink_describe_thread(from->sink, &trailer);
	struct user_state user =
		tracee_memory_user_state(from->memory, thread->base.tracee, registers);
	struct extension_event event = { stepper_now(from->stepper), (int32_t)trailer.pid,
					 (int32_t)trailer.tid };
	return unwinder_add_frames(from->sink, BACKLOG_EVENT, event, &user);
}

static void open_window(struct from *from, struct from_thread *thread,
			const struct user_regs_struct *registers)
{
	if (++from->calls == from->call_limit)
		breakpoint_set_disarm(from->breakpoints);
	refresh(from, thread, true);
	call_window_init(&thread->window, thread->base.tracee->tid, registers,
			 write_stack(from, thread, registers));
	thread->has_window = true;
	join_call(from, thread, g_rc_box_new0(struct call));
	stepper_record(from->stepper, thread->base.tracee);
}

/* The thread is about to run the instruction at rip. */
static void arrive(struct from *from, struct from_thread *thread,
		   const struct user_regs_struct *registers)
{
	unsigned kinds = breakpoint_set_arrive(from->breakpoints, &thread->base, registers);
	if (kinds & SITE_LOADER)
		refresh(from, thread, true);
	if (kinds & SITE_ENTRY && !thread->call && !thread->base.resolver)
		open_window(from, thread, registers);
}

/* A free thread may have mapped the code that a recorded one is about to run. */
static void ensure_code_is_mapped(struct from *from, struct from_thread *thread, uint64_t address)
{
	const struct tracee *tracee = thread->base.tracee;
	uint64_t page = address >> 12;
	if (page == thread->unmapped_page ||
	    code_map_find(sink_code_map(from->sink, tracee->pid, tracee->tid), address))
		return;
	thread->unmapped_page = page;
	refresh(from, thread, true);
}

static void before_step(void *context, struct tracee *tracee,
			const struct user_regs_struct *registers)
{
	struct from *from = context;
	struct from_thread *thread = breakpoint_set_find(from->breakpoints, tracee);
	if (!thread || !thread->call)
		return;
	if (thread->has_window ? call_window_is_left(&thread->window, from->code, tracee, registers)
			       : thread->call->is_over) {
		leave_call(from, thread);
		stepper_release(from->stepper, tracee);
	} else {
		ensure_code_is_mapped(from, thread, registers->rip);
	}
	arrive(from, thread, registers);
	breakpoint_set_arm(from->breakpoints, &thread->base);
}

static void enter_handler(void *context, struct tracee *tracee,
			  const struct user_regs_struct *registers)
{
	struct from *from = context;
	struct from_thread *thread = breakpoint_set_find(from->breakpoints, tracee);
	if (thread && thread->has_window)
		call_window_enter_handler(&thread->window, tracee->tid, registers);
}

static void take_clone(struct from *from, const struct from_thread *parent, struct tracee *tracee)
{
	struct user_regs_struct registers = { 0 };
	tracee_read_registers(parent->base.tracee, &registers);
	struct from_thread *child =
		breakpoint_set_add_child(from->breakpoints, tracee, &parent->base);
	if (!parent->call)
		return;
	join_call(from, child, g_rc_box_acquire(parent->call));
	child->window = parent->window;
	child->parent_stack = parent->has_window ? registers.rsp : 0;
}

/* A child that goes on with its parent's stack is in the call too, and returns from it. */
static void start_child(struct from *from, struct from_thread *child)
{
	struct user_regs_struct registers;
	if (tracee_read_registers(child->base.tracee, &registers) &&
	    registers.rsp == child->parent_stack) {
		g_rc_box_release(child->call);
		child->call = g_rc_box_new0(struct call);
		child->has_window = true;
	}
	stepper_record(from->stepper, child->base.tracee);
}

static bool take_signal(struct from *from, struct from_thread *thread, const siginfo_t *signal)
{
	struct user_regs_struct registers;
	if (!tracee_read_registers(thread->base.tracee, &registers))
		return false;
	bool is_trap = trap_signal_rewind(&thread->base, signal, &registers);
	if (thread->call)
		return is_trap || (signal->si_signo == SIGSTOP && hw_breakpoints_sent(signal));
	bool is_step = thread->base.has_own_step && trap_signal_is_step(signal);
	bool is_breakpoint = hw_breakpoints_sent(signal);
	if (is_step || is_trap)
		thread->base.has_own_step = false;
	/* Another signal may come ahead of a breakpoint's, so each one counts as an arrival. */
	arrive(from, thread, &registers);
	if (is_breakpoint && !thread->call && !thread->base.resolver &&
	    !(registers.eflags & RESUME_FLAG))
		from->late_calls++;
	return is_trap || is_step || is_breakpoint;
}

static struct from_thread *adopt(struct from *from, struct tracee *tracee)
{
	const struct breakpoint_thread *sibling =
		breakpoint_set_find_process(from->breakpoints, tracee->pid);
	struct from_thread *thread = breakpoint_set_add(from->breakpoints, tracee, sibling);
	if (!sibling)
		refresh(from, thread, true);
	return thread;
}

static bool at_stop(void *context, const struct tracer_stop *stop)
{
	struct from *from = context;
	struct tracee *tracee = stop->tracee;
	struct from_thread *thread = breakpoint_set_find(from->breakpoints, tracee);
	/* An exec ends the call, though the stepper keeps the thread until the syscall's exit. */
	if (thread && (stop->kind == TRACER_EXEC || stop->kind == TRACER_END))
		remove_thread(from, thread);
	if (stop->kind == TRACER_EXEC) {
		refresh(from, breakpoint_set_add(from->breakpoints, tracee, NULL), false);
	} else if (stop->kind != TRACER_END && tracee->origin != TRACEE_HELD) {
		thread = thread ? thread : adopt(from, tracee);
		if (stop->is_first && thread->call)
			start_child(from, thread);
		if (stop->kind == TRACER_SYSCALL_EXIT && !thread->call)
			stepper_release(from->stepper, tracee);
		if (stop->kind == TRACER_CLONE)
			take_clone(from, thread, (struct tracee *)stop->child);
		if (stop->kind == TRACER_SIGNAL)
			return take_signal(from, thread, &stop->signal);
	}
	return false;
}

static void unpatch(void *context, pid_t pid, uint64_t address, uint8_t *bytes, size_t size)
{
	struct from *from = context;
	const struct breakpoint_thread *thread =
		breakpoint_set_find_process(from->breakpoints, pid);
	if (thread && breakpoint_set_traps(thread))
		traps_unpatch(breakpoint_set_traps(thread), address, bytes, size);
}

struct from *from_create(const struct engine_request *request, const struct target *target,
			 struct tracer *tracer, struct crash_detach *crash_detach,
			 struct sink *sink)
{
	struct from *from = g_new0(struct from, 1);
	from->name = request->from;
	from->call_limit = request->from_count;
	from->sink = sink;
	from->code = code_lookup_create(sink);
	from->lookup = lookup_create(request->from);
	from->breakpoints = breakpoint_set_create(&(struct breakpoint_set_setup){
		.sink = sink,
		.files = site_files_create(&from->lookup, 1, sink),
		.option = "--from",
		/* An int3 would kill the threads that are not traced. */
		.no_planting = target->tids && target->tids->len
				       ? "int3 is not safe with -t; use -p, or a narrower name"
				       : NULL,
		.capacity = BREAKPOINTS_BESIDE_STEPPER,
		.thread_size = sizeof(struct from_thread),
	});
	crash_detach_set_breakpoints(crash_detach, from->breakpoints);
	from->memory = tracee_memory_create();
	struct stepper_hooks hooks = { at_stop, before_step, enter_handler, unpatch, from };
	from->stepper = stepper_create(request, tracer, sink, &hooks);
	return from;
}

void from_destroy(struct from *from)
{
	if (!from)
		return;
	for (struct from_thread *thread; (thread = breakpoint_set_any_thread(from->breakpoints));)
		remove_thread(from, thread);
	stepper_destroy(from->stepper);
	tracee_memory_destroy(from->memory);
	breakpoint_set_destroy(from->breakpoints);
	lookup_destroy(from->lookup);
	code_lookup_destroy(from->code);
	g_free(from);
}

struct stepper *from_stepper(const struct from *from)
{
	return from->stepper;
}

/* A recorded thread that has run an int3 runs the real instruction, unknown to the stepper. */
static bool redo_step(struct from_thread *thread, const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (stop->kind != TRACER_SIGNAL || !trap_signal_is_int3(&stop->signal) || !thread->call ||
	    !tracee_read_registers(stop->tracee, &registers) ||
	    !trap_signal_rewind(&thread->base, &stop->signal, &registers))
		return false;
	breakpoint_set_step_over(&thread->base, registers.rip);
	stop->tracee->motion = TRACEE_STAY;
	return true;
}

/* Chooses how a thread that is not recorded goes on. */
static void choose_motion(struct from_thread *thread, const struct tracer_stop *stop)
{
	struct tracee *tracee = thread->base.tracee;
	const struct traps *traps = breakpoint_set_traps(&thread->base);
	struct user_regs_struct registers;
	if (traps && stop->kind == TRACER_SIGNAL && trap_signal_is_int3(&stop->signal) &&
	    !tracee->signal_to_deliver && tracee_read_registers(tracee, &registers) &&
	    traps_is_planted(traps, registers.rip)) {
		thread->base.has_own_step = true;
		breakpoint_set_step_over(&thread->base, registers.rip);
		tracee->motion = TRACEE_STAY;
	} else if (thread->base.resolver) {
		thread->base.has_own_step = true;
		tracee->motion = TRACEE_STEP;
	} else if (!traps && !tracee->is_in_syscall) {
		/* With int3, knowing who is in a syscall saves interrupting them at each step over.
		 */
		tracee->motion = TRACEE_RUN_UNWATCHED;
	}
}

/* A child inherits its parent's frames, which must not be those of some earlier call. */
static void close_stale_frames(struct from *from, struct from_thread *thread)
{
	const struct tracee *tracee = thread->base.tracee;
	if (thread->call || !thread->has_stale_frames)
		return;
	thread->has_stale_frames = false;
	sink_add_event(
		from->sink, EXTENSION_EVENT_STACK,
		&(struct extension_event){ stepper_now(from->stepper), tracee->pid, tracee->tid });
}

void from_take_stop(struct from *from, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct from_thread *thread = breakpoint_set_find(from->breakpoints, tracee);
	if (thread)
		breakpoint_set_take_stop(&thread->base, stop);
	if (thread && redo_step(thread, stop))
		return;
	if (thread && stop->kind == TRACER_CLONE && stop->child->pid != tracee->pid)
		close_stale_frames(from, thread);
	stepper_take_stop(from->stepper, stop);
	thread = breakpoint_set_find(from->breakpoints, tracee);
	if (!thread)
		return;
	if (thread->call && !from->is_finishing)
		return;
	breakpoint_set_arm(from->breakpoints, &thread->base);
	if (from->is_finishing && trap_signal_is_pending(tracee->tid, thread->base.has_own_step))
		tracee->motion = TRACEE_DRAIN;
	else if (from->is_finishing && tracee->motion == TRACEE_RUN)
		remove_thread(from, thread);
	else if (tracee->motion == TRACEE_RUN)
		choose_motion(thread, stop);
}

void from_warn_of_miss(struct from *from)
{
	if (from->has_warned || !breakpoint_set_any_thread(from->breakpoints) ||
	    lookup_has_matched(from->lookup))
		return;
	from->has_warned = true;
	g_autofree char *miss = lookup_explain_miss(from->lookup);
	messages_say(from->sink->messages,
		     "--from waits for a library or a program to be loaded, as %s", miss);
}

bool from_is_done(const struct from *from)
{
	return from->call_limit && from->calls == from->call_limit && !from->recorded_threads;
}

void from_finish(struct from *from)
{
	from->is_finishing = true;
	breakpoint_set_disarm(from->breakpoints);
}

bool from_judge(const struct from *from, GError **error)
{
	if (from->late_calls)
		messages_note(from->sink->messages,
			      "%" G_GUINT64_FORMAT " breakpoints reported too late, so calls of %s "
			      "may be missing",
			      from->late_calls, from->name);
	if (from->suspended_calls)
		messages_note(from->sink->messages,
			      "%" G_GUINT64_FORMAT
			      " of the calls of %s switched stacks and did not "
			      "resume on their thread; to see what other threads ran of them, use "
			      "--engine=translate",
			      from->suspended_calls, from->name);
	if (from->calls)
		return true;
	g_autofree char *cause = NULL;
	if (breakpoint_set_has_failed(from->breakpoints))
		cause = g_strdup_printf("no call of %s was seen", from->name);
	else if (lookup_has_matched(from->lookup))
		cause = g_strdup_printf("%s was found, but never entered", from->name);
	else
		cause = lookup_explain_miss(from->lookup);
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY, "--from: %s", cause);
	return false;
}

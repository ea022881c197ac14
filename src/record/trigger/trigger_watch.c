#include "record/trigger/trigger_watch.h"

#include "base/clock.h"
#include "record/breakpoints/breakpoint_set.h"
#include "record/breakpoints/trap_signals.h"
#include "record/ptrace/memory.h"
#include "record/sink/unwinder.h"
#include "record/trigger/timed_calls.h"

/* The loader reports once before it maps libraries, and once after. */
enum { LOADER_CALLS_AT_START = 2 };

struct watched_thread {
	struct breakpoint_thread base;
	/* Where the stepper last had it; 0 while it runs free. */
	uint64_t address;
	struct timed_calls calls;
};

struct trigger_watch {
	struct trigger_watch_setup setup;
	struct breakpoint_set *breakpoints;
	struct tracee_memory *memory;
	unsigned loader_calls;
	bool has_found_process, is_disarmed;
};

static bool times_calls(const struct trigger_watch_setup *setup)
{
	for (unsigned i = 0; i < setup->durations->len; i++)
		if (g_array_index(setup->durations, uint64_t, i))
			return true;
	return false;
}

struct trigger_watch *trigger_watch_create(const struct trigger_watch_setup *setup)
{
	struct trigger_watch *watch = g_new0(struct trigger_watch, 1);
	watch->setup = *setup;
	watch->memory = tracee_memory_create();
	watch->breakpoints = breakpoint_set_create(&(struct breakpoint_set_setup){
		.sink = setup->sink,
		.files =
			site_files_create((void *)setup->lookups->pdata, setup->lookups->len, NULL),
		.option = "--trigger",
		.no_planting =
			times_calls(setup)
				? "two addresses is the most when calls are timed; use fewer or "
				  "narrower names, or --engine=translate"
				: "three addresses is the most; use fewer or narrower names, or "
				  "--engine=translate",
		.capacity = setup->compares ? 0 : BREAKPOINTS_MAX - times_calls(setup),
		.thread_size = sizeof(struct watched_thread),
	});
	return watch;
}

void trigger_watch_destroy(struct trigger_watch *watch)
{
	if (!watch)
		return;
	tracee_memory_destroy(watch->memory);
	breakpoint_set_destroy(watch->breakpoints);
	g_free(watch);
}

static void refresh(struct trigger_watch *watch, struct watched_thread *thread)
{
	const struct tracee *tracee = thread->base.tracee;
	struct perfdata_writer_trailer trailer = { .pid = (uint32_t)tracee->pid,
						   .tid = (uint32_t)tracee->tid };
	if (!watch->is_disarmed)
		breakpoint_set_refresh(watch->breakpoints, &thread->base, &trailer, false);
}

/* Tracks clones, execs and exits. Returns the stop's thread, or NULL if none is watched. */
static struct watched_thread *follow(struct trigger_watch *watch, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct watched_thread *thread = breakpoint_set_find(watch->breakpoints, tracee);
	if (thread && (stop->kind == TRACER_EXEC || stop->kind == TRACER_END))
		breakpoint_set_remove_thread(watch->breakpoints, &thread->base);
	if (stop->kind == TRACER_EXEC) {
		thread = breakpoint_set_add(watch->breakpoints, tracee, NULL);
		refresh(watch, thread);
		return thread;
	}
	if (tracee->has_ended || tracee->origin == TRACEE_HELD)
		return NULL;
	if (!thread) {
		const struct breakpoint_thread *sibling =
			breakpoint_set_find_process(watch->breakpoints, tracee->pid);
		thread = breakpoint_set_add(watch->breakpoints, tracee, sibling);
		if (!sibling)
			refresh(watch, thread);
		watch->has_found_process = true;
	}
	if (stop->kind == TRACER_CLONE)
		breakpoint_set_add_child(watch->breakpoints, (struct tracee *)stop->child,
					 &thread->base);
	return thread;
}

static void fire(struct trigger_watch *watch, const struct tracee *tracee,
		 const struct user_regs_struct *registers, const char *cause)
{
	const struct trigger_watch_setup *setup = &watch->setup;
	snapshots_freeze_trace(setup->sink->store.snapshots);
	struct extension_event at = { .time = setup->catch_up(setup->context),
				      .pid = tracee->pid,
				      .tid = tracee->tid,
				      .cpu = -1 };

	if (setup->unwinds) {
		struct user_state user = tracee_memory_user_state(watch->memory, tracee, registers);
		unwinder_add_frames(setup->sink, BACKLOG_EVENT, at, &user);
	}
	at.time++;
	snapshots_trigger(setup->sink->store.snapshots, cause, &at);
}

/* Of the triggers that found this entry, one without a time fires, and the shortest time counts. */
static void enter(struct trigger_watch *watch, struct watched_thread *thread,
		  const struct user_regs_struct *registers, unsigned kinds)
{
	const struct trigger_watch_setup *setup = &watch->setup;
	const char *at_once = NULL, *when_slow = NULL;
	uint64_t shortest = UINT64_MAX;
	for (unsigned i = 0; i < setup->lookups->len; i++) {
		uint64_t duration = g_array_index(setup->durations, uint64_t, i);
		if (!(kinds & SITE_FIRST_LOOKUP << i))
			continue;
		if (!duration && !at_once)
			at_once = setup->causes->pdata[i];
		if (duration && duration < shortest) {
			shortest = duration;
			when_slow = setup->causes->pdata[i];
		}
	}
	if (at_once)
		fire(watch, thread->base.tracee, registers, at_once);
	if (when_slow)
		timed_calls_enter(&thread->calls, thread->base.tracee->tid, registers,
				  clock_now() + shortest, when_slow);
}

/* The thread is about to run the instruction at rip. */
static void arrive(struct trigger_watch *watch, struct watched_thread *thread,
		   const struct user_regs_struct *registers)
{
	const struct tracee *tracee = thread->base.tracee;
	const char *slow = timed_calls_return(&thread->calls, tracee->tid, registers, clock_now());
	if (slow)
		fire(watch, tracee, registers, slow);
	unsigned kinds = breakpoint_set_arrive(watch->breakpoints, &thread->base, registers);
	if (kinds & SITE_LOADER) {
		watch->loader_calls++;
		refresh(watch, thread);
	}
	if (kinds & SITE_ENTRY)
		enter(watch, thread, registers, kinds);
	uint64_t returns[2];
	timed_calls_list_returns(&thread->calls, returns);
	breakpoint_set_give_addresses(&thread->base, returns);
}

static bool take_signal(struct trigger_watch *watch, struct watched_thread *thread,
			const siginfo_t *signal)
{
	bool is_step = thread->base.has_own_step && trap_signal_is_step(signal);
	if (!is_step && !hw_breakpoints_sent(signal))
		return false;
	thread->base.has_own_step &= !is_step;
	thread->base.tracee->signal_to_deliver = 0;
	struct user_regs_struct registers;
	if (tracee_read_registers(thread->base.tracee, &registers))
		arrive(watch, thread, &registers);
	return true;
}

bool trigger_watch_take_stop(struct trigger_watch *watch, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (watch->is_disarmed && !breakpoint_set_find(watch->breakpoints, tracee))
		return false;
	struct watched_thread *thread = follow(watch, stop);
	if (!thread)
		return false;
	breakpoint_set_take_stop(&thread->base, stop);
	bool is_ours = stop->kind == TRACER_SIGNAL && take_signal(watch, thread, &stop->signal);
	breakpoint_set_arm(watch->breakpoints, &thread->base);
	if (!watch->is_disarmed) {
		if (thread->base.resolver) {
			thread->base.has_own_step = true;
			tracee->motion = TRACEE_STEP;
		}
	} else if (trap_signal_is_pending(tracee->tid, thread->base.has_own_step)) {
		tracee->motion = TRACEE_DRAIN;
	} else {
		/* The tracer may be about to forget it. */
		breakpoint_set_remove_thread(watch->breakpoints, &thread->base);
	}
	return is_ours;
}

void trigger_watch_take_step(struct trigger_watch *watch, const struct tracer_stop *stop,
			     bool is_stepped)
{
	struct watched_thread *thread = watch->is_disarmed ? NULL : follow(watch, stop);
	struct user_regs_struct registers;
	if (!thread)
		return;
	if (!is_stepped) {
		thread->address = thread->base.resolver = 0;
		return;
	}
	if (stop->tracee->is_in_syscall || !tracee_read_registers(stop->tracee, &registers) ||
	    registers.rip == thread->address)
		return;
	if (!thread->address)
		refresh(watch, thread);
	thread->address = registers.rip;
	arrive(watch, thread, &registers);
}

void trigger_watch_disarm(struct trigger_watch *watch)
{
	if (!watch || watch->is_disarmed)
		return;
	watch->is_disarmed = true;
	breakpoint_set_disarm(watch->breakpoints);
}

bool trigger_watch_has_seen_libraries(const struct trigger_watch *watch)
{
	return watch->has_found_process || watch->loader_calls >= LOADER_CALLS_AT_START;
}

bool trigger_watch_has_failed(const struct trigger_watch *watch)
{
	return breakpoint_set_has_failed(watch->breakpoints);
}

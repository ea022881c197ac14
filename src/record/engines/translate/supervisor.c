#include "record/engines/translate/supervisor.h"

#include "base/printable.h"
#include "base/proc_task.h"
#include "record/engines/translate/attachment.h"
#include "record/engines/translate/leave_causes.h"
#include "record/engines/translate/mappings.h"
#include "record/engines/translate/signal_stops.h"
#include "record/engines/translate/stretches.h"
#include "record/engines/translate/unloading.h"
#include "record/engines/translate/valued_calls.h"
#include "record/ptrace/socket_tables.h"

#include <sys/ptrace.h>
#include <x86intrin.h>

static void destroy_thread(void *pointer)
{
	struct translated_thread *thread = pointer;
	translated_thread_drop_slot(thread);
	attachment_drop(thread);
	injection_deinit(&thread->injection);
	from_thread_deinit(&thread->from);
	g_free(thread);
}

void supervisor_init(struct supervisor *supervisor, const struct engine_request *request,
		     struct tracer *tracer, struct sink *sink, const struct trace_clock *clock)
{
	supervisor->tracer = tracer;
	supervisor->output.cpus = virtual_cpus_create(sink, clock);
	virtual_cpus_advance(supervisor->output.cpus, __rdtsc());
	stop_log_init(&supervisor->output.stops, request, sink);
	supervisor->output.sites = watched_sites_create(sink);
	supervisor->output.from = from_calls_create(request, supervisor->output.sites, sink);
	supervisor->output.values = valued_calls_create(request, supervisor->output.sites, sink);
	supervisor->setup = injection_prepare_setup(request);
	supervisor->setup->checkpoint_period = stretches_checkpoint_period(sink);
	supervisor->triggers = site_triggers_create(request->triggers, supervisor->output.sites,
						    sink, clock, supervisor->setup);
	supervisor->threads = g_ptr_array_new_with_free_func(destroy_thread);
	supervisor->logs = g_ptr_array_new();
	supervisor->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void supervisor_deinit(struct supervisor *supervisor)
{
	g_ptr_array_unref(supervisor->threads);
	g_ptr_array_unref(supervisor->logs);
	g_hash_table_unref(supervisor->told);
	g_free(supervisor->setup);
	watched_sites_destroy(supervisor->output.sites);
	site_triggers_destroy(supervisor->triggers);
	from_calls_destroy(supervisor->output.from);
	valued_calls_destroy(supervisor->output.values);
	stop_log_deinit(&supervisor->output.stops);
	virtual_cpus_destroy(supervisor->output.cpus);
}

static void order_to_leave(struct translated_thread *thread, uint32_t cause)
{
	if (thread->leave_cause || thread->phase == PHASE_UNTRANSLATED)
		return;
	thread->leave_cause = cause;
	if (translated_thread_has_slot(thread))
		ptrace(PTRACE_INTERRUPT, thread->tracee->tid, NULL, NULL);
}

void supervisor_start_leaving(struct supervisor *supervisor, const struct translated_thread *thread,
			      uint32_t cause)
{
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *other = supervisor->threads->pdata[i];
		if (other->tracee->pid == thread->tracee->pid)
			order_to_leave(other, cause);
	}
}

bool supervisor_end(struct supervisor *supervisor)
{
	bool any_is_left = false;
	supervisor->is_ending = true;
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *thread = supervisor->threads->pdata[i];
		order_to_leave(thread, LEAVE_DETACH);
		/* One that has yet to pause may never, and has nothing to undo. */
		any_is_left |= thread->phase != PHASE_UNTRANSLATED &&
			       (!thread->attachment || thread->is_loader);
	}
	return any_is_left;
}

bool supervisor_is_injecting(const struct supervisor *supervisor)
{
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		const struct translated_thread *thread = supervisor->threads->pdata[i];
		if (thread->phase == PHASE_INJECTING)
			return true;
	}
	return false;
}

void supervisor_forget_threads(struct supervisor *supervisor)
{
	g_ptr_array_set_size(supervisor->threads, 0);
}

void supervisor_add_gap(struct supervisor *supervisor, const struct translated_thread *thread)
{
	if (thread->leave_cause == LEAVE_DETACH)
		return;
	from_calls_note_gap(supervisor->output.from);
	const struct tracee *tracee = thread->tracee;
	struct sink *sink = supervisor->output.stops.sink;
	g_autofree char *cause = g_strconcat(leave_cause_text(thread->leave_cause),
					     thread->leave_error ? ": " : NULL,
					     g_strerror(thread->leave_error), NULL);
	sink_add_text_event(sink, EXTENSION_EVENT_UNTRANSLATED,
			    (struct extension_event){ virtual_cpus_now(supervisor->output.cpus),
						      tracee->pid, tracee->tid, -1 },
			    cause);
	g_autofree char *name = proc_read_name(tracee->pid);
	g_autofree char *printable = printable_copy(name ?: "a program");
	char *note = g_strdup_printf("%s runs untranslated, so only its syscalls are traced: %s",
				     printable, cause);
	if (g_hash_table_add(supervisor->told, note))
		messages_say(sink->messages, "%s", note);
}

void supervisor_leave(struct supervisor *supervisor, struct translated_thread *thread,
		      const struct user_regs_struct *registers)
{
	bool unloads = unloading_is_due(supervisor, thread);
	translated_thread_leave(thread, *registers);
	supervisor_add_gap(supervisor, thread);
	if (unloads)
		unloading_start(thread, thread->left_inode);
	/* A thread may be waiting for this one. */
	tracer_wake(supervisor->tracer, true);
}

/* It is about to do what must not happen while any thread of its process runs translated. */
static bool may_leave(const struct supervisor *supervisor, const struct translated_thread *thread)
{
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		const struct translated_thread *other = supervisor->threads->pdata[i];
		if (other->tracee->pid == thread->tracee->pid &&
		    translated_thread_has_slot(other) &&
		    other->log.state->request != REQUEST_LEAVE && !other->log.state->leave_cause)
			return false;
	}
	return thread->is_deferring;
}

static void answer(struct supervisor *supervisor, struct translated_thread *thread)
{
	struct runtime_thread *state = thread->log.state;
	if (thread->request == REQUEST_REGION) {
		struct perfdata_writer_trailer trailer = thread_log_trailer(&thread->log);
		state->region = mappings_find_region(supervisor->output.stops.sink, &trailer,
						     state->region.start);
		watched_sites_refresh(supervisor->output.sites, &trailer, state->region);
	} else if (thread->request == REQUEST_CHOICE) {
		struct perfdata_writer_trailer trailer = thread_log_trailer(&thread->log);
		watched_sites_resolve(supervisor->output.sites, &trailer, state->region.start,
				      state->region.end);
	} else if (thread->request == REQUEST_TRIGGER) {
		struct perfdata_writer_trailer trailer = thread_log_trailer(&thread->log);
		site_triggers_fire(supervisor->triggers, &trailer, state->sites.fired);
	} else if (thread->request == REQUEST_PLAN) {
		valued_calls_fill_plan(supervisor->output.values, &state->plan);
	} else if (thread->request == REQUEST_PEER) {
		state->peer_inode = socket_tables_find_peer(state->socket_inode);
	} else if (thread->request == REQUEST_CHECKPOINT) {
		stretches_add_checkpoint(&thread->log);
	} else if (thread->request == REQUEST_LEAVE) {
		uint32_t cause = state->leave_cause;
		supervisor_start_leaving(supervisor, thread,
					 cause && cause < LEAVE_32_BIT ? cause : LEAVE_DAMAGE);
		if (!may_leave(supervisor, thread))
			return;
	}
	shared_memory_answer(state);
}

void supervisor_serve(struct supervisor *supervisor)
{
	/* Requests first: all that their threads wrote before them must be read. */
	g_ptr_array_set_size(supervisor->logs, 0);
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *thread = supervisor->threads->pdata[i];
		if (!translated_thread_has_slot(thread))
			continue;
		thread->request = __atomic_load_n(&thread->log.state->request, __ATOMIC_ACQUIRE);
		g_ptr_array_add(supervisor->logs, &thread->log);
	}
	supervisor->read_time = thread_logs_read(
		(struct thread_log *const *)supervisor->logs->pdata, supervisor->logs->len);
	stretches_end_if_full(&supervisor->output,
			      (struct thread_log *const *)supervisor->logs->pdata,
			      supervisor->logs->len);
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *thread = supervisor->threads->pdata[i];
		if (!translated_thread_has_slot(thread))
			continue;
		if (thread->log.is_damaged && !thread->leave_cause)
			supervisor_start_leaving(supervisor, thread, LEAVE_DAMAGE);
		stretches_ask_for_checkpoint(&thread->log);
		from_calls_instruct(supervisor->output.from, &thread->from, thread->log.state);
		if (thread->request)
			answer(supervisor, thread);
	}
}

struct translated_thread *supervisor_add_thread(struct supervisor *supervisor,
						struct tracee *tracee)
{
	struct translated_thread *thread = g_new0(struct translated_thread, 1);
	thread->tracee = tracee;
	tracee->data = thread;
	g_ptr_array_add(supervisor->threads, thread);
	return thread;
}

/* The stop, with the time and the processor that its records get. */
static struct tracer_stop place(struct supervisor *supervisor, const struct tracer_stop *stop)
{
	const struct translated_thread *thread = stop->tracee->data;
	struct tracer_stop placed = *stop;
	placed.time = virtual_cpus_now(supervisor->output.cpus);
	if (thread && translated_thread_has_slot(thread))
		placed.cpu = thread->log.cpu->number;
	return placed;
}

static void log_stop(struct supervisor *supervisor, const struct tracer_stop *stop)
{
	const struct translated_thread *thread = stop->tracee->data;
	struct tracer_stop placed = place(supervisor, stop);
	/* Its recording has ended, and a call that it takes up again would count twice. */
	if (thread && thread->leave_cause == LEAVE_DETACH)
		stop_log_add_sideband(&supervisor->output.stops, &placed);
	else
		stop_log_add(&supervisor->output.stops, &placed);
}

static void take_exec(struct supervisor *supervisor, const struct tracer_stop *stop)
{
	struct translated_thread *thread =
		stop->tracee->data ?: supervisor_add_thread(supervisor, stop->tracee);
	if (translated_thread_has_slot(thread))
		stop->tracee->call = thread->log.call;
	translated_thread_drop_slot(thread);
	log_stop(supervisor, stop);
	attachment_drop(thread);
	injection_deinit(&thread->injection);
	thread->left_inode = thread->inode_to_unload = 0;
	watched_sites_forget(supervisor->output.sites, stop->tracee->pid);
	thread->leave_cause = supervisor->is_ending ? LEAVE_DETACH : LEAVE_NONE;
	thread->leave_error = 0;
	thread->phase = supervisor->is_ending ? PHASE_UNTRANSLATED : PHASE_INJECTING;
}

static void take_injection_stop(struct supervisor *supervisor, struct translated_thread *thread,
				const struct tracer_stop *stop)
{
	struct injection *injection = &thread->injection;
	if (stop->kind == TRACER_SIGNAL ||
	    (stop->kind == TRACER_SYSCALL_EXIT && !injection->step)) {
		supervisor->output.stops.omits_paths = true;
		log_stop(supervisor, stop);
		supervisor->output.stops.omits_paths = false;
	}
	if (stop->kind != TRACER_SYSCALL_EXIT ||
	    !injection_advance(injection, stop, supervisor->setup, supervisor->tracer))
		return;
	if (thread->attachment) {
		attachment_take_runtime(supervisor, thread);
		return;
	}
	if (thread->inode_to_unload) {
		/* Only from a pause does the kernel restart a call, or keep a stopped thread so. */
		thread->inode_to_unload = 0;
		translated_thread_summon(thread);
		return;
	}
	thread->phase = PHASE_UNTRANSLATED;
	if (!injection->failure && !thread->leave_cause &&
	    translated_thread_take_slot(thread, &supervisor->output, injection->memory, 0,
					injection->control_address + slot_offset(0))) {
		thread->log.state->space = ++supervisor->last_space;
		translated_thread_enter(thread, injection->registers);
	} else {
		thread->leave_cause = thread->leave_cause ?: injection->failure ?: LEAVE_NO_MEMORY;
		thread->leave_error = injection->error;
		supervisor_add_gap(supervisor, thread);
		if (!injection->failure)
			unloading_start(thread, shared_memory_inode(injection->memory));
	}
	g_clear_pointer(&injection->memory, shared_memory_unref);
}

static void take_summoned_stop(struct supervisor *supervisor, struct translated_thread *thread,
			       const struct tracer_stop *stop)
{
	if (thread->attachment && stop->kind == TRACER_PAUSE) {
		attachment_take_pause(supervisor, thread);
		return;
	}
	log_stop(supervisor, stop);
	if (stop->kind != TRACER_PAUSE)
		return;
	thread->phase = PHASE_UNTRANSLATED;
	if (thread->inode_to_unload)
		unloading_take_pause(supervisor, thread);
	tracer_wake(supervisor->tracer, supervisor->is_ending);
}

/* A forked child returns from the calls that its parent is in. */
static void inherit_calls(struct translated_thread *child, const struct translated_thread *parent)
{
	struct runtime_thread *own = child->log.state;
	const struct runtime_thread *state = parent->log.state;
	own->sites = state->sites;
	own->sites.call_count = MIN(own->sites.call_count, OPEN_CALLS_MAX);
	memcpy(own->open_calls, state->open_calls,
	       own->sites.call_count * sizeof(*own->open_calls));
	own->window = state->window;
	child->log.is_muted = parent->log.is_muted;
}

static void take_clone(struct supervisor *supervisor, struct translated_thread *parent,
		       const struct tracer_stop *stop)
{
	struct translated_thread *child =
		supervisor_add_thread(supervisor, (struct tracee *)stop->child);
	child->leave_cause = parent->leave_cause;
	child->leave_error = parent->leave_error;
	log_stop(supervisor, stop);
	if (parent->attachment) {
		attachment_add_child(supervisor, parent, child);
		return;
	}
	if (!translated_thread_has_slot(parent)) {
		supervisor_add_gap(supervisor, child);
		unloading_follow_fork(parent, child);
		return;
	}
	struct runtime_thread *state = parent->log.state;
	child->first_pc = state->resume_pc;
	child->tracee->call = parent->log.call;
	child->tracee->call.has_result = true;
	child->tracee->call.result = 0;
	bool is_fork = child->tracee->pid != parent->tracee->pid;
	if (is_fork)
		watched_sites_fork(supervisor->output.sites, parent->tracee->pid,
				   child->tracee->pid);
	from_calls_add_child(supervisor->output.from, &parent->from, &child->from, is_fork);
	if (translated_thread_take_slot(child, &supervisor->output, parent->memory,
					state->child_slot - 1, state->child_address)) {
		struct runtime_thread *own = child->log.state;
		own->space = state->is_forking ? ++supervisor->last_space : state->space;
		own->holds_lock = state->is_forking;
		own->rseq = state->is_forking ? state->rseq : 0;
		if (is_fork)
			inherit_calls(child, parent);
	} else {
		supervisor_start_leaving(supervisor, child, LEAVE_NO_MEMORY);
		child->leave_cause = LEAVE_NO_MEMORY;
		supervisor_add_gap(supervisor, child);
	}
	state->child_slot = 0;
	/* This stop has taken the place of the one that was asked for. */
	if (parent->leave_cause)
		ptrace(PTRACE_INTERRUPT, parent->tracee->tid, NULL, NULL);
}

/* It stands in the gate, with its parent's %gs. */
static void start_child(struct supervisor *supervisor, struct translated_thread *child,
			const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (!tracee_read_registers(child->tracee, &registers))
		return;
	registers.rip = registers.rcx = child->first_pc;
	registers.gs_base = child->first_pc = 0;
	log_stop(supervisor, stop);
	if (!translated_thread_has_slot(child))
		tracee_write_registers(child->tracee, &registers);
	else if (child->leave_cause)
		supervisor_leave(supervisor, child, &registers);
	else
		translated_thread_enter(child, registers);
}

static void take_end(struct supervisor *supervisor, struct translated_thread *thread,
		     const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (thread->phase == PHASE_TRANSLATED && pt_stream_is_enabled(thread->log.cpu->stream) &&
	    tracee_read_registers(thread->tracee, &registers)) {
		struct position position =
			position_find(thread->tracee, thread->log.state, &registers, false);
		if (position.kind == POSITION_AT_INSTRUCTION)
			thread_log_stop_trace(&thread->log, position.registers.rip,
					      position.pending, false);
	}
	log_stop(supervisor, stop);
	if (translated_thread_has_slot(thread))
		unloading_hand_over(supervisor, thread);
	if (thread->leave_cause)
		tracer_wake(supervisor->tracer, true);
	if (stop->tracee->tid == stop->tracee->pid)
		watched_sites_forget(supervisor->output.sites, stop->tracee->pid);
	stop->tracee->data = NULL;
	g_ptr_array_remove_fast(supervisor->threads, thread);
}

static void take_translated_stop(struct supervisor *supervisor, struct translated_thread *thread,
				 const struct tracer_stop *stop)
{
	if (stop->kind == TRACER_SYSCALL_ENTRY && thread->is_restarting) {
		thread->is_restarting = false;
		thread->log.state->call.nr = thread->tracee->call.nr;
		thread_log_add_entry(&thread->log, &thread->tracee->call,
				     thread->tracee->call_began_earlier);
	}
	if (stop->kind == TRACER_SIGNAL || stop->kind == TRACER_PAUSE)
		signal_stops_take(supervisor, thread, stop);
	else if (thread->leave_cause && !thread->is_deferring)
		ptrace(PTRACE_INTERRUPT, thread->tracee->tid, NULL, NULL);
}

void supervisor_catch_up(struct supervisor *supervisor)
{
	supervisor_serve(supervisor);
	virtual_cpus_advance(supervisor->output.cpus, supervisor->read_time);
}

void supervisor_take_stop(struct supervisor *supervisor, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct translated_thread *thread = tracee->data;
	bool may_withdraw = thread && thread->phase == PHASE_TRANSLATED && !thread->first_pc &&
			    (stop->kind == TRACER_SIGNAL || stop->kind == TRACER_PAUSE);
	if (!may_withdraw)
		supervisor_catch_up(supervisor);
	if (stop->kind == TRACER_EXEC)
		take_exec(supervisor, stop);
	else if (thread && stop->kind == TRACER_END)
		take_end(supervisor, thread, stop);
	else if (thread && stop->kind == TRACER_CLONE)
		take_clone(supervisor, thread, stop);
	else if (thread && thread->first_pc)
		start_child(supervisor, thread, stop);
	else if (!thread || thread->phase == PHASE_UNTRANSLATED)
		log_stop(supervisor, stop);
	else if (thread->phase == PHASE_SUMMONED)
		take_summoned_stop(supervisor, thread, stop);
	else if (thread->phase == PHASE_INJECTING)
		take_injection_stop(supervisor, thread, stop);
	else
		take_translated_stop(supervisor, thread, stop);

	thread = tracee->data;
	/* Any other stop takes the place of the pause. */
	if (thread && thread->phase == PHASE_SUMMONED && stop->kind != TRACER_PAUSE)
		translated_thread_summon(thread);
	if (thread)
		supervisor_choose_motion(thread);
}

void supervisor_choose_motion(const struct translated_thread *thread)
{
	struct tracee *tracee = thread->tracee;
	/* Its syscalls for us are made even if job control has stopped it. */
	if (thread->phase == PHASE_INJECTING)
		tracee->motion = TRACEE_DRAIN;
	if (!translated_thread_has_slot(thread) &&
	    (!thread->attachment || thread->phase != PHASE_SUMMONED ||
	     tracee->motion == TRACEE_STAY))
		return;
	tracee->is_in_syscall = false;
	/* One that job control has stopped must still come out of the cache. */
	if (thread->is_deferring && thread->leave_cause == LEAVE_DETACH && tracee->stop_signal)
		tracee->motion = TRACEE_DRAIN;
	else if (!thread->is_restarting)
		tracee->motion = TRACEE_RUN_UNWATCHED;
}

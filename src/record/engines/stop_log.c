#include "record/engines/stop_log.h"

#include "record/engines/thread_survey.h"
#include "record/ptrace/diagnosis.h"
#include "record/ptrace/restart.h"
#include "record/sink/sample_events.h"
#include "record/sink/unwinder.h"

/* Up to this much of a stack is read at once; the rest comes a page at a time. */
enum { STACK_AT_ONCE = 64 * 1024 };

void stop_log_init(struct stop_log *log, const struct engine_request *request, struct sink *sink)
{
	log->sink = sink;
	log->sideband = sideband_log_create(sink);
	log->syscalls.selection = request->selection;
	log->syscalls.sink = sink;
	log->memory = tracee_memory_create();
	log->source = tracee_memory_source(log->memory, request->string_limit, request->decode_fds);
	log->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	sample_events_describe(sink->store.writer);
}

void stop_log_deinit(struct stop_log *log)
{
	sideband_log_destroy(log->sideband);
	tracee_memory_destroy(log->memory);
	g_clear_pointer(&log->told, g_hash_table_unref);
	g_clear_pointer(&log->slept_in, g_hash_table_unref);
}

void stop_log_survey(struct stop_log *log, const struct engine_request *request,
		     const struct target *target)
{
	log->slept_in = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	thread_survey_uninterruptible(
		&(struct thread_survey){ request, log->sink, .sees_exits = true }, target,
		log->slept_in);
}

static struct task_event event_of(const struct tracer_stop *stop)
{
	return (struct task_event){ stop->tracee->pid, stop->tracee->tid, stop->time, stop->cpu };
}

static struct observation observe(struct stop_log *log, const struct tracer_stop *stop)
{
	return syscall_log_observe(&log->syscalls, event_of(stop), &stop->tracee->call,
				   stop->kind == TRACER_PAUSE ? NULL : &log->source);
}

static bool read_for_unwinding(void *context, uint64_t address, void *ret, size_t size)
{
	struct stop_log *log = context;
	if (address - log->stack_pointer < STACK_AT_ONCE)
		log->stack_top = MAX(log->stack_top, address + size);
	return tracee_memory_read(log->memory, address, ret, size) == size;
}

static void add_entry(struct stop_log *log, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct user_state user = tracee_user_state(&stop->registers);
	user.read = read_for_unwinding;
	user.context = log;
	/* A thread's outermost frames seldom change, so this is just the live part of its stack. */
	log->stack_pointer = log->stack_top = user.registers[USER_SP];
	if (tracee->stack_top - log->stack_pointer <= STACK_AT_ONCE)
		tracee_memory_expect(log->memory, log->stack_pointer,
				     tracee->stack_top - log->stack_pointer);
	struct observation observation = observe(log, stop);
	observation.user = &user;
	observation.is_pathless = log->omits_paths;
	observation.began_earlier = tracee->call_began_earlier;
	sink_add_observation(log->sink, &observation);
	tracee->stack_top = log->stack_top;
	if (!log->told_of_denial && tracee_memory_was_denied(log->memory)) {
		log->told_of_denial = true;
		messages_note(log->sink->messages,
			      "process %d is not dumpable, so its strings and call paths cannot be "
			      "read; run ptflow as root to see them",
			      (int)tracee->pid);
	}
}

/* Of all that ptflow's child does to start the command, only the exec that succeeds is shown. */
static void add_before_exec(struct stop_log *log, const struct tracer_stop *stop)
{
	if (stop->kind == TRACER_SYSCALL_ENTRY) {
		log->held = observe(log, stop);
		log->held.is_pathless = true;
	} else if (stop->kind == TRACER_EXEC) {
		sink_add_observation(log->sink, &log->held);
	}
}

static void add_syscall(struct stop_log *log, const struct tracer_stop *stop)
{
	const struct tracee *tracee = stop->tracee;
	if (!syscall_log_selects(&log->syscalls, &tracee->call))
		return;
	tracee_memory_reset(log->memory, tracee->tid);
	if (tracee->origin == TRACEE_HELD) {
		add_before_exec(log, stop);
	} else if (stop->kind == TRACER_SYSCALL_ENTRY) {
		add_entry(log, stop);
	} else if (stop->kind == TRACER_SYSCALL_EXIT ||
		   (stop->kind == TRACER_PAUSE && stop->is_first)) {
		/* A child's return from clone is no syscall stop, but the tracepoints report it. */
		struct observation observation = observe(log, stop);
		sink_add_observation(log->sink, &observation);
	}
}

/* A call that was under way before the thread was seized ends without a syscall stop. */
static void end_sleep(struct stop_log *log, const struct tracer_stop *stop,
		      const struct user_regs_struct *registers)
{
	struct syscall_call *call =
		g_hash_table_lookup(log->slept_in, GINT_TO_POINTER(stop->tracee->tid));
	if (!call)
		return;
	call->has_result = true;
	call->result = (int64_t)registers->rax;
	struct observation exit =
		syscall_log_observe(&log->syscalls, event_of(stop), call, &log->source);
	sink_add_observation(log->sink, &exit);
	g_hash_table_remove(log->slept_in, GINT_TO_POINTER(stop->tracee->tid));
}

void stop_log_add_found(struct stop_log *log, const struct tracer_stop *stop)
{
	const struct tracee *tracee = stop->tracee;
	struct user_regs_struct registers;
	if (!tracee_read_registers(tracee, &registers))
		return;
	struct user_state user = tracee_memory_user_state(log->memory, tracee, &registers);
	end_sleep(log, stop, &registers);
	if (log->omits_paths)
		stop_log_add_frames(log, tracee, &registers, stop->time, false);
	if (log->syscalls.selection || (restart_is_due(&registers) && !tracee->stop_signal))
		return;
	struct observation found = {
		.pid = tracee->pid, .tid = tracee->tid, .cpu = stop->cpu, .user = &user
	};
	sink_add_found_thread(
		log->sink, &found,
		tracee->stop_signal ? EXTENSION_FOUND_STOPPED : EXTENSION_FOUND_RUNNING, 0);
}

static void note_lost_privileges(struct stop_log *log, pid_t pid)
{
	char *note = diagnosis_lost_privileges(pid, log->has_filter);
	if (note && g_hash_table_add(log->told, note))
		messages_note(log->sink->messages, "%s", note);
}

void stop_log_add_sideband(struct stop_log *log, const struct tracer_stop *stop)
{
	struct task_event at = event_of(stop);
	if (stop->tracee->origin == TRACEE_HELD && stop->kind != TRACER_EXEC)
		return;
	switch (stop->kind) {
	case TRACER_SYSCALL_EXIT:
		sideband_log_add_syscall_effects(log->sideband, at, &stop->tracee->call);
		break;
	case TRACER_CLONE:
		sideband_log_add_clone(log->sideband, at, stop->child->pid, stop->child->tid);
		break;
	case TRACER_EXEC:
		sideband_log_add_exec(log->sideband, at);
		note_lost_privileges(log, at.pid);
		break;
	case TRACER_SIGNAL: {
		struct user_regs_struct registers;
		bool is_read = tracee_read_registers(stop->tracee, &registers);
		sideband_log_add_signal(log->sideband, at, &stop->signal,
					is_read ? &registers : NULL);
		break;
	}
	case TRACER_END:
		sideband_log_add_end(log->sideband, at, stop->status);
		break;
	default:
		break;
	}
}

void stop_log_add(struct stop_log *log, const struct tracer_stop *stop)
{
	if (log->slept_in && stop->kind == TRACER_PAUSE && stop->tracee->origin == TRACEE_FOUND &&
	    (stop->is_first ||
	     g_hash_table_contains(log->slept_in, GINT_TO_POINTER(stop->tracee->tid))))
		stop_log_add_found(log, stop);
	/* An exec's entry precedes its effects. */
	if (stop->kind == TRACER_EXEC)
		add_syscall(log, stop);
	stop_log_add_sideband(log, stop);
	if (stop->kind != TRACER_EXEC)
		add_syscall(log, stop);
}

void stop_log_add_frames(struct stop_log *log, const struct tracee *tracee,
			 const struct user_regs_struct *registers, uint64_t time,
			 bool is_checkpoint)
{
	struct user_state user = tracee_memory_user_state(log->memory, tracee, registers);
	unwinder_add_frames(log->sink, is_checkpoint ? BACKLOG_CHECKPOINT : BACKLOG_EVENT,
			    (struct extension_event){ time, tracee->pid, tracee->tid, -1 }, &user);
}

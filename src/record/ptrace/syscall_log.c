#include "record/ptrace/syscall_log.h"

#include "record/ptrace/captures.h"

/* Up to this much of a stack is read at once; the rest comes a page at a time. */
enum { STACK_AT_ONCE = 64 * 1024 };

struct syscall_log {
	struct intake *intake;
	const struct syscall_selection *selection;
	struct tracee_memory *memory;
	struct captures captures;
	/* During an unwinding: the stack pointer, and the end of the highest read near it. */
	uint64_t stack_pointer, stack_top;
	/* The command's latest entry before its exec. `captures` holds its captures. */
	struct observation held;
	bool omits_paths, told_of_denial;
};

struct syscall_log *syscall_log_create(const struct engine_request *request, struct intake *intake)
{
	struct syscall_log *log = g_new0(struct syscall_log, 1);
	log->intake = intake;
	log->selection = request->selection;
	log->memory = tracee_memory_create();
	log->captures.string_limit = request->string_limit;
	log->captures.decode_fds = request->decode_fds;
	return log;
}

void syscall_log_destroy(struct syscall_log *log)
{
	if (!log)
		return;
	tracee_memory_destroy(log->memory);
	g_free(log);
}

void syscall_log_omit_paths(struct syscall_log *log)
{
	log->omits_paths = true;
}

static bool is_selected(const struct syscall_log *log, const struct syscall_call *call)
{
	return call->has_args &&
	       (!log->selection || syscall_selection_has(log->selection, call->abi, call->nr));
}

static bool read_for_unwinding(void *context, uint64_t address, void *ret, size_t size)
{
	struct syscall_log *log = context;
	if (address - log->stack_pointer < STACK_AT_ONCE)
		log->stack_top = MAX(log->stack_top, address + size);
	return tracee_memory_read(log->memory, address, ret, size) == size;
}

static struct observation observe(const struct tracer_stop *stop)
{
	const struct tracee *tracee = stop->tracee;
	struct observation observation = {
		.time = stop->time,
		.pid = tracee->pid,
		.tid = tracee->tid,
		.cpu = stop->cpu,
		.is_exit = tracee->call.has_result,
		.call = tracee->call,
	};
	observation.call.has_args = !observation.is_exit;
	return observation;
}

static struct observation observe_with_captures(struct syscall_log *log,
						const struct tracer_stop *stop)
{
	struct observation observation = observe(stop);
	captures_take(&log->captures, &stop->tracee->call, stop->tracee->tid, log->memory);
	observation.call.captures = log->captures.items;
	observation.call.capture_count = log->captures.count;
	return observation;
}

static void add_entry(struct syscall_log *log, const struct tracer_stop *stop)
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
	struct observation observation = observe_with_captures(log, stop);
	observation.user = &user;
	observation.is_pathless = log->omits_paths;
	intake_add_observation(log->intake, &observation);
	tracee->stack_top = log->stack_top;

	if (!log->told_of_denial && tracee_memory_was_denied(log->memory)) {
		log->told_of_denial = true;
		intake_note(log->intake,
			    "process %d is not dumpable, so its strings and call paths cannot be "
			    "read; run ptflow as root to see them",
			    (int)tracee->pid);
	}
}

/* Of all that ptflow's child does to start the command, only the exec that succeeds is shown. */
static void add_before_exec(struct syscall_log *log, const struct tracer_stop *stop)
{
	if (stop->kind == TRACER_SYSCALL_ENTRY) {
		log->held = observe_with_captures(log, stop);
		log->held.is_pathless = true;
	} else if (stop->kind == TRACER_EXEC) {
		intake_add_observation(log->intake, &log->held);
	}
}

void syscall_log_add(struct syscall_log *log, const struct tracer_stop *stop)
{
	const struct tracee *tracee = stop->tracee;
	if (!is_selected(log, &tracee->call))
		return;
	tracee_memory_reset(log->memory, tracee->tid);
	if (tracee->origin == TRACEE_HELD) {
		add_before_exec(log, stop);
	} else if (stop->kind == TRACER_SYSCALL_ENTRY) {
		add_entry(log, stop);
	} else if (stop->kind == TRACER_SYSCALL_EXIT) {
		struct observation observation = observe_with_captures(log, stop);
		intake_add_observation(log->intake, &observation);
	} else if (stop->kind == TRACER_PAUSE && stop->is_first) {
		/* A child's return from clone is no syscall stop, but the tracepoints report it. */
		struct observation observation = observe(stop);
		intake_add_observation(log->intake, &observation);
	}
}

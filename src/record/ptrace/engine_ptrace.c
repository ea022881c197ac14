/* The ptrace engine: every thread stops at each syscall, to be looked at. It needs no rights. */
#include "record/engine.h"
#include "record/obstacle.h"
#include "record/ptrace/diagnosis.h"
#include "record/ptrace/job_control.h"
#include "record/ptrace/sideband.h"
#include "record/ptrace/syscall_log.h"
#include "record/sample_events.h"

#include <poll.h>

/* The longest that a record waits before it is written. */
enum { ROUND_MS = 40 };

struct ptrace_engine {
	struct engine_request request;
	struct tracer *tracer;
	struct job_control job_control;
	/* The command's pid, if it is what is traced. */
	pid_t command;
	const struct command *watched;
	struct intake *intake;
	struct tracee_sideband *sideband;
	struct syscall_log *log;
};

static void *probe(const struct engine_request *request, GError **error)
{
	struct tracer *tracer = diagnosis_probe(error) ? tracer_create(error) : NULL;
	if (!tracer)
		return NULL;
	struct ptrace_engine *engine = g_new(struct ptrace_engine, 1);
	*engine = (struct ptrace_engine){ .request = *request, .tracer = tracer };
	job_control_init(&engine->job_control);
	return engine;
}

static bool seize(struct ptrace_engine *engine, const struct target *target, GError **error)
{
	if (target->kind == TARGET_COMMAND) {
		engine->command = g_array_index(target->pids, pid_t, 0);
		return tracer_seize_command(engine->tracer, engine->command, error);
	}
	if (target->kind != TARGET_TASKS)
		return obstacle_set(error, "-a, -C and -G need the pt or syscalls engine, as root",
				    "it follows only a command, -p or -t");
	for (unsigned i = 0; i < target->pids->len; i++) {
		if (!tracer_seize_process(engine->tracer, g_array_index(target->pids, pid_t, i),
					  error))
			return false;
	}
	for (unsigned i = 0; i < target->tids->len; i++) {
		if (!tracer_seize_thread(engine->tracer, g_array_index(target->tids, pid_t, i),
					 error))
			return false;
	}
	return true;
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	if (!seize(state, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct intake *intake)
{
	struct ptrace_engine *engine = state;
	engine->intake = intake;
	engine->sideband = tracee_sideband_create(intake, SAMPLE_EVENTS_ENTER_ID);
	engine->log = syscall_log_create(&engine->request, intake);
	sample_events_describe(intake_writer(intake));
}

static void take_stop(const struct tracer_stop *stop, void *context)
{
	struct ptrace_engine *engine = context;
	/* Records go in the kernel's order, in which an exec's entry precedes its effects. */
	if (stop->kind == TRACER_EXEC)
		syscall_log_add(engine->log, stop);
	tracee_sideband_add(engine->sideband, stop);
	if (stop->kind != TRACER_EXEC)
		syscall_log_add(engine->log, stop);
	if (stop->kind == TRACER_SIGNAL && stop->tracee->pid == engine->command)
		job_control_note_signal(&engine->job_control, engine->command, &stop->signal);
}

static bool start(void *state, struct command *command, GError **error)
{
	struct ptrace_engine *engine = state;
	engine->watched = command;
	tracer_watch_command(engine->tracer, command);
	if (!command_release(command, error))
		return false;
	tracer_run_to_exec(engine->tracer, take_stop, engine);
	return true;
}

static void follow_job_control(struct ptrace_engine *engine, bool is_idle)
{
	if (engine->command)
		job_control_follow(&engine->job_control,
				   engine->watched->ended ||
					   tracer_is_stopped(engine->tracer, engine->command),
				   is_idle);
	else if (job_control_discard(&engine->job_control))
		intake_say(engine->intake,
			   "stopping ptflow would freeze what it traces; Ctrl-C detaches");
}

/* Threads stand still until they are served, so the work is done here and not in `collect`. */
static bool wait_and_serve(void *state, int other_fd, int timeout_ms)
{
	struct ptrace_engine *engine = state;
	unsigned stops = 0;
	if (tracer_has_threads(engine->tracer))
		stops = tracer_run(engine->tracer, MIN(timeout_ms, ROUND_MS), take_stop, engine);
	else
		poll(&(struct pollfd){ other_fd, POLLIN, 0 }, 1, timeout_ms);
	follow_job_control(engine, stops == 0);
	return tracer_has_threads(engine->tracer);
}

static bool collect(G_GNUC_UNUSED void *state, G_GNUC_UNUSED GError **error)
{
	return true;
}

static bool finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct ptrace_engine *engine = state;
	unsigned left = tracer_detach(engine->tracer);
	if (left)
		intake_say(
			engine->intake,
			"%u of the threads cannot be interrupted, and stay attached until ptflow "
			"exits",
			left);
	return true;
}

/* Nothing is ever lost, so a recording without syscalls is a true one. */
static bool judge(G_GNUC_UNUSED void *state, G_GNUC_UNUSED struct intake *intake,
		  G_GNUC_UNUSED GError **error)
{
	return true;
}

static void destroy(void *state)
{
	struct ptrace_engine *engine = state;
	tracer_destroy(engine->tracer);
	job_control_deinit(&engine->job_control);
	tracee_sideband_destroy(engine->sideband);
	syscall_log_destroy(engine->log);
	g_free(engine);
}

const struct engine engine_ptrace = {
	.id = RECORD_ENGINE_PTRACE,
	.name = "ptrace",
	.source = "ptrace",
	.service = "tracing syscalls only, with ptrace",
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.start = start,
	.wait = wait_and_serve,
	.collect = collect,
	.finish = finish,
	.judge = judge,
	.destroy = destroy,
};

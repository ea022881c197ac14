#include "record/ptrace/tracer_engine.h"

#include "record/obstacle.h"
#include "record/ptrace/diagnosis.h"
#include "record/step/rescue.h"

#include <poll.h>

/* The longest that a record waits before it is written. */
enum { ROUND_MS = 40 };

bool tracer_engine_init(struct tracer_engine *engine, const struct engine_request *request,
			tracer_handler *take_stop, GError **error)
{
	struct tracer *tracer = diagnosis_probe(error) ? tracer_create(error) : NULL;
	if (!tracer)
		return false;
	*engine = (struct tracer_engine){ .request = *request,
					  .tracer = tracer,
					  .rescue = rescue_create(tracer),
					  .take_stop = take_stop };
	job_control_init(&engine->job_control);
	return true;
}

void tracer_engine_deinit(struct tracer_engine *engine)
{
	tracer_detach(engine->tracer);
	rescue_destroy(engine->rescue);
	tracer_destroy(engine->tracer);
	job_control_deinit(&engine->job_control);
}

bool tracer_engine_seize(struct tracer_engine *engine, const struct target *target, GError **error)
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

void tracer_engine_end(struct tracer_engine *engine, unsigned left)
{
	/* ptflow may wait for the command yet, and must stop with it. */
	if (engine->watched && !engine->watched->ended)
		job_control_release(&engine->job_control);
	if (left)
		intake_say(engine->intake,
			   "%u of the threads cannot be interrupted, and stay attached until "
			   "ptflow exits",
			   left);
}

static void take_stop(const struct tracer_stop *stop, void *context)
{
	struct tracer_engine *engine = context;
	engine->take_stop(stop, engine);
	if (stop->kind == TRACER_SIGNAL && stop->tracee->signal_to_deliver &&
	    stop->tracee->pid == engine->command)
		job_control_note_signal(&engine->job_control, engine->command, &stop->signal);
}

bool tracer_engine_start(void *state, struct command *command, GError **error)
{
	struct tracer_engine *engine = state;
	engine->watched = command;
	tracer_watch_command(engine->tracer, command);
	if (!command_release(command, error))
		return false;
	tracer_run_to_exec(engine->tracer, take_stop, engine);
	return true;
}

static void follow_job_control(struct tracer_engine *engine, bool is_idle)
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

bool tracer_engine_wait(void *state, int other_fd, int timeout_ms)
{
	struct tracer_engine *engine = state;
	unsigned stops = 0;
	if (tracer_has_threads(engine->tracer))
		stops = tracer_run(engine->tracer, MIN(timeout_ms, ROUND_MS), take_stop, engine);
	else
		poll(&(struct pollfd){ other_fd, POLLIN, 0 }, 1, timeout_ms);
	follow_job_control(engine, stops == 0);
	return tracer_has_threads(engine->tracer);
}

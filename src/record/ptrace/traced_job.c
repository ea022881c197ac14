#include "record/ptrace/traced_job.h"

#include "record/core/error.h"
#include "record/ptrace/diagnosis.h"

#include <poll.h>

/* The longest that a record waits before it is written. */
enum { ROUND_MS = 40 };

bool traced_job_init(struct traced_job *job, tracer_handler *take_stop, GError **error)
{
	struct tracer *tracer = diagnosis_probe(error) ? tracer_create(error) : NULL;
	if (!tracer)
		return false;
	*job = (struct traced_job){ .tracer = tracer, .take_stop = take_stop };
	return true;
}

void traced_job_init_kept(struct traced_job *job, struct command *command)
{
	*job = (struct traced_job){ .tracer = command->keeper,
				    .command = command->pid,
				    .watched = command,
				    .take_stop = tracer_let_run };
}

void traced_job_deinit(struct traced_job *job)
{
	tracer_destroy(job->tracer);
	job_control_deinit(&job->job_control);
}

bool traced_job_seize(struct traced_job *job, const struct target *target, GError **error)
{
	if (target->kind == TARGET_COMMAND) {
		job->command = g_array_index(target->pids, pid_t, 0);
		return tracer_seize_command(job->tracer, job->command, error);
	}
	if (target->kind != TARGET_TASKS)
		return obstacle_set(error, "-a, -C and -G need the pt or syscalls engine, as root",
				    "it follows only a command, -p or -t");
	job_control_init(&job->job_control);
	for (unsigned i = 0; i < target->pids->len; i++) {
		if (!tracer_seize_process(job->tracer, g_array_index(target->pids, pid_t, i),
					  error))
			return false;
	}
	for (unsigned i = 0; i < target->tids->len; i++) {
		if (!tracer_seize_thread(job->tracer, g_array_index(target->tids, pid_t, i), error))
			return false;
	}
	return true;
}

void traced_job_end(struct traced_job *job, unsigned left)
{
	if (left)
		messages_say(job->messages,
			     "%u of the threads cannot be interrupted, and stay attached until "
			     "ptflow exits",
			     left);
}

bool traced_job_launch(void *state, struct command *command, GError **error)
{
	struct traced_job *job = state;
	job->watched = command;
	tracer_watch_command(job->tracer, command);
	if (!command_release(command, error))
		return false;
	tracer_run_to_exec(job->tracer, job->take_stop, job);
	return true;
}

static void follow_job_control(struct traced_job *job, bool is_idle)
{
	if (job->command) {
		job->watched->stop = tracer_find_stop(job->tracer, job->command);
		job->watched->stop.is_busy = !is_idle;
	} else if (job_control_discard(&job->job_control)) {
		messages_say(job->messages,
			     "stopping ptflow would freeze what it traces; Ctrl-C detaches");
	}
}

bool traced_job_wait(void *state, int other_fd, int timeout_ms)
{
	struct traced_job *job = state;
	unsigned stops = 0;
	if (tracer_has_threads(job->tracer))
		stops = tracer_run(job->tracer, MIN(timeout_ms, ROUND_MS), job->take_stop, job);
	else
		poll(&(struct pollfd){ other_fd, POLLIN, 0 }, 1, timeout_ms);
	follow_job_control(job, stops == 0);
	return tracer_has_threads(job->tracer);
}

static void count_if_awaited(struct tracee *tracee, void *count)
{
	*(unsigned *)count += tracee->origin == TRACEE_FOUND && !tracee->has_stopped_before;
}

unsigned traced_job_count_awaited(const void *state)
{
	const struct traced_job *job = state;
	unsigned count = 0;
	tracer_visit(job->tracer, count_if_awaited, &count);
	return count;
}

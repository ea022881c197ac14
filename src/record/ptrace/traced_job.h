/* A tracer on a target, with job control. Its user's state begins with this struct. */
#pragma once

#include "record/core/job_control.h"
#include "record/core/messages.h"
#include "record/ptrace/tracer.h"
#include "record/target/target.h"

struct traced_job {
	struct tracer *tracer;
	/* Holds signals only for -p and -t, which ptflow must not freeze by stopping. */
	struct job_control job_control;
	/* The command's pid, if it is what is traced. */
	pid_t command;
	struct command *watched;
	const struct messages *messages;
	/* Takes every stop, with the job as its context. */
	tracer_handler *take_stop;
};

/* Probes ptrace. On failure there is nothing to deinitialise. */
bool traced_job_init(struct traced_job *job, tracer_handler *take_stop, GError **error);
/* For a command's keeper, once its first job has ended. Needs no deinitialising. */
void traced_job_init_kept(struct traced_job *job, struct command *command);
/* Detaches. */
void traced_job_deinit(struct traced_job *job);

bool traced_job_seize(struct traced_job *job, const struct target *target, GError **error);
/* After detaching. Takes what tracer_detach returned. */
void traced_job_end(struct traced_job *job, unsigned left);

/* For struct engine. Threads stand still until they are served, so `wait` does the work. */
bool traced_job_launch(void *state, struct command *command, GError **error);
bool traced_job_wait(void *state, int other_fd, int timeout_ms);
unsigned traced_job_count_awaited(const void *state);

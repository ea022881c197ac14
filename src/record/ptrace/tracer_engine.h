/* What the ptrace and step engines share. Their state begins with this struct. */
#pragma once

#include "record/engine.h"
#include "record/ptrace/job_control.h"
#include "record/ptrace/tracer.h"

struct tracer_engine {
	struct engine_request request;
	struct tracer *tracer;
	struct rescue *rescue;
	struct job_control job_control;
	/* The command's pid, if it is what is traced. */
	pid_t command;
	const struct command *watched;
	struct intake *intake;
	/* Takes every stop, with the engine as its context. */
	tracer_handler *take_stop;
};

/* Probes ptrace. On failure there is nothing to deinitialise. */
bool tracer_engine_init(struct tracer_engine *engine, const struct engine_request *request,
			tracer_handler *take_stop, GError **error);
/* Detaches. */
void tracer_engine_deinit(struct tracer_engine *engine);

bool tracer_engine_seize(struct tracer_engine *engine, const struct target *target, GError **error);
/* After detaching. Takes what tracer_detach returned. */
void tracer_engine_end(struct tracer_engine *engine, unsigned left);

/* For struct engine. Threads stand still until they are served, so `wait` does the work. */
bool tracer_engine_start(void *state, struct command *command, GError **error);
bool tracer_engine_wait(void *state, int other_fd, int timeout_ms);

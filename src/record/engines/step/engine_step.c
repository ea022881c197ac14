/* The step engine: threads run one instruction at a time, and that is written as Intel PT. */
#include "record/engines/step/from.h"
#include "record/engines/step/stepper.h"
#include "record/engines/stopping_engine.h"
#include "record/sink/sample_events.h"
#include "record/synth/virtual_cpus.h"
#include "record/trigger/triggers.h"

/* A short run needs no progress line. */
enum { QUIET_INSTRUCTIONS = 30000 };

struct step_engine {
	struct stopping_engine base;
	const struct target *target;
	/* NULL without --from. It owns the stepper. */
	struct from *from;
	struct stepper *stepper;
	/* NULL unless a function or a line is a trigger. */
	struct trigger_watch *watch;
	/* The count at the last round, and whether it is on the terminal. */
	uint64_t instructions;
	bool is_progress_shown;
};

static void hide_progress(struct step_engine *engine)
{
	if (engine->is_progress_shown)
		engine->base.request.show_steps(0);
	engine->is_progress_shown = false;
}

static void take_stop(const struct tracer_stop *stop, void *state)
{
	struct step_engine *engine = state;
	/* The program may be about to write to the same terminal. */
	if (stop->kind == TRACER_SYSCALL_ENTRY)
		hide_progress(engine);
	if (engine->from)
		from_take_stop(engine->from, stop);
	else
		stepper_take_stop(engine->stepper, stop);
	if (engine->watch)
		trigger_watch_take_step(engine->watch, stop, stepper_is_recording(stop->tracee));
}

static uint64_t catch_up(void *stepper)
{
	return stepper_now(stepper);
}

static void *probe(const struct engine_request *request, GError **error)
{
	return stopping_engine_create(sizeof(struct step_engine), request, take_stop, error);
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct step_engine *engine = state;
	engine->target = target;
	if (!traced_job_seize(&engine->base.job, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	virtual_cpus_append_event(events, false);
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct sink *sink)
{
	struct step_engine *engine = state;
	engine->base.job.messages = sink->messages;
	const struct engine_request *request = &engine->base.request;
	if (request->from) {
		engine->from = from_create(request, engine->target, engine->base.job.tracer,
					   engine->base.crash_detach, sink);
		engine->stepper = from_stepper(engine->from);
	} else {
		engine->stepper = stepper_create(request, engine->base.job.tracer, sink, NULL);
	}
	struct trigger_watch_setup setup = {
		.sink = sink, .compares = true, .catch_up = catch_up, .context = engine->stepper
	};
	engine->watch = triggers_create_watch(request->triggers, setup);
}

/* With --from, nothing outside that function is recorded. */
static void survey(void *state, const struct target *target, G_GNUC_UNUSED struct sink *sink)
{
	struct step_engine *engine = state;
	if (!engine->from)
		stepper_survey(engine->stepper, &engine->base.request, target);
}

static bool collect(void *state, G_GNUC_UNUSED GError **error)
{
	struct step_engine *engine = state;
	stepper_end_round(engine->stepper);
	uint64_t count = stepper_instruction_count(engine->stepper);
	if (count == engine->instructions || count < QUIET_INSTRUCTIONS) {
		hide_progress(engine);
	} else if (engine->base.request.show_steps) {
		engine->base.request.show_steps(count);
		engine->is_progress_shown = true;
	}
	engine->instructions = count;
	/* A command is yet to load its libraries, but a running process may never end. */
	if (engine->from && engine->target->kind != TARGET_COMMAND)
		from_warn_of_miss(engine->from);
	return true;
}

static bool is_done(const void *state)
{
	const struct step_engine *engine = state;
	return engine->from && from_is_done(engine->from);
}

static unsigned detach(struct step_engine *engine)
{
	hide_progress(engine);
	trigger_watch_disarm(engine->watch);
	if (engine->from)
		from_finish(engine->from);
	return stepper_detach(engine->stepper, take_stop, engine);
}

static bool finish(void *state, G_GNUC_UNUSED GError **error)
{
	traced_job_end(state, detach(state));
	return true;
}

static bool judge(void *state, G_GNUC_UNUSED struct sink *sink, GError **error)
{
	const struct step_engine *engine = state;
	if (engine->from)
		return from_judge(engine->from, error);
	if (stepper_instruction_count(engine->stepper))
		return true;
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY, "the target ran no instruction");
	return false;
}

static void destroy(void *state)
{
	struct step_engine *engine = state;
	/* A thread that is simply let go in mid-step would die of its trap. */
	if (engine->stepper)
		detach(engine);
	stopping_engine_deinit(&engine->base);
	if (engine->from)
		from_destroy(engine->from);
	else
		stepper_destroy(engine->stepper);
	g_free(engine);
}

const struct engine engine_step = {
	.name = "step",
	.source = "ptrace",
	.service = "tracing every call, slowly",
	.traits = { .sees_every_call = true,
		    .times_every_switch = true,
		    .has_virtual_cpus = true,
		    .overflow_means_unstepped = true,
		    .has_monotonic_clock = true,
		    .from_keeps_callers = true,
		    .counts_instructions = true },
	.needs_tracing_process = true,
	.trials[0].target = TRIAL_CHILD,
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.survey = survey,
	.launch = traced_job_launch,
	.wait = traced_job_wait,
	.count_awaited = traced_job_count_awaited,
	.collect = collect,
	.is_done = is_done,
	.finish = finish,
	.judge = judge,
	.destroy = destroy,
};

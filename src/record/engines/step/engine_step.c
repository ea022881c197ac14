/* The step engine: threads run one instruction at a time, and that is written as Intel PT. */
#include "record/breakpoints/crash_detach.h"
#include "record/core/engine.h"
#include "record/engines/step/from.h"
#include "record/engines/step/stepper.h"
#include "record/ptrace/traced_job.h"
#include "record/sink/sample_events.h"
#include "record/synth/virtual_cpus.h"
#include "record/trigger/triggers.h"

/* A short run needs no progress line. */
enum { QUIET_INSTRUCTIONS = 30000 };

struct step_engine {
	struct traced_job base;
	struct engine_request request;
	struct crash_detach *crash_detach;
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
		engine->request.show_steps(0);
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
	g_autofree struct step_engine *engine = g_new0(struct step_engine, 1);
	if (!traced_job_init(&engine->base, take_stop, error))
		return NULL;
	engine->request = *request;
	engine->crash_detach = crash_detach_create(engine->base.tracer);
	return g_steal_pointer(&engine);
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct step_engine *engine = state;
	engine->target = target;
	if (!traced_job_seize(&engine->base, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	virtual_cpus_append_event(events, false);
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct sink *sink)
{
	struct step_engine *engine = state;
	engine->base.messages = sink->messages;
	const struct engine_request *request = &engine->request;
	if (request->from) {
		engine->from = from_create(request, engine->target, engine->base.tracer,
					   engine->crash_detach, sink);
		engine->stepper = from_stepper(engine->from);
	} else {
		engine->stepper = stepper_create(request, engine->base.tracer, sink, NULL);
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
		stepper_survey(engine->stepper, &engine->request, target);
}

static bool collect(void *state, G_GNUC_UNUSED GError **error)
{
	struct step_engine *engine = state;
	stepper_end_round(engine->stepper);
	uint64_t count = stepper_instruction_count(engine->stepper);
	if (count == engine->instructions || count < QUIET_INSTRUCTIONS) {
		hide_progress(engine);
	} else if (engine->request.show_steps) {
		engine->request.show_steps(count);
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
	crash_detach_destroy(engine->crash_detach);
	traced_job_deinit(&engine->base);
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
	.collect = collect,
	.is_done = is_done,
	.finish = finish,
	.judge = judge,
	.destroy = destroy,
};

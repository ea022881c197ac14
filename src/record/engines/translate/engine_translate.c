/* The translate engine: the program runs from a translated copy of its code, which writes PT. */
#include "base/clock.h"
#include "record/engines/translate/attachment.h"
#include "record/engines/translate/fitness.h"
#include "record/engines/translate/tsc_clock.h"
#include "record/engines/translate/valued_calls.h"
#include "record/ptrace/traced_job.h"
#include "record/sink/sample_events.h"

/* How long the threads get to come out of the cache. */
enum { ENDING_NS = 2000000000, ENDING_ROUND_MS = 5 };

struct translate_engine {
	struct traced_job base;
	struct engine_request request;
	struct tsc_reading first_reading;
	/* Its `tracer` is NULL until the recording begins. */
	struct supervisor supervisor;
};

static void take_stop(const struct tracer_stop *stop, void *state)
{
	struct translate_engine *engine = state;
	supervisor_take_stop(&engine->supervisor, stop);
}

static void *probe(const struct engine_request *request, GError **error)
{
	g_autofree struct translate_engine *engine = g_new0(struct translate_engine, 1);
	engine->request = *request;
	engine->first_reading = tsc_read();
	return injection_probe(error) && traced_job_init(&engine->base, take_stop, error)
		       ? g_steal_pointer(&engine)
		       : NULL;
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct translate_engine *engine = state;
	if (!fitness_check_target(target, error) || !traced_job_seize(state, target, error) ||
	    (target->kind == TARGET_TASKS && !fitness_check_seized(engine->base.tracer, error)))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	virtual_cpus_append_event(events, true);
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct sink *sink)
{
	struct translate_engine *engine = state;
	const struct trace_clock clock = tsc_calibrate(engine->first_reading);
	engine->base.messages = sink->messages;
	supervisor_init(&engine->supervisor, &engine->request, engine->base.tracer, sink, &clock);
}

static void survey(void *state, const struct target *target, G_GNUC_UNUSED struct sink *sink)
{
	struct translate_engine *engine = state;
	stop_log_survey(&engine->supervisor.output.stops, &engine->request, target);
	attachment_begin(&engine->supervisor);
}

static unsigned count_awaited(const void *state)
{
	const struct translate_engine *engine = state;
	return attachment_count_awaited(&engine->supervisor);
}

static bool collect(void *state, G_GNUC_UNUSED GError **error)
{
	struct translate_engine *engine = state;
	supervisor_serve(&engine->supervisor);
	if (!engine->request.snapshot)
		virtual_cpus_write_all(engine->supervisor.output.cpus);
	return true;
}

static bool snapshot(void *state, G_GNUC_UNUSED GError **error)
{
	struct translate_engine *engine = state;
	virtual_cpus_write_all(engine->supervisor.output.cpus);
	return true;
}

/* A thread that stays in the cache leaves it by itself, once it finds the tracer gone. */
static unsigned detach(struct translate_engine *engine)
{
	uint64_t deadline = clock_now() + ENDING_NS;
	while (supervisor_end(&engine->supervisor) && tracer_has_threads(engine->base.tracer) &&
	       (clock_now() < deadline || supervisor_is_injecting(&engine->supervisor))) {
		tracer_run(engine->base.tracer, ENDING_ROUND_MS, take_stop, engine);
		supervisor_serve(&engine->supervisor);
	}
	supervisor_forget_threads(&engine->supervisor);
	return tracer_detach(engine->base.tracer);
}

static bool finish(void *state, GError **error)
{
	traced_job_end(state, detach(state));
	return collect(state, error);
}

static bool is_done(const void *state)
{
	const struct translate_engine *engine = state;
	return from_calls_are_done(engine->supervisor.output.from);
}

static bool judge(void *state, G_GNUC_UNUSED struct sink *sink, GError **error)
{
	const struct translate_engine *engine = state;
	valued_calls_tell_misses(engine->supervisor.output.values);
	return from_calls_judge(engine->supervisor.output.from, error);
}

static void destroy(void *state)
{
	struct translate_engine *engine = state;
	if (engine->supervisor.tracer) {
		detach(engine);
		supervisor_deinit(&engine->supervisor);
	}
	traced_job_deinit(&engine->base);
	g_free(engine);
}

const struct engine engine_translate = {
	.name = "translate",
	.source = "translation",
	.service = "tracing every call by translation",
	.traits = { .sees_every_call = true,
		    .times_every_switch = true,
		    .has_virtual_cpus = true,
		    .from_keeps_callers = true,
		    .from_records_more = true },
	.takes_timing = true,
	.records_values = true,
	.backlog_size = 256 << 10,
	.default_backlog_size = 32 << 20,
	.default_max_size = UINT64_C(4) << 30,
	.needs_tracing_process = true,
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.survey = survey,
	.launch = traced_job_launch,
	.wait = traced_job_wait,
	.count_awaited = count_awaited,
	.collect = collect,
	.snapshot = snapshot,
	.is_done = is_done,
	.finish = finish,
	.judge = judge,
	.destroy = destroy,
};

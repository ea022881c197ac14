/* The pt engine: Intel PT of user space on each CPU, with sideband, and syscalls if permitted. */
#include "perfdata/writer_features.h"
#include "record/engines/pt/pt_activity.h"
#include "record/engines/pt/pt_diagnosis.h"
#include "record/engines/pt/pt_filter.h"
#include "record/engines/pt/pt_probe.h"
#include "record/engines/pt/pt_terms.h"
#include "record/engines/thread_survey.h"
#include "record/perf/perf_engine.h"

#include <inttypes.h>

struct pt_engine {
	struct perf_engine base;
	struct pt_pmu pmu;
	char *name;
	/* As the kernel takes it, or NULL. */
	char *filter;
	/* NULL without a filter. */
	struct pt_activity *activity;
	const char *timing_note;
	struct perf_event_attr attr;
	/* Why syscalls are not recorded, or NULL. */
	GError *no_syscalls;
};

static void destroy(void *state)
{
	struct pt_engine *engine = state;
	pt_pmu_deinit(&engine->pmu);
	g_clear_error(&engine->no_syscalls);
	g_free(engine->name);
	g_free(engine->filter);
	pt_activity_destroy(engine->activity);
	perf_engine_destroy(engine);
}

static bool configure(struct pt_engine *engine, GError **error)
{
	if (!pt_pmu_init(&engine->pmu)) {
		struct processor processor;
		processor_read(&processor);
		return pt_diagnose_absence(&processor, error);
	}
	const struct engine_request *request = &engine->base.request;
	engine->name = pt_terms_add_presets(
		&engine->pmu, request->pt_event ? request->pt_event : PT_TERMS_DEFAULT_EVENT,
		request->timing, request->address_filter, &engine->timing_note);
	uint64_t config = 0;
	if (!pt_terms_to_config(&engine->pmu, engine->name, &config, error))
		return false;
	engine->attr = (struct perf_event_attr){
		.type = engine->pmu.type,
		.config = config,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	return true;
}

static void *probe(const struct engine_request *request, GError **error)
{
	struct pt_engine *engine = g_new0(struct pt_engine, 1);
	engine->base.request = *request;
	if (!configure(engine, error) || !pt_probe(engine->name, &engine->attr, error)) {
		destroy(engine);
		return NULL;
	}
	return engine;
}

static bool apply_filter(struct pt_engine *engine, const struct target *target, GError **error)
{
	const struct engine_request *request = &engine->base.request;
	if (!request->address_filter)
		return true;
	engine->filter = pt_filter_resolve(request->address_filter, &engine->pmu, target,
					   request->program, error);
	if (!engine->filter)
		return false;
	if (event_apply_filter(engine->base.set->events->pdata[0], engine->filter))
		return true;
	return record_fail(error, "the kernel refuses the address filter '%s': %s", engine->filter,
			   g_strerror(errno));
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct pt_engine *engine = state;
	struct perf_engine *base = &engine->base;
	struct ring_sizes sizes =
		base->request.snapshot
			? ring_sizes_for_snapshots(base->request.ring_sizes, target->ring_count)
			: ring_sizes_choose(base->request.ring_sizes, target->ring_count, true);
	base->set = event_set_create(engine->name, &engine->attr, target, sizes, error);

	/* Enabled from the start, so that the switch to the task precedes its first trace. */
	struct perf_event_attr sideband = event_sideband_attr();
	sideband.context_switch = 1;
	if (!base->set || !apply_filter(engine, target, error) ||
	    !event_set_add(base->set, EVENT_SIDEBAND_NAME, &sideband, error))
		return NULL;

	base->syscalls = syscall_source_create(&base->request, target, false, &engine->no_syscalls);
	if (base->syscalls && !syscall_source_join(base->syscalls, base->set, &engine->no_syscalls))
		g_clear_pointer(&base->syscalls, syscall_source_destroy);
	return perf_engine_list_events(base);
}

static void describe_trace(const struct pt_engine *engine, const struct data_ring_clock *clock,
			   struct perfdata_writer *writer)
{
	const struct pt_pmu *pmu = &engine->pmu;
	const uint64_t words[PERFDATA_PT_WORDS] = {
		[PERFDATA_PT_PMU_TYPE] = pmu->type,
		[PERFDATA_PT_TIME_SHIFT] = clock->shift,
		[PERFDATA_PT_TIME_MULT] = clock->mult,
		[PERFDATA_PT_TIME_ZERO] = clock->zero,
		[PERFDATA_PT_CAP_USER_TIME_ZERO] = clock->valid,
		[PERFDATA_PT_TSC_MASK] = pt_pmu_term_mask(pmu, "tsc"),
		[PERFDATA_PT_NORETCOMP_MASK] = pt_pmu_term_mask(pmu, "noretcomp"),
		[PERFDATA_PT_SWITCH_MODE] = target_is_cpu_wide(engine->base.set->target)
						    ? PERFDATA_PT_SWITCH_CPU_WIDE
						    : PERFDATA_PT_SWITCH_PER_TASK,
		[PERFDATA_PT_SNAPSHOT] = engine->base.set->sizes.overwrites,
		[PERFDATA_PT_PER_CPU] = 1,
		[PERFDATA_PT_MTC_MASK] = pt_pmu_term_mask(pmu, "mtc"),
		[PERFDATA_PT_MTC_PERIOD_MASK] = pt_pmu_term_mask(pmu, "mtc_period"),
		[PERFDATA_PT_CPUID_0X15_EBX] = pmu->tsc_numerator,
		[PERFDATA_PT_CPUID_0X15_EAX] = pmu->tsc_denominator,
		[PERFDATA_PT_CYC_MASK] = pt_pmu_term_mask(pmu, "cyc"),
		[PERFDATA_PT_NOMINAL_RATIO] = pmu->nominal_ratio,
	};
	perfdata_writer_add_feature(writer, PERFDATA_FEATURE_PMU_MAPPINGS,
				    perfdata_encode_pmu_mapping(pmu->type, "intel_pt"));
	perfdata_writer_add_pt_info(writer, words, engine->filter);
}

static void freeze(void *drain)
{
	drain_freeze(drain);
}

static void begin_filtering(struct pt_engine *engine, const struct messages *messages)
{
	engine->activity = pt_activity_create(engine->base.set->target->ring_count);
	drain_watch_trace(engine->base.drain, pt_activity_add, engine->activity);
	messages_note(messages, "calls are traced only as far as this allows: %s", engine->filter);
	if (pt_filter_has_stop(engine->filter))
		messages_note(messages,
			      "a stop range ends the trace only until the next context switch on "
			      "that CPU; calls up to then are missing, and no gap marks them");
}

static void begin(void *state, struct sink *sink)
{
	struct pt_engine *engine = state;
	struct data_ring_clock clock = data_ring_read_clock(&engine->base.set->rings[0].data);
	describe_trace(engine, &clock, sink->store.writer);
	perf_engine_begin(&engine->base, sink);

	if (sink->store.snapshots) {
		sink->store.snapshots->freeze_trace = freeze;
		sink->store.snapshots->trace_context = engine->base.drain;
	}
	if (engine->filter)
		begin_filtering(engine, sink->messages);
	if (engine->timing_note)
		messages_note(sink->messages, "%s", engine->timing_note);
	if (engine->no_syscalls)
		messages_note(sink->messages,
			      "tracing calls without syscall names, arguments and results: %s",
			      engine->no_syscalls->message);
	bool has_tsc = engine->attr.config & pt_pmu_term_mask(&engine->pmu, "tsc");
	if (!has_tsc || !clock.valid)
		messages_note(sink->messages,
			      "the trace has no times, so threads cannot be told apart: %s",
			      has_tsc ? "the kernel's clock is not the time stamp counter"
				      : "the term tsc is off");
}

/* A running thread's trace shows where it is. */
static void survey(void *state, const struct target *target, struct sink *sink)
{
	const struct perf_engine *engine = state;
	thread_survey_all(
		&(struct thread_survey){ &engine->request, sink, .sees_exits = engine->syscalls },
		target);
}

static bool snapshot(void *state, GError **error)
{
	struct pt_engine *engine = state;
	return drain_snapshot(engine->base.drain, error);
}

static bool judge_silence(const struct pt_engine *engine, struct sink *sink, GError **error)
{
	const struct sink_counts *counts = &sink->counts;
	if (!counts->samples && !counts->trace_starts && !counts->partial && !counts->truncated)
		return perf_engine_fail_unseen(error);
	g_autoptr(GError) silence = NULL;
	pt_diagnose_silence(counts, &silence);
	if (counts->samples && !engine->base.request.by_name) {
		messages_note(sink->messages, "only syscalls were recorded: %s", silence->message);
		return true;
	}
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY, "the Intel PT trace is empty: %s",
		    silence->message);
	return false;
}

static bool judge(void *state, struct sink *sink, GError **error)
{
	const struct pt_engine *engine = state;
	const struct sink_counts *counts = &sink->counts;
	perf_engine_report_loss(&engine->base, sink);
	if (!counts->trace_bytes)
		return judge_silence(engine, sink, error);
	if (engine->activity && !pt_activity_has_seen_code(engine->activity))
		messages_note(sink->messages,
			      "--filter matched nothing that was recorded: that code did not run, "
			      "or the kernel did not recognise its file, as on some overlay file "
			      "systems");
	g_autofree char *advice = event_set_advise_on_size(engine->base.set, "-m ,SIZE");
	if (counts->truncated)
		messages_say(sink->messages,
			     "the trace has %" PRIu64 " gap%s from a full AUX ring of %zu KiB; %s",
			     counts->truncated, counts->truncated == 1 ? "" : "s",
			     engine->base.set->sizes.aux >> 10, advice);
	if (counts->partial)
		messages_note(sink->messages,
			      "calls are missing for part of the run: this processor cannot "
			      "trace while VT-x is in use");
	return true;
}

const struct engine engine_pt = {
	.name = "pt",
	.source = "Intel PT",
	.service = "tracing every call",
	.traits = { .sees_every_call = true, .has_errata = true },
	.is_automatic = true,
	.records_switches = true,
	.takes_pt_options = true,
	.takes_timing = true,
	/* The context switches for all that the rings reach back. */
	.backlog_size = 8 << 20,
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.survey = survey,
	.wait = perf_engine_wait,
	.is_pressed = perf_engine_is_pressed,
	.collect = perf_engine_collect,
	.snapshot = snapshot,
	.finish = perf_engine_finish,
	.judge = judge,
	.destroy = destroy,
};

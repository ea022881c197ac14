#include "timeline/timeline.h"

#include "base/printable.h"
#include "timeline/merge.h"

#include <inttypes.h>

enum { ITEMS_PER_PROGRESS = 64 };
/* The trace's end may prove too short and be decoded again, so it must be a small part. */
enum { MIN_ENDINGS_PER_TRACE = 16 };
/* A live trace runs dry after every round, and showing all of it each time would cut up repeats. */
enum { MIN_US_BETWEEN_IDLES = 100000 };

struct timeline {
	struct timeline_facts facts;
	struct modules *modules;
	struct first_pass first_pass;
	struct trace_setup setup;
	struct trace_streams *streams;
	struct sideband *sideband;
	struct merge *merge;
	/* For a live trace: the first pass goes on through this, ahead of `sideband`. */
	struct sideband *leading;
	int64_t idle_time;
	bool is_idle, has_reached_limit;
	const struct timeline_options *options;
	unsigned items;
	/* For a second pass, which borrows the modules and the first pass. */
	struct perfdata_file *file;
	enum decoder_method method;
	struct task_pool *pool;
	bool is_second_pass;
	/* Items before this time are left out. */
	uint64_t start_time;
};

G_GNUC_PRINTF(2, 3) static void note(struct timeline *timeline, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_ptr_array_add(timeline->facts.notes, printable_copy(line));
}

static bool has_processor_ring(const struct trace_streams *streams)
{
	return trace_streams_count(streams) &&
	       trace_streams_source(streams, 0)->cpu != PERFDATA_NO_ID;
}

/* perf writes them last. */
static bool lacks_formats(const struct perfdata_file *file)
{
	return file->is_cut_short && !file->metadata.syscalls.enter.is_known &&
	       perfdata_attrs_of_type(&file->metadata.attrs, PERF_TYPE_TRACEPOINT);
}

static void gather_notes(struct timeline *timeline, const struct perfdata_file *file)
{
	const struct timeline_facts *facts = &timeline->facts;
	for (guint i = 0; i < file->metadata.notes->len; i++)
		note(timeline, "%s", (const char *)file->metadata.notes->pdata[i]);
	const GPtrArray *jit_notes = jit_catalog_notes(modules_jit(timeline->modules));
	for (guint i = 0; i < jit_notes->len; i++)
		note(timeline, "%s", (const char *)jit_notes->pdata[i]);
	if (file->is_cut_short)
		note(timeline, "%s is cut short; showing all that it holds", file->name);
	else if (file->may_be_cut_short && !file->damage_offset)
		note(timeline,
		     "%s ends within a pass of the recorder, so it may be cut short; showing all "
		     "that it holds",
		     file->name);
	if (file->damage_offset)
		note(timeline, "%s is damaged near byte %" PRIu64 "; showing what comes before",
		     file->name, file->damage_offset);
	if (timeline->first_pass.malformed_records)
		note(timeline, "%" PRIu64 " malformed records were skipped",
		     timeline->first_pass.malformed_records);
	const char *obstacle = trace_setup_find_obstacle(&file->metadata);
	if (obstacle)
		note(timeline, "%s has only syscalls to show: %s", file->name, obstacle);
	if (facts->has_branches && timeline->setup.config.has_kernel)
		note(timeline, "kernel-mode stretches of the trace are skipped");
	if (lacks_formats(file))
		note(timeline, "the tracepoints' formats were cut off, so syscalls have no names");
	else if (facts->has_branches && !facts->has_syscalls && !file->metadata.is_from_ptflow)
		note(timeline,
		     "the recording has no raw_syscalls events, so syscalls have no names");
	if (!facts->is_timed && has_processor_ring(timeline->streams))
		note(timeline, "the trace is per processor and has no time, so it cannot be put in "
			       "order or told apart by thread; all of it is shown as one thread");
}

static const char *recorded_reason(const struct perfdata_metadata *metadata)
{
	for (guint i = 0; i < metadata->notes->len; i++) {
		const char *line = metadata->notes->pdata[i];
		if (g_str_has_prefix(line, EXTENSION_NOTE_EMPTY))
			return line + strlen(EXTENSION_NOTE_EMPTY);
	}
	return NULL;
}

static void explain_emptiness(const struct timeline *timeline, const struct perfdata_file *file,
			      GError **error)
{
	const struct perfdata_metadata *metadata = &file->metadata;
	const char *why = "record with 'ptflow record', or with 'perf record -e intel_pt//u' or "
			  "'-e raw_syscalls:*'";
	if (trace_setup_find_obstacle(metadata))
		why = trace_setup_find_obstacle(metadata);
	else if (timeline->first_pass.was_suppressed_by_vmx)
		why = "VT-x kept Intel PT from running; record with --engine=syscalls";
	else if (file->is_cut_short || file->may_be_cut_short || file->damage_offset)
		why = "it is cut short or damaged; copy or record it again";
	else if (timeline->first_pass.stop.excess)
		why = timeline->first_pass.stop.excess;
	else if (recorded_reason(metadata))
		why = recorded_reason(metadata);
	else if (timeline->first_pass.lost_records || timeline->first_pass.trace_losses->len)
		why = "they were lost to a full ring; record again with a larger -m";
	else if (metadata->has_pt || metadata->syscalls.enter.is_known)
		why = "its target was idle, or a filter left everything out; record again";
	g_set_error(error, PERFDATA_FILE_ERROR, 0, "%s holds neither branches nor syscalls: %s",
		    file->name, why);
}

static bool has_any_segment(const struct trace_streams *streams)
{
	uint64_t time;
	for (size_t i = 0; i < trace_streams_count(streams); i++) {
		if (trace_streams_next_time(streams, i, &time))
			return true;
	}
	return false;
}

static bool learn_facts(struct timeline *timeline, const struct perfdata_file *file, GError **error)
{
	struct timeline_facts *facts = &timeline->facts;
	const struct first_pass *first_pass = &timeline->first_pass;
	facts->is_live = file->feed;
	if (facts->is_live && !timeline->leading) {
		facts->has_syscalls = facts->has_stacks = facts->is_timed = true;
		return true;
	}
	facts->has_branches = facts->is_live || has_any_segment(timeline->streams);
	/* A target that made no syscall is shown as one that did, by its stacks. */
	bool has_only_found = !facts->has_branches && first_pass->has_found_threads;
	facts->has_syscalls = facts->is_live || first_pass->syscalls || has_only_found;
	facts->has_stacks = first_pass->syscalls_with_stack || has_only_found;
	facts->has_cgroups = first_pass->has_cgroups;
	const GPtrArray *threads = threads_all(first_pass->threads);
	for (guint i = 0, tasks = 0; i < threads->len && !facts->has_several_threads; i++) {
		tasks += ((const struct recorded_thread *)threads->pdata[i])->identity->tid > 0;
		facts->has_several_threads = tasks > 1;
	}
	facts->is_timed = facts->has_branches ? timeline->setup.is_timed
					      : first_pass->syscalls_are_timed || has_only_found;
	facts->tick = timeline->setup.tick;
	facts->counts_instructions = timeline->setup.config.counts_instructions;
	facts->lists_brief_calls = timeline->setup.lists_brief_calls;
	facts->has_cycles = timeline->setup.has_cycles;
	facts->is_filtered = timeline->setup.is_filtered;
	facts->compresses_returns = timeline->setup.compresses_returns;
	facts->mtc_period = timeline->setup.config.mtc_period;
	if (!facts->has_branches && !facts->has_syscalls) {
		explain_emptiness(timeline, file, error);
		return false;
	}
	if (!facts->is_live)
		gather_notes(timeline, file);
	return true;
}

static void start_merge(struct timeline *timeline)
{
	timeline->sideband = sideband_create(
		timeline->file, timeline->modules, &timeline->first_pass.distant_syscalls,
		timeline->file->feed ? SIDEBAND_LIVE : SIDEBAND_REPLAY, timeline->pool);
	sideband_stop_at(timeline->sideband, &timeline->first_pass.stop);
	if (timeline->options->omits_exits && !timeline->file->metadata.has_pt &&
	    !timeline->file->feed)
		sideband_omit_exits(timeline->sideband);
	timeline->merge = merge_create(timeline->sideband, timeline->streams, &timeline->setup,
				       timeline->facts.has_syscalls);
}

/* Reads the first round, which says whether there is a trace. NULL if there is none. */
static struct sideband *create_leading(struct timeline *timeline)
{
	struct sideband *leading =
		sideband_create(timeline->file, timeline->modules,
				&timeline->first_pass.distant_syscalls, SIDEBAND_FIRST_PASS, NULL);
	sideband_peek(leading);
	if (!timeline->file->metadata.has_pt)
		g_clear_pointer(&leading, sideband_destroy);
	return leading;
}

/* Takes in what a live trace has gained, so that the file is needed for none of it. */
static void extend_trace(struct timeline *timeline)
{
	GArray *chunks = timeline->file->metadata.chunks;
	first_pass_continue(&timeline->first_pass, timeline->leading);
	trace_streams_extend(timeline->streams, chunks, &timeline->first_pass,
			     !timeline->file->is_growing);
	g_array_set_size(chunks, 0);
	merge_extend(timeline->merge);
}

struct timeline *timeline_create(struct perfdata_file *file, const struct timeline_options *options,
				 struct task_pool *pool, GError **error)
{
	g_autoptr(Timeline) timeline = g_new0(struct timeline, 1);
	struct first_pass *first_pass = &timeline->first_pass;
	timeline->facts.notes = g_ptr_array_new_with_free_func(g_free);
	timeline->file = file;
	timeline->options = options;
	timeline->method = options->decoder;
	timeline->pool = pool;
	timeline->modules = modules_create(&file->metadata, &options->binaries);
	first_pass_init(first_pass);
	if (file->feed)
		timeline->leading = create_leading(timeline);
	else
		first_pass_run(first_pass, file, timeline->modules, pool);
	/* What describes generated code is saved after that code has run. */
	if (!file->feed && (g_hash_table_size(file->metadata.perf_maps) ||
			    g_hash_table_size(file->metadata.jitdumps))) {
		first_pass_deinit(first_pass);
		first_pass_init(first_pass);
		first_pass_run(first_pass, file, timeline->modules, pool);
	}
	if (!perfdata_file_check_supported(file, error))
		return NULL;

	timeline->setup = trace_setup_read(&file->metadata);
	timeline->setup.config.reports_crossings = options->reports_inlining;
	timeline->setup.is_cut_short = file->is_cut_short || file->damage_offset;
	timeline->setup.is_live = file->feed;
	timeline->setup.lists_brief_calls =
		options->lists_brief_calls && !timeline->setup.config.counts_instructions;
	timeline->streams = trace_streams_create(&file->metadata, first_pass, &timeline->setup,
						 options->decoder, pool);
	if (!learn_facts(timeline, file, error))
		return NULL;
	start_merge(timeline);
	if (timeline->leading)
		extend_trace(timeline);
	return g_steal_pointer(&timeline);
}

static struct timeline *create_from(const struct timeline *first, uint64_t start_time)
{
	struct timeline *timeline = g_memdup2(first, sizeof(*first));
	timeline->is_second_pass = true;
	timeline->is_idle = timeline->has_reached_limit = false;
	timeline->start_time = start_time;
	timeline->streams =
		trace_streams_create(&timeline->file->metadata, &timeline->first_pass,
				     &timeline->setup, timeline->method, timeline->pool);
	if (start_time)
		trace_streams_skip_to(timeline->streams, start_time);
	start_merge(timeline);
	return timeline;
}

struct timeline *timeline_create_again(const struct timeline *first)
{
	return create_from(first, first->start_time);
}

static uint64_t trace_size(const struct perfdata_metadata *metadata)
{
	uint64_t size = 0;
	for (guint i = 0; i < metadata->chunks->len; i++)
		size += g_array_index(metadata->chunks, struct perfdata_chunk, i).size;
	return size;
}

struct timeline *timeline_create_ending(const struct timeline *first, uint64_t size)
{
	const struct first_pass *first_pass = &first->first_pass;
	if (first_pass->stop.excess)
		return NULL;
	if (first->facts.is_live || !first->facts.has_branches || !first->facts.is_timed ||
	    first_pass->first_time >= first_pass->last_time)
		return NULL;
	uint64_t endings = trace_size(&first->file->metadata) / size;
	if (endings < MIN_ENDINGS_PER_TRACE)
		return NULL;
	return create_from(first,
			   first_pass->last_time -
				   (first_pass->last_time - first_pass->first_time) / endings);
}

bool timeline_is_ending(const struct timeline *timeline)
{
	return timeline->start_time;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	merge_destroy(timeline->merge);
	sideband_destroy(timeline->sideband);
	sideband_destroy(timeline->leading);
	trace_streams_destroy(timeline->streams);
	if (!timeline->is_second_pass) {
		first_pass_deinit(&timeline->first_pass);
		modules_destroy(timeline->modules);
		g_ptr_array_unref(timeline->facts.notes);
	}
	g_free(timeline);
}

const struct timeline_facts *timeline_facts(const struct timeline *timeline)
{
	return &timeline->facts;
}

/* `item` is NULL at the end. */
static void report_progress(struct timeline *timeline, const struct timeline_item *item)
{
	const struct timeline_options *options = timeline->options;
	if (!options->progress || timeline->is_second_pass || timeline->facts.is_live ||
	    (item && ++timeline->items % ITEMS_PER_PROGRESS))
		return;
	uint64_t first = timeline->first_pass.first_time;
	uint64_t last = timeline->first_pass.last_time;
	uint64_t time = !item						 ? last
			: item->type == TIMELINE_BRANCHES && item->count ? item->branches->time
									 : item->time;
	if (first < last && time >= first)
		options->progress((double)(time - first) / (double)(last - first),
				  options->progress_context);
}

static void await_more(struct timeline *timeline)
{
	int64_t start = g_get_monotonic_time();
	sideband_await(timeline->sideband);
	if (timeline->leading)
		extend_trace(timeline);
	sideband_add_time_waited(timeline->sideband, g_get_monotonic_time() - start);
}

static bool is_too_soon_to_idle(struct timeline *timeline)
{
	if (!timeline->leading || !sideband_expects_more(timeline->sideband))
		return false;
	int64_t now = g_get_monotonic_time();
	if (now - timeline->idle_time < MIN_US_BETWEEN_IDLES)
		return true;
	timeline->idle_time = now;
	return false;
}

bool timeline_next(struct timeline *timeline, struct timeline_item *ret)
{
	if (timeline->has_reached_limit)
		return false;
	do {
		if (timeline->is_idle && timeline->facts.is_live)
			await_more(timeline);
		timeline->is_idle = !merge_next(timeline->merge, ret);
	} while (timeline->is_idle ? is_too_soon_to_idle(timeline)
				   : ret->time < timeline->start_time);
	report_progress(timeline, timeline->is_idle ? NULL : ret);
	if (!timeline->is_idle) {
		timeline->has_reached_limit =
			ret->type == TIMELINE_GAP && ret->gap.reason == GAP_LIMIT;
		return true;
	}
	*ret = (struct timeline_item){ .type = TIMELINE_IDLE };
	return sideband_expects_more(timeline->sideband);
}

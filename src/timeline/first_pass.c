#include "timeline/first_pass.h"

#include "perfdata/input_limits.h"
#include "perfdata/scan.h"
#include "timeline/side_items.h"
#include "timeline/syscall_pairing.h"

#include <signal.h>

static void note_signal(struct first_pass *first_pass, const struct recorded_thread *thread,
			const struct signal_delivery *signal)
{
	const struct last_fault *last =
		g_hash_table_lookup(first_pass->last_faults, thread->process);
	/* A fault's handler often aborts. */
	if (!signal_is_fault(signal) &&
	    (signal->number != SIGABRT || (last && signal_is_fault(&last->signal))))
		return;
	struct last_fault fault = { thread, *signal };
	fault.signal.space = process_space(thread->process);
	g_hash_table_insert(first_pass->last_faults, thread->process,
			    g_memdup2(&fault, sizeof(fault)));
}

static void note_time(struct first_pass *first_pass, uint64_t time)
{
	if (time && (!first_pass->first_time || time < first_pass->first_time))
		first_pass->first_time = time;
	first_pass->last_time = MAX(first_pass->last_time, time);
}

static void add_skipped(struct first_pass *first_pass, const struct skipped_samples *skipped)
{
	first_pass->syscalls += skipped->entries;
	first_pass->syscalls_with_stack += skipped->entries_with_stack;
	first_pass->syscall_bytes += skipped->bytes;
	first_pass->has_cgroups |= skipped->has_cgroups;
	note_time(first_pass, skipped->first_time);
	note_time(first_pass, skipped->last_time);
}

static void take_event(struct first_pass *first_pass, const struct side_event *event, bool has_pt)
{
	struct recorded_thread *thread = threads_apply(first_pass->threads, event);
	if (has_pt)
		schedule_apply(first_pass->schedule, event, thread);
	note_time(first_pass, event->time);

	switch (event->type) {
	case SIDE_LOST:
	case SIDE_THREAD_LOST:
		first_pass->lost_records += event->lost;
		break;
	case SIDE_SYSCALL:
	case SIDE_SYSCALL_EXIT:
		first_pass->syscalls += side_event_stands_for_call(thread, event);
		first_pass->syscall_bytes += event->record_size;
		first_pass->syscalls_with_stack +=
			event->type == SIDE_SYSCALL && event->syscall->stack.size > 1;
		first_pass->syscalls_are_timed |= event->time != 0;
		first_pass->has_cgroups |= event->syscall->cgroup != 0;
		break;
	case SIDE_SIGNAL:
		note_signal(first_pass, thread, &event->signal);
		break;
	case SIDE_FOUND:
		first_pass->has_found_threads = true;
		break;
	case SIDE_OVERHEAD:
		first_pass->overhead += event->overhead;
		break;
	case SIDE_CGROUP:
		first_pass->has_cgroups = true;
		break;
	case SIDE_TRACE_TRUNCATED:
	case SIDE_TRACE_PARTIAL: {
		bool is_vmx = event->type == SIDE_TRACE_PARTIAL;
		struct trace_loss loss = { event->cpu, event->tid, event->trace_offset,
					   is_vmx ? HOLE_VMX : HOLE_LOST };
		g_array_append_val(first_pass->trace_losses, loss);
		first_pass->was_suppressed_by_vmx |= is_vmx;
		break;
	}
	default:
		break;
	}
}

void first_pass_init(struct first_pass *first_pass)
{
	*first_pass = (struct first_pass){
		.threads = threads_create(),
		.schedule = schedule_create(),
		.trace_losses = g_array_new(false, false, sizeof(struct trace_loss)),
		.last_faults = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	syscall_pairing_init_distant(&first_pass->distant_syscalls);
}

/* Keeps a recording to the first LIMIT_STREAMS streams of trace. */
struct stream_census {
	GHashTable *admitted;
	guint checked_chunks;
};

/* Drops the chunks of any further stream, and returns whether there were some. */
static bool drop_excess_streams(struct stream_census *census, GArray *chunks)
{
	guint kept = census->checked_chunks;
	guint count = chunks->len;
	for (guint i = kept; i < count; i++) {
		struct perfdata_chunk chunk = g_array_index(chunks, struct perfdata_chunk, i);
		void *stream = GUINT_TO_POINTER(chunk.stream);
		if (g_hash_table_size(census->admitted) < LIMIT_STREAMS)
			g_hash_table_add(census->admitted, stream);
		if (g_hash_table_contains(census->admitted, stream))
			g_array_index(chunks, struct perfdata_chunk, kept++) = chunk;
	}
	census->checked_chunks = kept;
	if (kept < count)
		g_array_set_size(chunks, kept);
	return kept < count;
}

static const char *word_excess(unsigned limit, const char *what)
{
	g_autofree char *text = g_strdup_printf(
		"the rest is not read: more than %u %s, which is the limit", limit, what);
	return g_intern_string(text);
}

static const char *find_excess(const struct first_pass *first_pass, struct stream_census *census,
			       struct perfdata_file *file)
{
	uint64_t position = first_pass->stop.position;
	if (drop_excess_streams(census, file->metadata.chunks))
		file->streams_fit_until = MIN(file->streams_fit_until, position);
	if (threads_all(first_pass->threads)->len > LIMIT_THREADS)
		return word_excess(LIMIT_THREADS, "threads");
	if (threads_count_spaces(first_pass->threads) > LIMIT_MAPPINGS)
		return word_excess(LIMIT_MAPPINGS, "mappings");
	if (position >= file->streams_fit_until)
		return word_excess(LIMIT_STREAMS, "trace streams");
	return NULL;
}

static void check_path(struct perfdata_file *file, const struct side_event *event)
{
	if (event->type == SIDE_MAP &&
	    module_path_length(event->mapping.module) > LIMIT_PATH_LENGTH)
		perfdata_file_refuse(file,
				     "names a path of more than %d bytes, which is the limit; copy "
				     "or record it again",
				     LIMIT_PATH_LENGTH);
}

/* Saved code, and some of the trace, lie later in the file than the events that need them. */
static void read_remaining_metadata(struct perfdata_file *file)
{
	struct perfdata_scan *scan = perfdata_scan_create(file);
	for (struct scanned_record record; perfdata_scan_next_any(scan, &record);)
		continue;
	perfdata_scan_destroy(scan);
}

void first_pass_run(struct first_pass *first_pass, struct perfdata_file *file,
		    struct modules *modules, struct task_pool *pool)
{
	struct sideband *sideband = sideband_create(file, modules, &first_pass->distant_syscalls,
						    SIDEBAND_FIRST_PASS, pool);
	g_autoptr(GHashTable) admitted = g_hash_table_new(NULL, NULL);
	struct stream_census census = { admitted };
	struct sideband_stop *stop = &first_pass->stop;
	struct skipped_samples skipped = { 0 };
	/* With a jitdump, the mere passing of time changes an address space. */
	if (!g_hash_table_size(file->metadata.jitdumps))
		sideband_skip_routine(sideband, &skipped);
	for (const struct side_event *event;
	     !file->refusal && !stop->excess && (event = sideband_peek(sideband));
	     sideband_pop(sideband)) {
		take_event(first_pass, event, file->metadata.has_pt);
		check_path(file, event);
		*stop = (struct sideband_stop){ sideband_position(sideband), first_pass->last_time,
						event->pid, event->tid };
		stop->excess = find_excess(first_pass, &census, file);
	}
	add_skipped(first_pass, &skipped);
	first_pass->malformed_records = sideband_malformed_records(sideband);
	sideband_destroy(sideband);
	if (stop->excess)
		read_remaining_metadata(file);
	const char *late_excess = find_excess(first_pass, &census, file);
	stop->excess = stop->excess ?: late_excess;
}

void first_pass_continue(struct first_pass *first_pass, struct sideband *sideband)
{
	for (const struct side_event *event; (event = sideband_peek(sideband));
	     sideband_pop(sideband))
		take_event(first_pass, event, true);
	/* They would pile up, and live output shows such calls as blocked. */
	id_map_clear(&first_pass->distant_syscalls);
}

void first_pass_deinit(struct first_pass *first_pass)
{
	threads_destroy(first_pass->threads);
	schedule_destroy(first_pass->schedule);
	g_array_unref(first_pass->trace_losses);
	id_map_deinit(&first_pass->distant_syscalls);
	g_hash_table_unref(first_pass->last_faults);
}

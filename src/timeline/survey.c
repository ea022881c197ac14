#include "timeline/survey.h"

#include "perfdata/ceilings.h"
#include "perfdata/scan.h"
#include "timeline/side_items.h"
#include "timeline/syscall_pairing.h"

static void take_event(struct survey *survey, const struct side_event *event, bool has_pt)
{
	struct thread *thread = threads_apply(survey->threads, event);
	if (has_pt)
		schedule_apply(survey->schedule, event, thread);
	if (event->time && (!survey->first_time || event->time < survey->first_time))
		survey->first_time = event->time;
	survey->last_time = MAX(survey->last_time, event->time);

	switch (event->type) {
	case SIDE_LOST:
	case SIDE_THREAD_LOST:
		survey->lost_records += event->lost;
		break;
	case SIDE_SYSCALL:
	case SIDE_SYSCALL_EXIT:
		survey->syscalls += side_event_stands_for_call(thread, event);
		survey->syscalls_with_stack +=
			event->type == SIDE_SYSCALL && event->syscall->stack.size > 1;
		survey->syscalls_are_timed |= event->time != 0;
		survey->has_cgroups |= event->syscall->cgroup != 0;
		break;
	case SIDE_CGROUP:
		survey->has_cgroups = true;
		break;
	case SIDE_TRACE_TRUNCATED:
	case SIDE_TRACE_PARTIAL: {
		bool is_vmx = event->type == SIDE_TRACE_PARTIAL;
		struct trace_loss loss = { event->cpu, event->tid, event->trace_offset,
					   is_vmx ? HOLE_VMX : HOLE_LOST };
		g_array_append_val(survey->trace_losses, loss);
		survey->was_suppressed_by_vmx |= is_vmx;
		break;
	}
	default:
		break;
	}
}

void survey_init(struct survey *survey)
{
	*survey = (struct survey){
		.threads = threads_create(),
		.schedule = schedule_create(),
		.trace_losses = g_array_new(false, false, sizeof(struct trace_loss)),
		.distant_syscalls = syscall_pairing_create_distant(),
	};
}

static void check_count(struct perfdata_file *file, uint64_t count, unsigned limit,
			const char *what)
{
	if (count > limit)
		perfdata_file_refuse(file, "has more than %u %s, which is the limit; record less",
				     limit, what);
}

static void check_limits(const struct survey *survey, struct perfdata_file *file,
			 const struct side_event *event)
{
	check_count(file, threads_all(survey->threads)->len, LIMIT_THREADS, "threads");
	check_count(file, threads_count_spaces(survey->threads), LIMIT_MAPPINGS, "mappings");
	if (event->type == SIDE_MAP &&
	    module_path_length(event->mapping.module) > LIMIT_PATH_LENGTH)
		perfdata_file_refuse(file,
				     "names a path of more than %d bytes, which is the limit; copy "
				     "or record it again",
				     LIMIT_PATH_LENGTH);
}

static guint count_streams(const GArray *chunks)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < chunks->len; i++)
		g_hash_table_add(
			seen,
			GUINT_TO_POINTER(g_array_index(chunks, struct perfdata_chunk, i).stream));
	return g_hash_table_size(seen);
}

void survey_run(struct survey *survey, struct perfdata_file *file, struct modules *modules)
{
	struct sideband *sideband =
		sideband_create(file, modules, survey->distant_syscalls, SIDEBAND_SURVEY);
	for (const struct side_event *event; !file->refusal && (event = sideband_peek(sideband));
	     sideband_pop(sideband)) {
		take_event(survey, event, file->metadata.has_pt);
		check_limits(survey, file, event);
	}
	check_count(file, count_streams(file->metadata.chunks), LIMIT_STREAMS, "trace streams");
	survey->malformed_records = sideband_malformed_records(sideband);
	sideband_destroy(sideband);
}

void survey_deinit(struct survey *survey)
{
	threads_destroy(survey->threads);
	schedule_destroy(survey->schedule);
	g_array_unref(survey->trace_losses);
	g_hash_table_unref(survey->distant_syscalls);
}

uint64_t survey_count_syscall_bytes(struct perfdata_file *file)
{
	const struct syscall_layout *layout = &file->metadata.syscalls;
	struct perfdata_scan *scan = perfdata_scan_create(file);
	uint64_t bytes = 0;
	struct cursor record;
	enum perfdata_scan_result result;
	while ((result = perfdata_scan_next(scan, &record)) != PERFDATA_SCAN_END) {
		struct perf_event_header header = { 0 };
		if (result != PERFDATA_SCAN_ROUND_END)
			cursor_copy(&record, &header, sizeof(header));
		if (header.type != PERF_RECORD_SAMPLE)
			continue;
		const struct perf_event_attr *attr =
			perfdata_attrs_of_record(&file->metadata.attrs, header.type, record);
		if (attr && attr->type == PERF_TYPE_TRACEPOINT &&
		    (attr->config == layout->enter.id || attr->config == layout->exit.id))
			bytes += header.size;
	}
	perfdata_scan_destroy(scan);
	return bytes;
}

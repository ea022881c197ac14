#include "timeline/first_pass.h"

#include "perfdata/input_limits.h"
#include "timeline/side_items.h"
#include "timeline/syscall_pairing.h"

static void take_event(struct first_pass *first_pass, const struct side_event *event, bool has_pt)
{
	struct recorded_thread *thread = threads_apply(first_pass->threads, event);
	if (has_pt)
		schedule_apply(first_pass->schedule, event, thread);
	if (event->time && (!first_pass->first_time || event->time < first_pass->first_time))
		first_pass->first_time = event->time;
	first_pass->last_time = MAX(first_pass->last_time, event->time);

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

static void check_limits(const struct first_pass *first_pass, struct perfdata_file *file,
			 const struct side_event *event)
{
	check_count(file, threads_all(first_pass->threads)->len, LIMIT_THREADS, "threads");
	check_count(file, threads_count_spaces(first_pass->threads), LIMIT_MAPPINGS, "mappings");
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

void first_pass_run(struct first_pass *first_pass, struct perfdata_file *file,
		    struct modules *modules)
{
	struct sideband *sideband =
		sideband_create(file, modules, first_pass->distant_syscalls, SIDEBAND_FIRST_PASS);
	for (const struct side_event *event; !file->refusal && (event = sideband_peek(sideband));
	     sideband_pop(sideband)) {
		take_event(first_pass, event, file->metadata.has_pt);
		check_limits(first_pass, file, event);
	}
	check_count(file, count_streams(file->metadata.chunks), LIMIT_STREAMS, "trace streams");
	first_pass->malformed_records = sideband_malformed_records(sideband);
	sideband_destroy(sideband);
}

void first_pass_continue(struct first_pass *first_pass, struct sideband *sideband)
{
	for (const struct side_event *event; (event = sideband_peek(sideband));
	     sideband_pop(sideband))
		take_event(first_pass, event, true);
	/* They would pile up, and live output shows such calls as blocked. */
	g_hash_table_remove_all(first_pass->distant_syscalls);
}

void first_pass_deinit(struct first_pass *first_pass)
{
	threads_destroy(first_pass->threads);
	schedule_destroy(first_pass->schedule);
	g_array_unref(first_pass->trace_losses);
	g_hash_table_unref(first_pass->distant_syscalls);
}

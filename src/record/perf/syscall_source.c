#include "record/perf/syscall_source.h"

#include "perfdata/record_layouts.h"
#include "record/core/error.h"
#include "record/perf/bpf/program.h"
#include "record/perf/bpf/reader.h"
#include "record/perf/syscall_events.h"
#include "record/sink/sample_events.h"
#include "record/target/cgroup_tree.h"

#include <inttypes.h>

struct syscall_source {
	const struct engine_request *request;
	bool with_stacks;
	/* One of these two; and with the second, why not the first. */
	struct syscall_bpf *bpf;
	struct syscall_events *tracepoints;
	GError *no_bpf;
	/* The events that the BPF program writes to belong to CPUs, not to tasks. */
	struct target cpus;
	/* NULL if the samples are in the engine's rings, or in the BPF program's own. */
	struct event_set *set;
	/* For the latter, which it has with stacks: their size, and a stack_mirror for each. */
	size_t ring_size;
	struct data_ring *rings;
	GPtrArray *mirrors;
	struct sink *sink;
	/* Of the newest record. */
	uint64_t time;
};

static struct ring_sizes sample_ring_sizes(const struct syscall_source *source,
					   const struct target *target)
{
	struct ring_sizes wish = source->request->ring_sizes;
	return source->with_stacks ? ring_sizes_for_stacks(wish, target->ring_count)
				   : ring_sizes_choose(wish, target->ring_count, false);
}

G_STATIC_ASSERT(offsetof(struct syscall_bpf_ring, head) ==
			offsetof(struct perf_event_mmap_page, data_head) &&
		offsetof(struct syscall_bpf_ring, tail) ==
			offsetof(struct perf_event_mmap_page, data_tail));

/* Unlike perf's, these count against ptflow's cgroup, which the traced program may share. */
static size_t own_ring_size(const struct syscall_source *source, const struct target *target)
{
	size_t size = sample_ring_sizes(source, target).data;
	uint64_t ceiling = cgroup_memory_limit() / 4;
	while (size > SYSCALL_BPF_SEGMENT_BYTES && size * target->ring_count > ceiling)
		size /= 2;
	return size;
}

static void take_own_rings(struct syscall_source *source, const struct target *target, size_t size)
{
	source->ring_size = size;
	source->rings = g_new(struct data_ring, target->ring_count);
	source->mirrors = g_ptr_array_new_with_free_func(g_free);
	for (unsigned i = 0; i < target->ring_count; i++) {
		struct syscall_bpf_ring *ring;
		const uint8_t *bytes = syscall_bpf_ring(source->bpf, target, i, &ring);
		source->rings[i] = (struct data_ring){
			.page = (struct perf_event_mmap_page *)ring,
			.bytes = bytes,
			.size = syscall_bpf_ring_span(size),
			.segment_bits = (unsigned)__builtin_ctz(SYSCALL_BPF_SEGMENT_BYTES),
			.overhang = SYSCALL_BPF_OVERHANG_BYTES,
		};
		g_ptr_array_add(source->mirrors, stack_mirror_create());
	}
}

static bool open_bpf(struct syscall_source *source, const struct target *target, GError **error)
{
	if (source->request->bpf == RECORD_BPF_NEVER)
		return obstacle_set(error, NULL, "that takes BPF");
	size_t ring_size = source->with_stacks ? own_ring_size(source, target) : 0;
	source->bpf = syscall_bpf_create(source->request, target, ring_size, error);
	if (!source->bpf)
		return false;
	if (ring_size) {
		take_own_rings(source, target, ring_size);
		return true;
	}
	unsigned count = target->ring_count;
	target_init(&source->cpus, TARGET_CPUS, g_array_ref(target->cpus));
	target_add_slots(&source->cpus, -1);
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT,
					      .sample_type = PERF_SAMPLE_RAW };
	source->set = event_set_create("bpf-output", &attr, &source->cpus,
				       sample_ring_sizes(source, target), error);
	bool ok = source->set;
	for (unsigned i = 0; ok && i < count; i++)
		ok = syscall_bpf_add_ring(source->bpf, target->slots[i].cpu,
					  event_set_owner(source->set)->fds[i], error);
	return ok;
}

static bool open_tracepoints(struct syscall_source *source, const struct target *target,
			     GError **error)
{
	g_clear_pointer(&source->set, event_set_destroy);
	g_clear_pointer(&source->bpf, syscall_bpf_destroy);
	source->tracepoints = syscall_events_probe(source->request, error);
	if (!source->tracepoints || !source->with_stacks)
		return source->tracepoints;
	source->set = syscall_events_open_with_stacks(source->tracepoints, target,
						      sample_ring_sizes(source, target), error);
	return source->set;
}

struct syscall_source *syscall_source_create(const struct engine_request *request,
					     const struct target *target, bool with_stacks,
					     GError **error)
{
	struct syscall_source *source = g_new(struct syscall_source, 1);
	*source = (struct syscall_source){ .request = request, .with_stacks = with_stacks };
	bool may_do_without = request->bpf != RECORD_BPF_ONLY;
	if (open_bpf(source, target, may_do_without ? &source->no_bpf : error) ||
	    (may_do_without && open_tracepoints(source, target, error)))
		return source;
	syscall_source_destroy(source);
	return NULL;
}

void syscall_source_destroy(struct syscall_source *source)
{
	if (!source)
		return;
	syscall_bpf_destroy(source->bpf);
	g_free(source->rings);
	g_clear_pointer(&source->mirrors, g_ptr_array_unref);
	event_set_destroy(source->set);
	syscall_events_destroy(source->tracepoints);
	target_deinit(&source->cpus);
	g_clear_error(&source->no_bpf);
	g_free(source);
}

bool syscall_source_join(struct syscall_source *source, struct event_set *set, GError **error)
{
	return syscall_source_ring_size(source) ||
	       syscall_events_open(source->tracepoints, set, error);
}

void syscall_source_list_events(const struct syscall_source *source, GArray *events)
{
	if (syscall_source_ring_size(source))
		sample_events_append(events);
}

size_t syscall_source_ring_size(const struct syscall_source *source)
{
	return source->set ? source->set->sizes.data : source->ring_size;
}

const struct event_set *syscall_source_rings(const struct syscall_source *source)
{
	return source->set;
}

/* Takes any thread's if `tid` is 0. */
static bool mark_unreported_loss(struct syscall_source *source, int32_t tid, int32_t cpu)
{
	struct syscall_bpf_loss loss;
	if (!syscall_bpf_take_loss(source->bpf, &tid, &loss))
		return false;
	struct extension_event event = {
		.time = source->time, .pid = loss.pid, .tid = tid, .cpu = cpu, .value = loss.count
	};
	sink_add_event(source->sink, EXTENSION_EVENT_LOST, &event);
	return true;
}

static void take_bpf_sample(void *context, const struct perf_event_header *record, unsigned ring)
{
	struct syscall_source *source = context;
	source->time = ((const struct ring_sample *)record)->time;
	syscall_bpf_read_sample(record, source->mirrors ? source->mirrors->pdata[ring] : NULL,
				source->sink);
}

static void end_bpf_thread(void *context, const struct perfdata_writer_trailer *trailer)
{
	struct syscall_source *source = context;
	source->time = trailer->time;
	if ((int32_t)trailer->tid > 0)
		mark_unreported_loss(source, (int32_t)trailer->tid, (int32_t)trailer->cpu);
}

static void clear_bpf_alarm(void *context)
{
	struct syscall_source *source = context;
	syscall_bpf_clear_alarm(source->bpf);
}

static void stop_bpf(void *context)
{
	struct syscall_source *source = context;
	syscall_bpf_set_running(source->bpf, false);
}

static void finish_bpf(void *context)
{
	struct syscall_source *source = context;
	while (mark_unreported_loss(source, 0, -1))
		continue;
	struct perfdata_writer_trailer nobody = { UINT32_MAX, UINT32_MAX, source->time,
						  .id = SAMPLE_EVENTS_ENTER_ID };
	uint64_t strays = syscall_bpf_stray_losses(source->bpf);
	if (strays)
		sink_add_lost(source->sink, strays, &nobody);
	uint64_t skipped = syscall_bpf_skipped_runs(source->bpf);
	if (skipped)
		messages_note(source->sink->messages,
			      "up to %" PRIu64 " records are missing without a mark: this kernel "
			      "skips a BPF program while another task is preempted in it",
			      skipped);
}

static void take_perf_sample(void *context, const struct perf_event_header *record,
			     G_GNUC_UNUSED unsigned ring)
{
	struct syscall_source *source = context;
	syscall_events_read_sample(source->tracepoints, record, source->sink);
}

struct drain_feed syscall_source_begin(struct syscall_source *source, struct sink *sink)
{
	source->sink = sink;
	struct drain_feed feed = { .set = source->set, .context = source };
	if (syscall_source_ring_size(source))
		sample_events_describe(sink->store.writer);
	else
		syscall_events_describe(source->tracepoints, sink->store.writer);
	if (source->tracepoints) {
		messages_note(
			sink->messages,
			"pointers are shown in place of strings and structures, and no signals "
			"or exit statuses: %s",
			source->no_bpf->message);
		syscall_events_note_gaps(source->tracepoints, sink);
		feed.take_sample = take_perf_sample;
		return feed;
	}
	syscall_bpf_set_running(source->bpf, true);
	feed.rings = source->rings;
	feed.counts_own_losses = true;
	feed.take_sample = take_bpf_sample;
	feed.end_thread = end_bpf_thread;
	feed.alarm_fd = syscall_bpf_alarm_fd(source->bpf);
	feed.clear_alarm = clear_bpf_alarm;
	feed.stop = stop_bpf;
	feed.finish = finish_bpf;
	return feed;
}

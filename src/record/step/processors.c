#include "record/step/processors.h"

#include "perfdata/writer_features.h"
#include "record/intake/sample_events.h"
#include "record/ptrace/waiter.h"

/* Any number that is not one of the kernel's fixed types would do. */
enum { PMU_TYPE = 8 };

#define EVENT_ID (SAMPLE_EVENTS_EXIT_ID + 1)

struct processors {
	struct intake *intake;
	GPtrArray *all;
	uint64_t time;
};

void processors_append_event(GArray *events)
{
	static const uint64_t id = EVENT_ID;
	const struct perfdata_writer_event event = {
		.name = "intel_pt//u",
		.attr = {
			.type = PMU_TYPE,
			.config = PT_STREAM_CONFIG,
			.sample_period = 1,
			.sample_type = PERFDATA_WRITER_SAMPLE_TYPE | PERF_SAMPLE_IP,
			.sample_id_all = 1,
			.exclude_kernel = 1,
			.exclude_hv = 1,
			.context_switch = 1,
		},
		.ids = &id,
		.id_count = 1,
	};
	g_array_append_val(events, event);
}

static void describe_trace(struct perfdata_writer *writer)
{
	const uint64_t words[PERFDATA_PT_WORDS] = {
		[PERFDATA_PT_PMU_TYPE] = PMU_TYPE,
		[PERFDATA_PT_TIME_MULT] = 1,
		[PERFDATA_PT_CAP_USER_TIME_ZERO] = 1,
		[PERFDATA_PT_TSC_MASK] = PT_STREAM_TSC,
		[PERFDATA_PT_NORETCOMP_MASK] = PT_STREAM_NORETCOMP,
		[PERFDATA_PT_SWITCH_MODE] = PERFDATA_PT_SWITCH_PER_TASK,
		[PERFDATA_PT_PER_CPU] = 1,
	};
	perfdata_writer_add_feature(writer, PERFDATA_FEATURE_PMU_MAPPINGS,
				    perfdata_encode_pmu_mapping(PMU_TYPE, "intel_pt"));
	perfdata_writer_add_pt_info(writer, words, NULL);
}

static void destroy_cpu(void *pointer)
{
	struct virtual_cpu *cpu = pointer;
	pt_stream_destroy(cpu->stream);
	g_free(cpu);
}

static uint64_t flush_for_snapshot(void *processors)
{
	processors_flush(processors);
	return processors_now(processors);
}

struct processors *processors_create(struct intake *intake)
{
	struct processors *processors = g_new(struct processors, 1);
	*processors = (struct processors){ intake, g_ptr_array_new_with_free_func(destroy_cpu) };
	describe_trace(intake_writer(intake));
	intake_set_trace_source(intake, (struct trace_source){ flush_for_snapshot, processors });
	return processors;
}

void processors_destroy(struct processors *processors)
{
	g_ptr_array_unref(processors->all);
	g_free(processors);
}

uint64_t processors_now(struct processors *processors)
{
	uint64_t now = waiter_now();
	processors->time = MAX(processors->time + 1, now);
	return processors->time;
}

static void add_switch(struct processors *processors, const struct virtual_cpu *cpu, uint16_t misc)
{
	const struct {
		struct perf_event_header header;
		struct perfdata_writer_trailer trailer;
	} record = {
		{ PERF_RECORD_SWITCH, misc, sizeof(record) },
		{ (uint32_t)cpu->pid, (uint32_t)cpu->tid, processors_now(processors),
		  (uint32_t)cpu->number, .id = EVENT_ID },
	};
	intake_add_record(processors->intake, &record.header);
}

static struct virtual_cpu *find_free(GPtrArray *all)
{
	for (guint i = 0; i < all->len; i++) {
		struct virtual_cpu *cpu = all->pdata[i];
		if (!cpu->tid)
			return cpu;
	}
	struct virtual_cpu *cpu = g_new(struct virtual_cpu, 1);
	*cpu = (struct virtual_cpu){ (int32_t)all->len, pt_stream_create() };
	g_ptr_array_add(all, cpu);
	return cpu;
}

struct virtual_cpu *processors_acquire(struct processors *processors, int32_t pid, int32_t tid)
{
	struct virtual_cpu *cpu = find_free(processors->all);
	cpu->pid = pid;
	cpu->tid = tid;
	add_switch(processors, cpu, 0);
	return cpu;
}

void processors_release(struct processors *processors, struct virtual_cpu *cpu)
{
	pt_stream_interrupt(cpu->stream);
	add_switch(processors, cpu, PERF_RECORD_MISC_SWITCH_OUT);
	cpu->pid = cpu->tid = 0;
}

void processors_interrupt(struct processors *processors)
{
	for (guint i = 0; i < processors->all->len; i++)
		pt_stream_interrupt(((struct virtual_cpu *)processors->all->pdata[i])->stream);
}

void processors_flush(struct processors *processors)
{
	processors_interrupt(processors);
	for (guint i = 0; i < processors->all->len; i++) {
		struct virtual_cpu *cpu = processors->all->pdata[i];
		GByteArray *bytes = pt_stream_bytes(cpu->stream);
		if (!bytes->len)
			continue;
		const struct perfdata_auxtrace chunk = {
			.offset = cpu->written_bytes,
			.reference = processors_now(processors),
			.index = i,
			.tid = UINT32_MAX,
			.cpu = i,
		};
		intake_add_trace(processors->intake, chunk,
				 (struct iovec[2]){ { bytes->data, bytes->len } });
		cpu->written_bytes += bytes->len;
		g_byte_array_set_size(bytes, 0);
		cpu->wants_checkpoint = intake_wants_snapshots(processors->intake);
		if (cpu->wants_checkpoint)
			pt_stream_synchronise(cpu->stream);
	}
}

#include "record/synth/virtual_cpus.h"

#include "base/clock.h"
#include "perfdata/writer_features.h"
#include "record/sink/sample_events.h"

/* Any number that is not one of the kernel's fixed types would do. */
enum { PMU_TYPE = 8 };

/* Bits of the event's config. */
enum { CONFIG_BRANCHES = 1 | 1 << 13, CONFIG_TSC = 1 << 10, CONFIG_NORETCOMP = 1 << 11 };

#define EVENT_ID (SAMPLE_EVENTS_EXIT_ID + 1)

struct virtual_cpus {
	struct sink *sink;
	GPtrArray *all;
	struct trace_clock clock;
	bool has_tsc;
	/* The latest time, and the ticks that make a later one differ in nanoseconds too. */
	uint64_t ticks, least_step;
};

void virtual_cpus_append_event(GArray *events, bool compresses_returns)
{
	static const uint64_t id = EVENT_ID;
	const struct perfdata_writer_event event = {
		.name = "intel_pt//u",
		.attr = {
			.type = PMU_TYPE,
			.config = CONFIG_BRANCHES | CONFIG_TSC | (compresses_returns ? 0 : CONFIG_NORETCOMP),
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

static void describe_trace(struct perfdata_writer *writer, const struct trace_clock *clock)
{
	const uint64_t words[PERFDATA_PT_WORDS] = {
		[PERFDATA_PT_PMU_TYPE] = PMU_TYPE,
		[PERFDATA_PT_TIME_SHIFT] = clock->shift,
		[PERFDATA_PT_TIME_MULT] = clock->mult,
		[PERFDATA_PT_TIME_ZERO] = clock->zero,
		[PERFDATA_PT_CAP_USER_TIME_ZERO] = 1,
		[PERFDATA_PT_TSC_MASK] = CONFIG_TSC,
		[PERFDATA_PT_NORETCOMP_MASK] = CONFIG_NORETCOMP,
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

static uint64_t flush_for_snapshot(void *context)
{
	struct virtual_cpus *cpus = context;
	/* Threads that write their own trace run on meanwhile. */
	if (!cpus->has_tsc)
		virtual_cpus_interrupt(cpus);
	virtual_cpus_write_all(cpus);
	return virtual_cpus_now(cpus);
}

struct virtual_cpus *virtual_cpus_create(struct sink *sink, const struct trace_clock *tsc)
{
	struct virtual_cpus *cpus = g_new(struct virtual_cpus, 1);
	*cpus = (struct virtual_cpus){ sink, g_ptr_array_new_with_free_func(destroy_cpu) };
	cpus->clock = tsc ? *tsc : (struct trace_clock){ .mult = 1 };
	cpus->has_tsc = tsc;
	cpus->least_step =
		((UINT64_C(1) << cpus->clock.shift) + cpus->clock.mult - 1) / cpus->clock.mult;
	describe_trace(sink->store.writer, &cpus->clock);
	if (sink->store.snapshots) {
		sink->store.snapshots->flush_trace = flush_for_snapshot;
		sink->store.snapshots->trace_context = cpus;
	}
	return cpus;
}

void virtual_cpus_destroy(struct virtual_cpus *cpus)
{
	g_ptr_array_unref(cpus->all);
	g_free(cpus);
}

struct virtual_time virtual_cpus_advance(struct virtual_cpus *cpus, uint64_t ticks)
{
	cpus->ticks = MAX(cpus->ticks + cpus->least_step, ticks);
	return (struct virtual_time){ cpus->ticks, trace_clock_to_ns(&cpus->clock, cpus->ticks) };
}

uint64_t virtual_cpus_now(struct virtual_cpus *cpus)
{
	return virtual_cpus_advance(cpus, cpus->has_tsc ? 0 : clock_now()).ns;
}

uint64_t virtual_cpus_duration(const struct virtual_cpus *cpus, uint64_t ticks)
{
	return trace_clock_to_ns(&cpus->clock, ticks) - cpus->clock.zero;
}

static void add_switch(struct virtual_cpus *cpus, const struct virtual_cpu *cpu, uint16_t misc)
{
	const struct {
		struct perf_event_header header;
		struct perfdata_writer_trailer trailer;
	} record = {
		{ PERF_RECORD_SWITCH, misc, sizeof(record) },
		{ (uint32_t)cpu->pid, (uint32_t)cpu->tid, virtual_cpus_now(cpus),
		  (uint32_t)cpu->number, .id = EVENT_ID },
	};
	sink_add_record(cpus->sink, &record.header);
}

static struct virtual_cpu *find_free(GPtrArray *all, bool compresses_returns)
{
	for (guint i = 0; i < all->len; i++) {
		struct virtual_cpu *cpu = all->pdata[i];
		if (!cpu->tid)
			return cpu;
	}
	struct virtual_cpu *cpu = g_new(struct virtual_cpu, 1);
	*cpu = (struct virtual_cpu){ (int32_t)all->len, pt_stream_create(compresses_returns) };
	g_ptr_array_add(all, cpu);
	return cpu;
}

struct virtual_cpu *virtual_cpus_acquire(struct virtual_cpus *cpus, int32_t pid, int32_t tid)
{
	struct virtual_cpu *cpu = find_free(cpus->all, cpus->has_tsc);
	cpu->pid = pid;
	cpu->tid = tid;
	if (cpus->has_tsc)
		virtual_cpu_mark_checkpoint(cpu);
	add_switch(cpus, cpu, 0);
	return cpu;
}

void virtual_cpus_release(struct virtual_cpus *cpus, struct virtual_cpu *cpu)
{
	pt_stream_interrupt(cpu->stream);
	add_switch(cpus, cpu, PERF_RECORD_MISC_SWITCH_OUT);
	cpu->pid = cpu->tid = 0;
}

void virtual_cpus_retire(struct virtual_cpus *cpus, struct virtual_cpu *cpu)
{
	if (cpus->sink->store.snapshots) {
		pt_stream_drop_unplaced(cpu->stream);
		virtual_cpus_release(cpus, cpu);
		return;
	}
	add_switch(cpus, cpu, PERF_RECORD_MISC_SWITCH_OUT);
	cpu->tid = -1;
}

void virtual_cpus_add_stack_move(struct virtual_cpus *cpus, struct virtual_cpu *cpu,
				 enum stack_move move, uint64_t before, uint64_t after)
{
	pt_stream_interrupt(cpu->stream);
	struct extension_event event = { virtual_cpus_now(cpus), cpu->pid, cpu->tid, cpu->number,
					 EXTENSION_STACK_LOADED, after,	   before };
	if (move == STACK_MOVE_HANDLER) {
		event.code = EXTENSION_STACK_SAVED_FOR_HANDLER;
	} else if (move == STACK_MOVE_SETJMP) {
		event.code = EXTENSION_STACK_SAVED_FOR_CALLER;
		event.value += sizeof(uint64_t);
	}
	sink_add_event(cpus->sink, EXTENSION_EVENT_STACK_MOVE, &event);
}

void virtual_cpus_interrupt(struct virtual_cpus *cpus)
{
	for (guint i = 0; i < cpus->all->len; i++)
		pt_stream_interrupt(((struct virtual_cpu *)cpus->all->pdata[i])->stream);
}

void virtual_cpu_mark_checkpoint(struct virtual_cpu *cpu)
{
	cpu->wants_checkpoint = false;
	cpu->checkpoint = (uint32_t)MIN(cpu->checkpoint, pt_stream_size(cpu->stream));
}

static struct perfdata_auxtrace next_chunk(const struct virtual_cpus *cpus,
					   const struct virtual_cpu *cpu)
{
	return (struct perfdata_auxtrace){
		.offset = cpu->written_bytes,
		.reference = cpus->ticks,
		.index = (uint32_t)cpu->number,
		.tid = UINT32_MAX,
		.cpu = (uint32_t)cpu->number,
	};
}

void virtual_cpus_write(struct virtual_cpus *cpus, struct virtual_cpu *cpu)
{
	const struct iovec packets = pt_stream_take(cpu->stream);
	if (!packets.iov_len)
		return;
	sink_add_trace(cpus->sink, next_chunk(cpus, cpu), (struct iovec[2]){ packets });
	cpu->written_bytes += packets.iov_len;
}

/* Where returns are compressed, only the thread can make the PSB that a snapshot begins with. */
static void hold_for_snapshot(struct virtual_cpus *cpus, struct virtual_cpu *cpu, uint64_t time)
{
	struct pt_stream *earlier = pt_stream_split(cpu->stream);
	sink_hold_trace(cpus->sink, next_chunk(cpus, cpu), pt_stream_take(earlier), time,
			cpu->checkpoint);
	pt_stream_destroy(earlier);
	cpu->wants_checkpoint = true;
	if (cpus->has_tsc)
		cpu->checkpoint = BACKLOG_NO_CHECKPOINT;
	else
		pt_stream_synchronise(cpu->stream);
}

void virtual_cpus_write_all(struct virtual_cpus *cpus)
{
	for (guint i = 0; i < cpus->all->len; i++) {
		struct virtual_cpu *cpu = cpus->all->pdata[i];
		if (!pt_stream_size(cpu->stream))
			continue;
		uint64_t time = virtual_cpus_now(cpus);
		if (cpus->sink->store.snapshots)
			hold_for_snapshot(cpus, cpu, time);
		else
			virtual_cpus_write(cpus, cpu);
	}
}

void virtual_cpus_flush(struct virtual_cpus *cpus)
{
	virtual_cpus_interrupt(cpus);
	virtual_cpus_write_all(cpus);
}

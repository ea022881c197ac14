/*
 * The made-up processors of a trace made in software, and its clock. A traced thread has a
 * processor to itself, so threads run side by side as they would untraced.
 */
#pragma once

#include "decoder/config.h"
#include "record/sink/sink.h"
#include "record/synth/pt_stream.h"
#include "runtime/stack_moves.h"

struct virtual_cpu {
	int32_t number;
	struct pt_stream *stream;
	/* Its thread; 0 while it is free. */
	int32_t pid, tid;
	uint64_t written_bytes;
	/* A snapshot may begin with its next trace, and would need the open frames. */
	bool wants_checkpoint;
	/* As in struct backlog_entry, for that trace. */
	uint32_t checkpoint;
};

/* For an engine's `attach`: adds the PT event to an array of struct perfdata_writer_event. */
void virtual_cpus_append_event(GArray *events, bool compresses_returns);

/*
 * Borrows `sink`, and describes the trace to it. With `tsc`, the threads write the trace
 * themselves: it has compressed returns, and its clock moves only as they report. Else that is the
 * monotonic one.
 */
struct virtual_cpus *virtual_cpus_create(struct sink *sink, const struct trace_clock *tsc);
void virtual_cpus_destroy(struct virtual_cpus *cpus);

/* For a TSC packet, and for a record. */
struct virtual_time {
	uint64_t ticks, ns;
};

/* Moves the clock on to `ticks`, and by a nanosecond at least. */
struct virtual_time virtual_cpus_advance(struct virtual_cpus *cpus, uint64_t ticks);
/* In nanoseconds, and more at each call. */
uint64_t virtual_cpus_now(struct virtual_cpus *cpus);
uint64_t virtual_cpus_duration(const struct virtual_cpus *cpus, uint64_t ticks);

struct virtual_cpu *virtual_cpus_acquire(struct virtual_cpus *cpus, int32_t pid, int32_t tid);
void virtual_cpus_release(struct virtual_cpus *cpus, struct virtual_cpu *cpu);

/*
 * In place of a release, for a thread that ended nobody knows where. Its processor stays unused;
 * but with snapshots, whose memory is fixed, the trace ends at its last known position instead.
 */
void virtual_cpus_retire(struct virtual_cpus *cpus, struct virtual_cpu *cpu);

/* Interrupts the trace after such an instruction, and records the stack pointer around it. */
void virtual_cpus_add_stack_move(struct virtual_cpus *cpus, struct virtual_cpu *cpu,
				 enum stack_move move, uint64_t before, uint64_t after);

/* The open frames are on record, and the next packet will be a PSB. */
void virtual_cpu_mark_checkpoint(struct virtual_cpu *cpu);

/* These write out the trace so far. With snapshots, only the second may be used. */
void virtual_cpus_write(struct virtual_cpus *cpus, struct virtual_cpu *cpu);
void virtual_cpus_write_all(struct virtual_cpus *cpus);
/* Interrupts every trace. A decoder takes up new mappings where a trace starts again. */
void virtual_cpus_interrupt(struct virtual_cpus *cpus);
/* The same, and writes them out. */
void virtual_cpus_flush(struct virtual_cpus *cpus);

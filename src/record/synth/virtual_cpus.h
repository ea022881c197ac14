/*
 * The made-up processors of a step recording, and its clock. A stepped thread has a processor to
 * itself, so threads run side by side as they would untraced.
 */
#pragma once

#include "record/sink/sink.h"
#include "record/synth/pt_stream.h"

struct virtual_cpu {
	int32_t number;
	struct pt_stream *stream;
	/* Its thread; 0 while it is free. */
	int32_t pid, tid;
	uint64_t written_bytes;
	/* A snapshot may begin with its next trace, and would need the open frames. */
	bool wants_checkpoint;
};

/* For an engine's `attach`: adds the PT event to an array of struct perfdata_writer_event. */
void virtual_cpus_append_event(GArray *events);

/* Borrows `sink`, and describes the trace to it. */
struct virtual_cpus *virtual_cpus_create(struct sink *sink);
void virtual_cpus_destroy(struct virtual_cpus *cpus);

/* Nanoseconds of the monotonic clock, and more at each call. */
uint64_t virtual_cpus_now(struct virtual_cpus *cpus);

struct virtual_cpu *virtual_cpus_acquire(struct virtual_cpus *cpus, int32_t pid, int32_t tid);
void virtual_cpus_release(struct virtual_cpus *cpus, struct virtual_cpu *cpu);

/* Interrupts every trace. A decoder takes up new mappings where a trace starts again. */
void virtual_cpus_interrupt(struct virtual_cpus *cpus);
/* The same, and writes them out. */
void virtual_cpus_flush(struct virtual_cpus *cpus);

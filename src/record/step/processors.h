/*
 * The made-up processors of a step recording, and its clock. A stepped thread has a processor to
 * itself, so threads run side by side as they would untraced.
 */
#pragma once

#include "record/intake/intake.h"
#include "record/step/pt_stream.h"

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
void processors_append_event(GArray *events);

/* Borrows `intake`, and describes the trace to it. */
struct processors *processors_create(struct intake *intake);
void processors_destroy(struct processors *processors);

/* Nanoseconds of the monotonic clock, and more at each call. */
uint64_t processors_now(struct processors *processors);

struct virtual_cpu *processors_acquire(struct processors *processors, int32_t pid, int32_t tid);
void processors_release(struct processors *processors, struct virtual_cpu *cpu);

/* Interrupts every trace. A decoder takes up new mappings where a trace starts again. */
void processors_interrupt(struct processors *processors);
/* The same, and writes them out. */
void processors_flush(struct processors *processors);

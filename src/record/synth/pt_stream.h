/* The Intel PT that a processor would write for the instructions it is told of. */
#pragma once

#include "decoder/instruction.h"

#include <glib.h>

/* The event that describes such streams: TSC packets in nanoseconds, and no compressed returns. */
enum {
	PT_STREAM_TSC = 1 << 10,
	PT_STREAM_NORETCOMP = 1 << 11,
	PT_STREAM_CONFIG = 1 | 1 << 13 | PT_STREAM_TSC | PT_STREAM_NORETCOMP,
};

struct code_position {
	uint64_t address;
	enum pt_exec_mode mode;
};

struct pt_stream *pt_stream_create(void);
void pt_stream_destroy(struct pt_stream *stream);

bool pt_stream_is_enabled(const struct pt_stream *stream);
/* Has the next enable start with a PSB. */
void pt_stream_synchronise(struct pt_stream *stream);
void pt_stream_enable(struct pt_stream *stream, struct code_position position, uint64_t time);
/*
 * The next instruction has run and led to `next`. If it cannot lead there, the stream gets an
 * overflow in its place and is disabled. `next` is ignored for one that enters the kernel.
 */
void pt_stream_retire(struct pt_stream *stream, struct instruction instruction,
		      struct code_position next);
/* Disables the stream before its next instruction, if it is enabled. */
void pt_stream_interrupt(struct pt_stream *stream);

/* The packets so far, which the caller may take away while the stream is disabled. */
GByteArray *pt_stream_bytes(struct pt_stream *stream);

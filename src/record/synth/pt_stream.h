/* The Intel PT that a processor would write for the instructions it is told of. */
#pragma once

#include "decoder/instruction.h"

#include <glib.h>
#include <sys/uio.h>

struct code_position {
	uint64_t address;
	enum pt_exec_mode mode;
};

/* With `compresses_returns`, only the caller knows where a PSB may go. */
struct pt_stream *pt_stream_create(bool compresses_returns);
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

/* For a caller that makes the packets of branches itself, and then says where they have led. */
void pt_stream_append(struct pt_stream *stream, const uint8_t *packets, size_t size);
void pt_stream_move(struct pt_stream *stream, uint64_t address);
/* A TSC packet, and a PSB+ with one. */
void pt_stream_add_time(struct pt_stream *stream, uint64_t time);
void pt_stream_add_sync(struct pt_stream *stream, uint64_t time);
/* The next instruction that needs a packet has entered the kernel. */
void pt_stream_disable(struct pt_stream *stream);

size_t pt_stream_size(const struct pt_stream *stream);
/* Takes away the packets so far. They last until the next is added. */
struct iovec pt_stream_take(struct pt_stream *stream);
/* Forgets what was appended since the last move. */
void pt_stream_drop_unplaced(struct pt_stream *stream);
/*
 * Returns a new stream with the packets up to the last known position, and interrupts it there.
 * `stream` goes on from that position, without a PSB.
 */
struct pt_stream *pt_stream_split(struct pt_stream *stream);

/* A thread's side of its ring, and of its requests to the tracer. */
#pragma once

#include "runtime/packets.h"
#include "runtime/protocol.h"

/* Then nothing is written any more, and no request is answered. */
bool tracer_is_gone(void);
/* Returns once the tracer has done it. */
void ring_request(struct runtime_thread *thread, enum request request);

/* Waits for room. The caller fills in `pc`, `flags` and the `size` bytes that follow the record. */
struct ring_record *ring_reserve(struct runtime_thread *thread, enum ring_record_type type,
				 size_t size);
void ring_commit(struct runtime_thread *thread, struct ring_record *record, uint64_t tsc);

void ring_stage(struct runtime_thread *thread, struct packets packets);
/* Moves the staged trace, which leads up to `pc`, into the ring.  */
void ring_flush(struct runtime_thread *thread, unsigned flags);
/* RING_SYNC if a PSB is due, and then the return stack is emptied; otherwise 0. */
unsigned ring_sync_if_due(struct runtime_thread *thread);
/* Starts the trace at the thread's `pc`, with a PSB. */
void ring_start(struct runtime_thread *thread);
/* Makes a place where a snapshot can begin. `registers` must be those at `pc`. */
void ring_checkpoint_if_due(struct runtime_thread *thread);

/*
 * The recording to replay, as what happened and when. It is read without ptflow's own reader, so
 * that the two cannot share a mistake. Only plain files of traced tasks are understood: not
 * piped, compressed or system-wide ones.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct origin {
	uint32_t pid, tid, cpu;
	uint64_t time;
};

struct sample {
	uint64_t ip;
	const uint8_t *raw;
	uint32_t raw_size;
	uint64_t abi, register_mask;
	const uint8_t *registers;
};

/* A kernel record, less what depends on the event that reported it. */
struct happening {
	uint32_t type;
	uint16_t misc;
	struct origin origin;
	size_t order; /* in the file */
	union {
		struct {
			const uint8_t *body;
			size_t body_size;
		};
		struct sample sample;
		/* PERF_RECORD_AUX: the processor traces up to `end` in its stream, and stops. */
		struct {
			uint64_t end, flags;
		} stretch;
	};
};

/* All that one processor traced. */
struct stream {
	uint8_t *bytes;
	uint64_t size;
};

struct recording {
	struct happening *happenings; /* in time order */
	size_t count;
	struct stream *streams; /* by processor */
	size_t stream_count;
	uint64_t trace_size;
	uint32_t first_pid;
	uint64_t time_shift, time_mult, time_zero;
	bool has_time_zero;
};

/* A NULL path gives an empty recording. It lasts as long as the process. */
void recording_init(struct recording *recording, const char *path);
/* Moves all of it to a later time. */
void recording_delay(struct recording *recording, uint64_t nanoseconds);

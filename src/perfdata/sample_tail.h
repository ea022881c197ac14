/*
 * What ptflow adds to a raw_syscalls sample, after the last field that perf knows of.
 *
 * An entry's callchain is PERF_CONTEXT_USER, the address after the syscall instruction, and then
 * return addresses. After a signal trampoline's address, another PERF_CONTEXT_USER says that the
 * next one is where code was interrupted, rather than where a call returns to.
 */
#pragma once

#include <stdint.h>

enum { SAMPLE_TAIL_MAGIC = 0x5450 };
/* A capture's header has this many bytes, and starts with the 16-bit size of what follows it. */
enum { SAMPLE_TAIL_CAPTURE_HEADER = 4 };

enum sample_tail_flag {
	/* The call uses the i386 numbers. */
	SAMPLE_TAIL_I386 = 1 << 0,
	/* The callchain stops short of the thread's entry point. */
	SAMPLE_TAIL_STACK_CUT = 1 << 1,
	/* Attaching interrupted the call, and this is where the thread takes it up again. */
	SAMPLE_TAIL_BEGAN_EARLIER = 1 << 2,
	/* The first of its captures came in the thread's latest EXTENSION_EVENT_CAPTURES. */
	SAMPLE_TAIL_FOLLOWS_BATCHES = 1 << 3,
	/* Of an EXTENSION_EVENT_STACK: its leaf is a call that the recorder's --from matched. */
	SAMPLE_TAIL_STARTS_CALL = 1 << 4,
};

/*
 * Left out if it would say nothing. A batch of captures follows, as syscalls/capture_plan.h
 * describes it, and then zeros up to 8 bytes.
 */
struct sample_tail {
	uint16_t magic;
	uint8_t flags;
	uint8_t capture_count;
};

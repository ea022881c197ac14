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

enum sample_tail_flag {
	/* The call uses the i386 numbers. */
	SAMPLE_TAIL_I386 = 1 << 0,
	/* The callchain stops short of the thread's entry point. */
	SAMPLE_TAIL_STACK_CUT = 1 << 1,
	/* Attaching interrupted the call, and this is where the thread takes it up again. */
	SAMPLE_TAIL_BEGAN_EARLIER = 1 << 2,
};

/* Left out if it would say nothing. The captures follow unaligned, then zeros up to 8 bytes. */
struct sample_tail {
	uint16_t magic;
	uint8_t flags;
	uint8_t capture_count;
};

/* `size` bytes follow. The fields are those of struct syscall_capture. */
struct sample_tail_capture {
	uint16_t size;
	uint8_t argument;
	uint8_t flags;
};

/*
 * Reads a stopped thread's memory in as few syscalls as possible: ranges that are announced come
 * together with the first read, and whatever was read is kept until the next stop.
 */
#pragma once

#include "base/descriptor_words.h"
#include "record/ptrace/tracee.h"
#include "syscalls/captures.h"

struct tracee_memory *tracee_memory_create(void);
void tracee_memory_destroy(struct tracee_memory *memory);

/* Forgets everything, and turns to this thread. */
void tracee_memory_reset(struct tracee_memory *memory, pid_t tid);
/* A hint; the range need not be readable. */
void tracee_memory_expect(struct tracee_memory *memory, uint64_t address, size_t size);
/* Returns how many bytes, from the first on, could be read. */
size_t tracee_memory_read(struct tracee_memory *memory, uint64_t address, void *ret, size_t size);
/* For captures_take. It reads from the thread of the latest reset. */
struct capture_source tracee_memory_source(struct tracee_memory *memory, uint32_t string_limit,
					   enum descriptor_detail detail);
/* Since the reset, the kernel has denied access: the process is not dumpable. */
bool tracee_memory_was_denied(const struct tracee_memory *memory);

/* Turns to the thread, and gives what an unwinder needs of it. */
struct user_state tracee_memory_user_state(struct tracee_memory *memory,
					   const struct tracee *tracee,
					   const struct user_regs_struct *registers);

/* A word at a time: slow, but it reaches code that is not readable, and needs only ptrace. */
size_t tracee_memory_peek(pid_t tid, uint64_t address, uint8_t *ret, size_t size);
/* These two keep nothing, and succeed only for all of the bytes. */
bool tracee_memory_fetch(pid_t tid, uint64_t address, void *ret, size_t size);
bool tracee_memory_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

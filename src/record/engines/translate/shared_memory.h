/* The memory that the tracer shares with one program and its forks, and the way they wake it. */
#pragma once

#include "record/ptrace/tracer.h"
#include "runtime/protocol.h"

/* Takes over the memfd that thread `tid` has as `fd`. NULL, with errno set, on failure. */
struct shared_memory *shared_memory_open(pid_t tid, int fd, struct tracer *tracer);
struct shared_memory *shared_memory_ref(struct shared_memory *memory);
/* Accepts NULL. */
void shared_memory_unref(struct shared_memory *memory);
/* As /proc/PID/maps shows it. */
uint64_t shared_memory_inode(const struct shared_memory *memory);

/* Empties a slot for a new thread. NULL if it is no slot, has a thread, or cannot be mapped. */
struct runtime_thread *shared_memory_claim(struct shared_memory *memory, uint32_t slot);
/* Keeps the runtime from giving away the first `count` slots. */
void shared_memory_set_aside(struct shared_memory *memory, uint32_t count);
/* The runtime may give it to another thread. Also for a slot that it has only set aside. */
void shared_memory_free(struct shared_memory *memory, uint32_t slot);

/* Ends the wait of a thread that has made a request. */
void shared_memory_answer(struct runtime_thread *state);

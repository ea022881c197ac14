/* What the runtime has in place of a C library, since it shares none with the program. */
#pragma once

#include "runtime/protocol.h"

#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)

enum { PAGE = 4096 };

static inline struct runtime_setup *setup(void)
{
	return (struct runtime_setup *)RUNTIME_SETUP;
}

static inline uint64_t page_of(uint64_t address)
{
	return address & ~(uint64_t)(PAGE - 1);
}

static inline uint64_t read_tsc(void)
{
	return __builtin_ia32_rdtsc();
}

/* Returns a negative errno on failure. */
int64_t system_call(int64_t nr, const uint64_t args[SYSCALL_MAX_ARGS]);
#define SYSTEM_CALL(name, ...) system_call(SYS_##name, (uint64_t[SYSCALL_MAX_ARGS]){ __VA_ARGS__ })

/* For a moment at most, since whoever should wake it may have died. */
void futex_wait(uint32_t *word, uint32_t value);
void futex_wake(uint32_t *word);

/* The one lock of a process: on its cache, and on what it knows of its memory. */
void lock_take(struct runtime_thread *thread);
void lock_release(struct runtime_thread *thread);

/* The code cache: finds, makes and links fragments, and is emptied when it is full. */
#pragma once

#include "runtime/emit.h"

/* How a thread came to want a fragment. Zeroed if there is nothing to link. */
struct arrival {
	/* It lasts only for its generation of the cache. */
	struct exit *exit;
	uint32_t generation;
	bool is_indirect;
	/* It came from the entry of a fragment that was discarded. */
	bool is_stale;
};

/* The entry for the thread's `pc`. 0 if that is no code, or if it has set `leave_cause`. */
uint32_t cache_find(struct runtime_thread *thread, struct arrival arrival);
/* The fragment at `pc` has found that its source has changed. */
void cache_discard(struct runtime_thread *thread, uint64_t pc);
/* With the lock, before a syscall that changes these mappings. */
void cache_forget(struct runtime_thread *thread, uint64_t start, uint64_t end);

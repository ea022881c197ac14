/*
 * Keeps the recording's copy of changeable code equal to the source of every fragment of it that
 * can still run. These need the lock.
 */
#pragma once

#include "runtime/process.h"

/* `bytes` are what the fragment was just made from. Saves their pages if the recording differs. */
void saved_code_add(struct runtime_thread *thread, struct fragment *fragment, const uint8_t *bytes,
		    size_t size);
/* The recording no longer has this range, or it is no longer code. Discards its fragments. */
void saved_code_forget(uint64_t start, uint64_t end);

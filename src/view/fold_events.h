/* Event types that only folded batches have. */
#pragma once

#include "flow/event.h"

enum {
	/*
	 * The `to` events before it, which hold `branch_detail` whole siblings, happened `from`
	 * times in a row and took `duration`, the slowest turn `overhead`. That is the time of
	 * syscalls if `kind` is REPEAT_OF_SYSCALLS, and otherwise in the unit of frames.
	 */
	FOLD_REPEAT = 64,
	/*
	 * Stands for a call of `function`, or if that is NULL for a program's start-up, which made
	 * `from` syscalls and took `duration`.
	 */
	FOLD_SUMMARY,
	/* The call path of the thread's next syscalls, as the interned text `cause`. */
	FOLD_PATH,
};

enum { REPEAT_OF_FRAMES, REPEAT_OF_SYSCALLS };

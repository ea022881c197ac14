/* Carries out a capture plan outside BPF. It needs no library, and reads through callbacks. */
#pragma once

#include "syscalls/call.h"

struct capture_source {
	/* Returns how many bytes, from the first on, could be read. A NUL that stops it counts. */
	size_t (*read)(void *context, uint64_t address, void *ret, size_t size, bool stops_at_nul);
	/* As readlink, for a descriptor or AT_FDCWD. NULL if their paths are not wanted. */
	int64_t (*read_link)(void *context, int fd, void *ret, size_t size);
	void *context;
	uint32_t string_limit;
};

struct captures {
	struct capture_state state;
	uint8_t bytes[CAPTURE_BATCH_BYTES];
};

/* False if no call of this number has anything to copy then. Its arguments are not looked at. */
bool captures_are_planned(const struct syscall_call *call, bool is_exit, bool wants_paths);
/* Prepares for those of the exit if `call` has a result, and otherwise for those of the entry. */
void captures_begin(struct captures *captures, const struct syscall_call *call,
		    const struct capture_source *source);
/* Takes the next batch, which is valid until the next call. Returns whether another follows. */
bool captures_take(struct captures *captures, const struct capture_source *source,
		   struct capture_batch *ret);

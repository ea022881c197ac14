/* Tells when a recording must end: at its size limit, or before it fills the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct size_limit {
	int fd;
	uint64_t most;
	/* The file's size after the last round, and the most that a round has added. */
	uint64_t size, largest_round;
	/* The size at which to ask the file system again. */
	uint64_t next_check;
};

enum size_verdict { SIZE_FITS, SIZE_AT_LIMIT, SIZE_DISK_FULL };

/* Borrows `fd`. */
struct size_limit size_limit_make(int fd, uint64_t most);
/* Call after each round. With `is_live`, what the reader has freed does not count. */
enum size_verdict size_limit_check(struct size_limit *limit, uint64_t size, bool is_live);

/*
 * Address filters. The device decodes no code, so it works out only whether any range comes to
 * cover some. If one does, the recording is taken to have been made with those ranges.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { ADDRESS_RANGES = 2 };

struct address_filters {
	/* Those of the kind `filter`, as places in a file. */
	struct address_range {
		ino_t inode;
		uint64_t offset, size;
	} ranges[ADDRESS_RANGES];
	int count;
	bool cover_code;
};

/* For a task that has run exec: each range goes to the first mapping that matches, code or not. */
void filters_apply_to_task(struct address_filters *filters, int pid);
/* The task maps code. */
void filters_note_mapping(struct address_filters *filters, const char *path, uint64_t offset,
			  uint64_t size);
bool filters_hide_everything(const struct address_filters *filters);

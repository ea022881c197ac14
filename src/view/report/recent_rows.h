/* Remembers the rows of the latest syscalls, whose names and paths are slow to spell out. */
#pragma once

#include "view/report/table.h"

enum { RECENT_ROWS_MAX_KEY = 256 };

struct syscall_rows {
	struct report_row *by_name, *by_path;
};

struct recent_rows *recent_rows_create(void);
void recent_rows_destroy(struct recent_rows *recent);

/* Valid until the next call. For a key that is new or forgotten they are NULL, and to be set. */
struct syscall_rows *recent_rows_find(struct recent_rows *recent, const uint64_t *key,
				      size_t count);

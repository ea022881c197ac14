/* A syscall's call path as one short line: `main > load_config > ... > fopen`. */
#pragma once

#include "flow/event.h"

#define PATH_SEPARATOR " > "

struct path_frame {
	const struct function *function; /* NULL if not known */
	const struct source_place *site; /* of its call, or NULL */
	/* Of this frame and those outside it. */
	uint64_t hash;
};

/* `frames` begin with the outermost. `syscall` may be NULL. */
void path_text_append(const struct path_frame *frames, size_t count,
		      const struct syscall_record *syscall, GString *out);

/* The table of functions that Go's runtime needs, and that stripping therefore leaves: pclntab. */
#pragma once

#include "base/cursor.h"
#include "symbols/image.h"

/* It points into its image. That of any file but one from Go 1.18 or later has no functions. */
struct go_table {
	struct cursor names, pc_values, functions;
	uint64_t count;
	uint64_t text; /* the address from which functions' starts count */
	bool has_start_lines;
};

struct go_function {
	const char *name;
	uint64_t start, end; /* link-time addresses */
	/* It is where a goroutine, a thread or a signal handler begins. */
	bool is_top_frame;
	/* Somewhere it sets the stack pointer in a way that `frame_sizes` does not describe. */
	bool writes_stack_pointer;
	struct cursor frame_sizes;
};

struct go_table go_table_find(const struct image *image);
/* Appends an extent for each function. */
void go_table_collect(const struct go_table *table, const struct image *image, GArray *extents);
bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *ret);
/* How far the stack pointer is below the return address. False if the table does not say. */
bool go_function_frame_size(const struct go_function *function, uint64_t address, int32_t *ret);

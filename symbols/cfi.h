/* What an image's unwind rules say about the stack at an address. For one thread at a time. */
#pragma once

#include "symbols/image.h"

struct cfi;

struct frame_shape {
	/* False in the outermost frame of a thread, in a signal trampoline, and without rules. */
	bool has_caller;
	/* Words on the stack, the return address included; 0 if not counted from the stack pointer.
	 */
	int64_t words;
	bool has_saved_registers;
};

/* The image must outlive the result. */
struct cfi *cfi_create(const struct image *image);
void cfi_destroy(struct cfi *cfi);

struct frame_shape cfi_shape_at(struct cfi *cfi, uint64_t address);

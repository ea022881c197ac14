/* What an image's instructions say about its frames, where CFI is silent or needs checking. */
#pragma once

#include "symbols/image.h"

enum { UNWIND_IDIOMS_SYSCALL_SIZE = 2 };

/* These take the file offset of a byte. */

/* Whether the bytes that end with it can be read as a call. */
bool unwind_idioms_ends_call(const struct image *image, uint64_t offset);
/* Whether it ends `mov $NUMBER, %eax; syscall`, which leaves the stack as it was. */
bool unwind_idioms_ends_syscall(const struct image *image, uint64_t offset);
/* Whether it ends an x86-64 signal trampoline, or is the byte before one. */
bool unwind_idioms_is_sigreturn(const struct image *image, uint64_t offset);

/* Where the straight run of code from the entry point ends; the entry itself if that returns. */
uint64_t unwind_idioms_entry_end(const struct image *image);
/* Whether the path without branches from `address` ends a frame through the frame pointer as it is
 * there. */
bool unwind_idioms_leaves_by_frame_pointer(const struct image *image, uint64_t address);

/* Finds `main` without symbols. */
#pragma once

#include "symbols/image.h"

/* The address that glibc's entry code passes to __libc_start_main, or 0 for any other code. */
uint64_t startup_find_main(const struct image *image);

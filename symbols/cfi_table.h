/* libdw's reading of .eh_frame or .debug_frame, kept from entries that would exhaust memory. */
#pragma once

#include "symbols/image.h"

#include <elfutils/libdw.h>

/* Each is NULL if the image has no such table, or none that is safe to read. */
struct cfi_table *cfi_table_open_eh_frame(const struct image *image);
/* This hides the image's other debug sections from libelf. `image` may be NULL. */
struct cfi_table *cfi_table_open_debug_frame(const struct image *image);
void cfi_table_close(struct cfi_table *table);

/* To be released with free(). NULL if there is none, or `table` is NULL. */
Dwarf_Frame *cfi_table_frame_at(struct cfi_table *table, uint64_t address);

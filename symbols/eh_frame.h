/* The list of an image's unwind entries (FDEs). What the entries say is read in cfi.h. */
#pragma once

#include "symbols/image.h"

/* `exception_table` is the address of the code's LSDA, or 0. */
typedef void eh_frame_visitor(struct region code, uint64_t exception_table, void *context);

/* Visits each entry, in the table's order, up to the first damage. */
void eh_frame_visit(const struct image *image, eh_frame_visitor *visit, void *context);
/* Appends an extent for each of them. */
void eh_frame_collect(const struct image *image, GArray *extents);

/* The contents of .eh_frame or of .debug_frame. */
struct frame_entries {
	const struct image *image;
	Elf_Data *data;
	bool is_eh_frame;
};

/* Whether an FDE is at `offset`, is understood and passes cfi_program_is_cheap(). */
bool frame_entry_is_cheap(const struct frame_entries *entries, uint64_t offset);
/* The same for every entry that a walk from the start can reach. */
bool frame_entries_are_cheap(const struct frame_entries *entries);

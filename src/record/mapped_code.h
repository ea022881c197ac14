/* Saves what a viewer needs to find the same code again: build ids, and the vDSO itself. */
#pragma once

#include "perfdata/writer.h"
#include "symbols/image.h"

/* Borrows `writer`, and saves the 64-bit vDSO at once. */
struct mapped_code *mapped_code_create(struct perfdata_writer *writer);
void mapped_code_destroy(struct mapped_code *code);
/* To be called before the MMAP2 record itself is written. `image` is what it maps, or NULL. */
void mapped_code_add(struct mapped_code *code, const struct perf_event_header *mmap2,
		     const struct image *image);
/* For the mappings of that name. `bits` is as for EXTENSION_IMAGE. */
void mapped_code_save_image(struct mapped_code *code, const char *name, unsigned bits,
			    const void *image, size_t size);

/* Saves what a viewer needs to find the same code again: identities, the vDSO and some files. */
#pragma once

#include "record/sink/code/file_keeper.h"

/* Borrows `writer`, and saves the 64-bit vDSO at once. */
struct mapped_code *mapped_code_create(struct perfdata_writer *writer, enum keep_policy policy);
void mapped_code_destroy(struct mapped_code *code);
/* Describes the file, which may be NULL, and marks its version in the record. */
void mapped_code_add(struct mapped_code *code, struct perf_event_header *mmap2,
		     const struct code_file *file);
struct file_keeper *mapped_code_keeper(const struct mapped_code *code);
/* The payload of an EXTENSION_IMAGE. */
GBytes *mapped_code_encode_image(const char *name, const void *image, size_t size);
/* For the mappings of that name. `bits` is as for EXTENSION_IMAGE. */
void mapped_code_save_image(struct mapped_code *code, const char *name, unsigned bits,
			    const void *image, size_t size);

/* The files that traced processes have mapped, each opened once and shared between them. */
#pragma once

#include "perfdata/mmap2_record.h"
#include "symbols/unwind_table.h"

#include <sys/stat.h>

struct code_files *code_files_create(void);
/* Every file must have been released. */
void code_files_destroy(struct code_files *files);

/*
 * A reference to the very file that was mapped. NULL if it is out of reach, or is not ELF
 * and may change. The parent, if not 0, may still see a file of a process that has gone.
 */
struct code_file *code_files_open(struct code_files *files, const struct mmap2_record *mapping,
				  uint32_t parent_pid);
/* The same for an image that has no file, which is copied. */
struct code_file *code_files_adopt(struct code_files *files, const char *name, const void *bytes,
				   size_t size);
/* Both accept NULL. */
struct code_file *code_file_ref(struct code_file *file);
void code_file_unref(struct code_file *file);

const struct image *code_file_image(const struct code_file *file);
/* Accepts NULL. */
bool code_file_is_elf(const struct code_file *file);
bool code_file_is_vdso(const struct code_file *file);
/* The path by which it was opened; NULL for a vDSO. */
const char *code_file_path(const struct code_file *file);
/* The record for which it was opened, up to the end of its path; NULL if it has no file. */
const struct mmap2_record *code_file_mapping(const struct code_file *file);
/* Whether that record would lead to this very file again. */
bool code_file_is_current(const struct code_file *file);
/* As it was when it was opened. */
const struct stat *code_file_status(const struct code_file *file);
/* As unwind_table_rule, but NULL if the rule is new and the file has been overwritten. */
const struct unwind_rule *code_file_rule(struct code_file *file, uint64_t offset);

/* Whether two looks at a file saw the same contents. */
bool file_is_unchanged(const struct stat *then, const struct stat *now);

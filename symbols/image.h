/*
 * The bytes of one ELF file and its headers. Whatever is listed here has been checked to lie
 * inside the file. An image never changes, but libelf's handle must be used by one thread at a
 * time.
 */
#pragma once

#include "symbols/binary.h"

#include <gelf.h>

/* A part of the file, and the link-time address at which it is loaded. */
struct region {
	uint64_t offset, size, address;
};

struct section {
	const char *name;
	struct region region; /* empty if the file does not hold its contents */
	uint32_t type, link;
	bool is_code;
};

struct image {
	const uint8_t *bytes;
	uint64_t size;
	char *path;  /* that it was opened by; NULL for bytes from memory */
	uid_t owner; /* of that file */
	Elf *elf;
	unsigned note_tables; /* searched for the build id so far */
	/* The file is not ELF: it has bytes, and no tables. `elf` then reads `stand_in`. */
	bool is_raw;
	Elf64_Ehdr stand_in;
	bool is_elf64;
	bool is_i386; /* x32 is neither */
	bool is_at_fixed_address;
	uint64_t entry;
	struct build_id build_id;
	GBytes *whole_build_id;	      /* not cut; NULL if there is none */
	GArray *segments;	      /* struct region */
	GArray *sections;	      /* struct section, by ELF index; may be empty */
	GArray *code_sections;	      /* unsigned: the indices of those with code */
	struct region dynamic;	      /* PT_DYNAMIC */
	struct region eh_frame_index; /* PT_GNU_EH_FRAME */
};

/* Maps a regular file. Anything else is refused before it is opened. */
struct image *image_open(const char *path, GError **error);
/* Copies `bytes`. `name` is for messages. */
struct image *image_from_bytes(const char *name, const void *bytes, size_t size, GError **error);
/* As those two, for a file that a process ran code from, which need not be ELF. */
struct image *image_open_code(const char *path, GError **error);
struct image *image_from_code(const char *name, const void *bytes, size_t size, GError **error);
void image_close(struct image *image);
typedef struct image Image;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_close)

/* The most that `size` bytes of a file are allowed to unpack to. Debug data packs about fivefold.
 */
static inline uint64_t image_expansion_limit(uint64_t size)
{
	return (1 << 20) + 64 * size;
}

/* The first section of that name that has contents, or NULL. */
const struct section *image_section_named(const struct image *image, const char *name);
/* The section of code that holds the file offset, or NULL. */
const struct section *image_code_section_at(const struct image *image, uint64_t offset);

/* What is loaded at `address`, cut to `size` and to its segment. Empty if the file has nothing. */
struct region image_region_at(const struct image *image, uint64_t address, uint64_t size);
/* An offset outside every segment is its own address. */
uint64_t image_address_of(const struct image *image, uint64_t offset);
/* Reads a little-endian number of up to 8 bytes. */
bool image_read(const struct image *image, uint64_t address, unsigned size, uint64_t *ret);

/* The region as an array for libelf's gelf_get* functions, which accept the NULL of a failure. */
Elf_Data *image_table(const struct image *image, struct region region, Elf_Type type);
/* The value of a tag of the dynamic section, or 0. */
uint64_t image_dynamic_value(const struct image *image, int64_t tag);
/* The table that two tags of the dynamic section describe. */
struct region image_dynamic_region(const struct image *image, int64_t address_tag,
				   int64_t size_tag);

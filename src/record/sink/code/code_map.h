/*
 * The executable mappings of one process. Unmapping has no record, so a mapping lasts until a
 * later one covers it.
 */
#pragma once

#include "record/sink/code/code_files.h"

struct code_range {
	uint64_t start, end, offset;
	struct code_file *file; /* NULL if the code cannot be read */
	bool is_doubted;	/* it stands for whatever a lost record has mapped */
};

struct code_map *code_map_create(void);
/* Shares the map, as a fork does. */
struct code_map *code_map_ref(struct code_map *map);
void code_map_unref(struct code_map *map);

/* Takes the reference to the range's file. A shared map is first replaced by a copy. */
void code_map_add(struct code_map **map, struct code_range range);
void code_map_remove(struct code_map **map, uint64_t start, uint64_t end);
/* NULL if the address is not mapped. Valid until the map changes. */
const struct code_range *code_map_find(const struct code_map *map, uint64_t address);
/* The same, but otherwise the first range above the address. */
const struct code_range *code_map_next(const struct code_map *map, uint64_t address);
/* The bytes that a decoder would find. Returns how many, from the first on, there are. */
size_t code_map_read(const struct code_map *map, uint64_t address, uint8_t *ret, size_t size);

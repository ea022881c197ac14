/*
 * What a binary's DWARF says about its file offsets; see binary_source_map(). Units are read on
 * first use. Every query may be made from any thread.
 */
#pragma once

#include "symbols/binary.h"
#include "symbols/source_place.h"

struct image;

/* The images must outlive the map. `debug` may be NULL. */
struct source_map *source_map_create(struct binary *binary, const struct image *image,
				     const struct image *debug,
				     const struct binary_options *options);
void source_map_destroy(struct source_map *map);

/* NULL where no debug data covers the offset. */
const struct source_place *source_map_place_at(struct source_map *map, uint64_t offset);
/* The same place's `scope`, for much less. */
const struct inline_scope *source_map_scope_at(struct source_map *map, uint64_t offset);

/*
 * The offsets (uint64_t, ascending) at which a line starts: one for each function and each inlined
 * copy that has code of it. `file` is a whole path or its last components. Empty if there are none.
 */
GArray *source_map_find_line(struct source_map *map, const char *file, uint32_t line);

/* Whether the binary has debug data at all, readable or not. */
bool source_map_has_data(const struct source_map *map);
/* A printable sentence, to be freed, on debug data that could not be read so far; or NULL. */
char *source_map_problem(struct source_map *map);

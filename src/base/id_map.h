/* A table from numbers to pointers, for look-ups too frequent for a GHashTable. */
#pragma once

#include "base/hash.h"

#include <glib.h>
#include <stdint.h>

/* Open addressing. To visit every value, go through the `size` slots. */
struct id_map {
	struct id_slot {
		uint64_t id;
		void *value; /* NULL in an empty slot */
	} * slots;
	size_t size, count;
	unsigned shift;
	GDestroyNotify destroy;
};

/* `destroy`, unless NULL, is given each value that is replaced or removed. */
void id_map_init(struct id_map *map, GDestroyNotify destroy);
void id_map_deinit(struct id_map *map);
void id_map_clear(struct id_map *map);

typedef struct id_map IdMap;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IdMap, id_map_deinit)

/* `value` is not NULL. */
void id_map_put(struct id_map *map, uint64_t id, void *value);
void id_map_remove(struct id_map *map, uint64_t id);

static inline size_t id_map_home(const struct id_map *map, uint64_t id)
{
	return hash_mix(id) >> map->shift;
}

/* The slot that holds the id, or the empty one that would. */
static inline struct id_slot *id_map_slot(const struct id_map *map, uint64_t id)
{
	size_t index = id_map_home(map, id);
	while (map->slots[index].id != id && map->slots[index].value)
		index = (index + 1) & (map->size - 1);
	return &map->slots[index];
}

/* NULL if it is not there. */
static inline void *id_map_find(const struct id_map *map, uint64_t id)
{
	return id_map_slot(map, id)->value;
}

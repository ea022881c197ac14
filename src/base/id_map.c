#include "base/id_map.h"

enum { FIRST_BITS = 4 };

void id_map_init(struct id_map *map, GDestroyNotify destroy)
{
	*map = (struct id_map){ g_new0(struct id_slot, 1 << FIRST_BITS), 1 << FIRST_BITS,
				.shift = 64 - FIRST_BITS, .destroy = destroy };
}

static void destroy_value(const struct id_map *map, void *value)
{
	if (value && map->destroy)
		map->destroy(value);
}

void id_map_deinit(struct id_map *map)
{
	for (size_t i = 0; i < map->size; i++)
		destroy_value(map, map->slots[i].value);
	g_free(map->slots);
}

void id_map_clear(struct id_map *map)
{
	id_map_deinit(map);
	id_map_init(map, map->destroy);
}

static void grow(struct id_map *map)
{
	g_autofree struct id_slot *former = map->slots;
	size_t former_size = map->size;
	map->size *= 2;
	map->shift--;
	map->slots = g_new0(struct id_slot, map->size);
	for (size_t i = 0; i < former_size; i++) {
		if (former[i].value)
			*id_map_slot(map, former[i].id) = former[i];
	}
}

void id_map_put(struct id_map *map, uint64_t id, void *value)
{
	if (2 * map->count >= map->size)
		grow(map);
	struct id_slot *slot = id_map_slot(map, id);
	void *former = slot->value;
	*slot = (struct id_slot){ id, value };
	map->count += !former;
	destroy_value(map, former);
}

void id_map_remove(struct id_map *map, uint64_t id)
{
	size_t hole = (size_t)(id_map_slot(map, id) - map->slots);
	void *value = map->slots[hole].value;
	if (!value)
		return;
	/* Move up whatever a search would no longer reach across the hole. */
	size_t mask = map->size - 1;
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - id_map_home(map, map->slots[i].id)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole] = (struct id_slot){ 0 };
	map->count--;
	destroy_value(map, value);
}

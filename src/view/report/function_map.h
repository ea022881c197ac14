/* A map from functions, NULL among them, to pointers: open-addressed, since every call asks it. */
#pragma once

#include "base/hash.h"

#include <glib.h>
#include <stdint.h>

struct function;

struct function_slot {
	const struct function *function;
	void *value; /* NULL in a free slot */
};

struct function_map {
	struct function_slot *slots;
	size_t mask, count;
};

static inline struct function_map function_map_empty(size_t power_of_two)
{
	return (struct function_map){ g_new0(struct function_slot, power_of_two),
				      power_of_two - 1 };
}

/* Where the search for a function begins. */
static inline struct function_slot *function_map_home(const struct function_map *map,
						      const struct function *function)
{
	return &map->slots[hash_mix((uintptr_t)function) >> 32 & map->mask];
}

/* The function's slot, or the free one that it would get. */
static inline struct function_slot *function_map_slot(const struct function_map *map,
						      const struct function *function)
{
	for (size_t i = (size_t)(function_map_home(map, function) - map->slots);; i++) {
		struct function_slot *slot = &map->slots[i & map->mask];
		if (G_LIKELY(slot->function == function) || !slot->value)
			return slot;
	}
}

static inline void function_map_add(struct function_map *map, const struct function *function,
				    void *value)
{
	if (++map->count > map->mask / 4) {
		struct function_map larger = function_map_empty(2 * (map->mask + 1));
		for (size_t i = 0; i <= map->mask; i++) {
			if (map->slots[i].value)
				*function_map_slot(&larger, map->slots[i].function) = map->slots[i];
		}
		g_free(map->slots);
		map->slots = larger.slots;
		map->mask = larger.mask;
	}
	*function_map_slot(map, function) = (struct function_slot){ function, value };
}

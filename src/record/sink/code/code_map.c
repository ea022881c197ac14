#include "record/sink/code/code_map.h"

#include <string.h>

struct code_map {
	unsigned references;
	GArray *ranges; /* struct code_range, sorted and disjoint */
};

static void clear_range(void *range)
{
	code_file_unref(((struct code_range *)range)->file);
}

struct code_map *code_map_create(void)
{
	struct code_map *map = g_new(struct code_map, 1);
	*map = (struct code_map){ 1, g_array_new(false, false, sizeof(struct code_range)) };
	g_array_set_clear_func(map->ranges, clear_range);
	return map;
}

struct code_map *code_map_ref(struct code_map *map)
{
	map->references++;
	return map;
}

void code_map_unref(struct code_map *map)
{
	if (!map || --map->references)
		return;
	g_array_unref(map->ranges);
	g_free(map);
}

static struct code_range *range_at(const struct code_map *map, unsigned index)
{
	return &g_array_index(map->ranges, struct code_range, index);
}

static struct code_map *unshare_map(struct code_map *map)
{
	if (map->references == 1)
		return map;
	struct code_map *copy = code_map_create();
	g_array_append_vals(copy->ranges, map->ranges->data, map->ranges->len);
	for (unsigned i = 0; i < copy->ranges->len; i++)
		code_file_ref(range_at(copy, i)->file);
	map->references--;
	return copy;
}

static unsigned first_ending_after(const struct code_map *map, uint64_t address)
{
	unsigned low = 0, high = map->ranges->len;
	while (low < high) {
		unsigned middle = (low + high) / 2;
		if (range_at(map, middle)->end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Splits any range that straddles `address`. Returns the index of the first one from there on. */
static unsigned split_at(struct code_map *map, uint64_t address)
{
	unsigned index = first_ending_after(map, address);
	if (index == map->ranges->len || range_at(map, index)->start >= address)
		return index;
	struct code_range *lower = range_at(map, index);
	struct code_range upper = { address, lower->end, lower->offset + (address - lower->start),
				    code_file_ref(lower->file), lower->is_doubted };
	lower->end = address;
	g_array_insert_val(map->ranges, index + 1, upper);
	return index + 1;
}

/* Returns the index at which the hole is. */
static unsigned make_hole(struct code_map **map, uint64_t start, uint64_t end)
{
	*map = unshare_map(*map);
	unsigned first = split_at(*map, start), after = split_at(*map, end);
	if (after > first)
		g_array_remove_range((*map)->ranges, first, after - first);
	return first;
}

void code_map_remove(struct code_map **map, uint64_t start, uint64_t end)
{
	make_hole(map, start, end);
}

void code_map_add(struct code_map **map, struct code_range range)
{
	if (range.start >= range.end) {
		code_file_unref(range.file);
		return;
	}
	unsigned index = make_hole(map, range.start, range.end);
	g_array_insert_val((*map)->ranges, index, range);
}

const struct code_range *code_map_find(const struct code_map *map, uint64_t address)
{
	unsigned index = first_ending_after(map, address);
	if (index == map->ranges->len || range_at(map, index)->start > address)
		return NULL;
	return range_at(map, index);
}

const struct code_range *code_map_next(const struct code_map *map, uint64_t address)
{
	unsigned index = first_ending_after(map, address);
	return index < map->ranges->len ? range_at(map, index) : NULL;
}

size_t code_map_read(const struct code_map *map, uint64_t address, uint8_t *ret, size_t size)
{
	size_t done = 0;
	while (done < size) {
		const struct code_range *range = code_map_find(map, address + done);
		if (!range || !range->file)
			break;
		const struct image *image = code_file_image(range->file);
		uint64_t offset = range->offset + (address + done - range->start);
		if (offset >= image->size)
			break;
		size_t piece =
			MIN(MIN(size - done, range->end - (address + done)), image->size - offset);
		memcpy(ret + done, image->bytes + offset, piece);
		done += piece;
	}
	return done;
}

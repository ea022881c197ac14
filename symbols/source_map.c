#include "symbols/source_map.h"

#include "base/compare.h"
#include "base/printable.h"
#include "symbols/die_ranges.h"
#include "symbols/dwarf_file.h"
#include "symbols/source_unit.h"

#include <dwarf.h>
#include <pthread.h>

struct source_map {
	struct binary *binary;
	const struct image *image;
	bool has_data;
	/* Held for every use of libdw and of the units. */
	pthread_mutex_t lock;
	struct dwarf_file *file;
	GError *error;
	GPtrArray *units;
	GArray *ranges;	    /* of the units */
	GHashTable *places; /* by offset */
};

static void fail(struct source_map *map, const char *problem)
{
	if (!map->error)
		g_set_error_literal(&map->error, G_FILE_ERROR, G_FILE_ERROR_INVAL, problem);
}

/* The units' own ranges are used, since clang writes no .debug_aranges. */
static void list_units(struct source_map *map, enum name_style style)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;
	while (!(status = dwarf_get_units(dwarf_file_handle(map->file), cu, &cu, NULL, &type, &die,
					  NULL))) {
		if (type == DW_UT_type || type == DW_UT_partial)
			continue;
		if (!die.addr || dwarf_tag(&die) == DW_TAG_invalid) {
			fail(map, "a unit is damaged, or of an unknown version");
			continue;
		}
		if (!dwarf_file_unit_is_safe(map->file, &die)) {
			fail(map, "a .dwo file is not a regular file");
			continue;
		}
		struct source_unit *unit = source_unit_create(&die, map->binary, style);
		g_ptr_array_add(map->units, unit);
		if (!die_ranges_add(map->ranges, &die, unit))
			fail(map, "a unit's addresses are damaged");
	}
	if (status < 0 || !map->units->len)
		fail(map, "its units are damaged, or compressed in a way that libdw does not know");
	die_ranges_seal(map->ranges);
}

struct source_map *source_map_create(struct binary *binary, const struct image *image,
				     const struct image *debug,
				     const struct binary_options *options)
{
	const struct image *holder = debug && dwarf_file_is_in(debug) ? debug : image;
	struct source_map *map = g_new(struct source_map, 1);
	*map = (struct source_map){
		.binary = binary,
		.image = image,
		.has_data = dwarf_file_is_in(holder),
		.units = g_ptr_array_new_with_free_func((GDestroyNotify)source_unit_destroy),
		.ranges = die_ranges_create(),
		.places = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	pthread_mutex_init(&map->lock, NULL);
	if (map->has_data)
		map->file = dwarf_file_open(holder, options->symfs, &map->error);
	if (map->file)
		list_units(map, options->name_style);
	return map;
}

void source_map_destroy(struct source_map *map)
{
	if (!map)
		return;
	g_hash_table_unref(map->places);
	g_array_unref(map->ranges);
	g_ptr_array_unref(map->units);
	dwarf_file_close(map->file);
	g_clear_error(&map->error);
	pthread_mutex_destroy(&map->lock);
	g_free(map);
}

const struct source_place *source_map_place_at(struct source_map *map, uint64_t offset)
{
	uint64_t address = image_address_of(map->image, offset);
	struct source_unit *unit = die_ranges_find(map->ranges, address);
	if (!unit)
		return NULL;
	pthread_mutex_lock(&map->lock);
	struct source_place *place = g_hash_table_lookup(map->places, GSIZE_TO_POINTER(offset));
	if (!place) {
		place = g_new(struct source_place, 1);
		*place = source_unit_place_at(unit, address);
		g_hash_table_insert(map->places, GSIZE_TO_POINTER(offset), place);
	}
	pthread_mutex_unlock(&map->lock);
	return place;
}

const struct inline_scope *source_map_scope_at(struct source_map *map, uint64_t offset)
{
	if (!map->ranges->len)
		return NULL;
	uint64_t address = image_address_of(map->image, offset);
	struct source_unit *unit = die_ranges_find(map->ranges, address);
	if (!unit || source_unit_has_scopes(unit))
		return unit ? source_unit_scope_at(unit, address) : NULL;
	pthread_mutex_lock(&map->lock);
	const struct inline_scope *scope = source_unit_scope_at(unit, address);
	pthread_mutex_unlock(&map->lock);
	return scope;
}

GArray *source_map_find_line(struct source_map *map, const char *file, uint32_t line)
{
	g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
	pthread_mutex_lock(&map->lock);
	for (guint i = 0; i < map->units->len; i++)
		source_unit_find_line(map->units->pdata[i], file, line, addresses);
	pthread_mutex_unlock(&map->lock);
	g_array_sort(addresses, compare_u64);

	GArray *offsets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < addresses->len; i++) {
		struct region code =
			image_region_at(map->image, g_array_index(addresses, uint64_t, i), 1);
		const struct source_place *place =
			code.size ? source_map_place_at(map, code.offset) : NULL;
		if (!place)
			continue;
		const void *copy = place->scope;
		if (!copy)
			copy = binary_function_at(map->binary, code.offset);
		if (g_hash_table_add(copies, (void *)copy))
			g_array_append_val(offsets, code.offset);
	}
	return offsets;
}

bool source_map_has_data(const struct source_map *map)
{
	return map->has_data;
}

char *source_map_problem(struct source_map *map)
{
	pthread_mutex_lock(&map->lock);
	const char *cause = map->error ? map->error->message : NULL;
	for (guint i = 0; !cause && i < map->units->len; i++)
		cause = source_unit_problem(map->units->pdata[i]);
	pthread_mutex_unlock(&map->lock);
	if (!cause)
		return NULL;
	g_autofree char *printable = printable_copy(cause);
	return g_strdup_printf(
		"cannot read all debug data of %s (%s), so lines or inlined functions "
		"are left out; rebuild it, or reinstall its debug files",
		binary_name(map->binary), printable);
}

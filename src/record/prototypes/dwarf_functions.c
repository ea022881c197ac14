#include "record/prototypes/dwarf_functions.h"

#include "symbols/debugfile.h"
#include "symbols/die_ranges.h"

#include <dwarf.h>

struct unit {
	Dwarf_Die die;
	bool is_read;
};

struct dwarf_functions {
	struct image *debug;
	struct dwarf_file *file;
	GPtrArray *units;
	GArray *ranges;
	/* By address: the Dwarf_Die of each function of the units that are read. */
	GHashTable *entries;
};

static void list_units(struct dwarf_functions *functions)
{
	Dwarf *dwarf = dwarf_file_handle(functions->file);
	Dwarf_Die die;
	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);) {
		struct unit *unit = g_new(struct unit, 1);
		*unit = (struct unit){ die };
		g_ptr_array_add(functions->units, unit);
		if (die.addr && dwarf_file_unit_is_safe(functions->file, &die))
			die_ranges_add(functions->ranges, &die, unit);
	}
	die_ranges_seal(functions->ranges);
}

struct dwarf_functions *dwarf_functions_open(const struct image *image, const char *path)
{
	g_autoptr(Image) debug = dwarf_file_is_in(image) ? NULL : debugfile_find(image, path, NULL);
	struct dwarf_file *file = dwarf_file_is_in(debug ?: image)
					  ? dwarf_file_open(debug ?: image, NULL, NULL)
					  : NULL;
	if (!file)
		return NULL;
	struct dwarf_functions *functions = g_new(struct dwarf_functions, 1);
	*functions = (struct dwarf_functions){ g_steal_pointer(&debug), file,
					       g_ptr_array_new_with_free_func(g_free),
					       die_ranges_create(),
					       g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	list_units(functions);
	return functions;
}

void dwarf_functions_close(struct dwarf_functions *functions)
{
	g_hash_table_unref(functions->entries);
	g_array_unref(functions->ranges);
	g_ptr_array_unref(functions->units);
	dwarf_file_close(functions->file);
	g_clear_pointer(&functions->debug, image_close);
	g_free(functions);
}

/* A function in several parts lists the one with its entry first. */
static int add_function(Dwarf_Die *die, void *entries)
{
	Dwarf_Addr base = 0, start = 0, end = 0;
	if (!dwarf_entrypc(die, &start) || dwarf_ranges(die, 0, &base, &start, &end) > 0)
		g_hash_table_insert(entries, GSIZE_TO_POINTER(start), g_memdup2(die, sizeof(*die)));
	return DWARF_CB_OK;
}

Dwarf_Die *dwarf_functions_find(struct dwarf_functions *functions, uint64_t address)
{
	struct unit *unit = die_ranges_find(functions->ranges, address);
	if (unit && !unit->is_read) {
		Dwarf_Die split = { 0 };
		uint8_t type = 0;
		dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
		dwarf_getfuncs(type == DW_UT_skeleton && split.addr ? &split : &unit->die,
			       add_function, functions->entries, 0);
		unit->is_read = true;
	}
	return g_hash_table_lookup(functions->entries, GSIZE_TO_POINTER(address));
}

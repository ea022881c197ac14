#include "symbols/catalog.h"

#include "symbols/alias.h"
#include "symbols/eh_frame.h"
#include "symbols/go_table.h"
#include "symbols/plt.h"
#include "symbols/startup.h"
#include "symbols/symtab.h"

struct catalog {
	const struct image *image;
	const GArray *symbols; /* sorted, with all aliases */
	GArray *unnamed;       /* sorted: bounds that are known without symbols */
	GArray *functions;
};

/* The last extent to start at or before `offset`, if it reaches that far. */
static const struct extent *find_containing(const GArray *extents, uint64_t offset)
{
	unsigned after = extents_after(extents, offset);
	const struct extent *extent = after ? extents_at(extents, after - 1) : NULL;
	return extent && (offset < extent->end || offset == extent->start) ? extent : NULL;
}

static uint64_t next_start(const GArray *extents, uint64_t offset)
{
	unsigned after = extents_after(extents, offset);
	return after < extents->len ? extents_at(extents, after)->start : UINT64_MAX;
}

static void add_main_if_unnamed(const struct image *image, GArray *symbols)
{
	uint64_t address = startup_find_main(image);
	struct region code = image_region_at(image, address, 1);
	if (!address || !code.size || find_containing(symbols, code.offset))
		return;
	struct extent symbol = { code.offset, code.offset, "main", EXTENT_FUNCTION_SYMBOL };
	g_array_insert_val(symbols, extents_after(symbols, code.offset), symbol);
}

static void add_unlisted_go_functions(const struct image *image, GArray *symbols)
{
	struct go_table table = go_table_find(image);
	if (!table.count)
		return;
	g_autoptr(GArray) functions = extents_create();
	go_table_collect(&table, image, functions);
	unsigned count = 0;
	for (unsigned i = 0; i < functions->len; i++) {
		if (!find_containing(symbols, extents_at(functions, i)->start))
			*extents_at(functions, count++) = *extents_at(functions, i);
	}
	g_array_append_vals(symbols, functions->data, count);
	extents_sort(symbols);
}

GArray *catalog_symbols(const struct image *image, const struct image *debug)
{
	struct symtab tables[] = {
		symtab_full(image),
		symtab_dynamic(image),
		debug ? symtab_full(debug) : (struct symtab){ 0 },
	};
	GArray *symbols = extents_create();
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		symtab_collect(&tables[i], image, symbols);
	extents_sort(symbols);
	add_unlisted_go_functions(image, symbols);
	add_main_if_unnamed(image, symbols);
	return symbols;
}

/* The linker assembles .init and .fini from pieces into one function each. */
static GArray *read_unnamed(const struct image *image)
{
	static const char *const single_functions[] = { ".init", ".fini" };
	GArray *unnamed = extents_create();
	for (size_t i = 0; i < G_N_ELEMENTS(single_functions); i++) {
		const struct section *section = image_section_named(image, single_functions[i]);
		if (!section || !section->is_code)
			continue;
		struct region code = section->region;
		struct extent extent = { code.offset, code.offset + code.size, NULL,
					 EXTENT_SECTION };
		g_array_append_val(unnamed, extent);
	}
	eh_frame_collect(image, unnamed);
	extents_sort(unnamed);
	return unnamed;
}

/* Of two symbols at one address. An IFUNC's resolver goes by its own name where it has one. */
static bool describes_better(const struct extent *one, const struct extent *other)
{
	if (one->end != other->end)
		return one->end > other->end;
	if (one->source != other->source)
		return one->source < other->source;
	return alias_is_better(one, other);
}

/* .dynsym repeats the global symbols of .symtab. Comparing all their names would be slow. */
static bool repeats(const struct extent *alias, const struct extent *earlier)
{
	return !alias->is_from_full_table && earlier->is_from_full_table && !earlier->is_local;
}

/* Chooses among the symbols that start where the one at `*index` does, and steps past them. */
static struct extent choose_symbol(const GArray *symbols, unsigned *index)
{
	struct extent best = *extents_at(symbols, *index);
	bool is_in_full_table = best.is_from_full_table;
	while (++*index < symbols->len && extents_at(symbols, *index)->start == best.start) {
		const struct extent *alias = extents_at(symbols, *index);
		is_in_full_table |= alias->is_from_full_table;
		if (!repeats(alias, &best) && describes_better(alias, &best))
			best = *alias;
	}
	best.is_from_full_table = is_in_full_table;
	return best;
}

/* Where a symbol without a size ends. It stays empty if it is only a label inside a function. */
static uint64_t infer_end(const struct catalog *catalog, const struct extent *symbol)
{
	uint64_t start = symbol->start;
	const struct extent *around = find_containing(catalog->unnamed, start);
	if (around) {
		bool is_inner_label = around->start != start && symbol->source == EXTENT_LABEL &&
				      symbol->is_local;
		return is_inner_label ? start : around->end;
	}
	/* Functions that the table leaves out may follow at once: only the first byte is certain.
	 */
	const struct section *section = image_code_section_at(catalog->image, start);
	if (!section || !symbol->is_from_full_table)
		return start + 1;
	uint64_t next =
		MIN(next_start(catalog->symbols, start), next_start(catalog->unnamed, start));
	return MIN(next, section->region.offset + section->region.size);
}

static void add_named(struct catalog *catalog)
{
	uint64_t declared_end = 0; /* the furthest that the sizes of earlier symbols reach */
	for (unsigned i = 0; i < catalog->symbols->len;) {
		struct extent symbol = choose_symbol(catalog->symbols, &i);
		if (symbol.end > symbol.start)
			declared_end = MAX(declared_end, symbol.end);
		else if (symbol.start >= declared_end)
			symbol.end = infer_end(catalog, &symbol);
		if (symbol.end > symbol.start)
			g_array_append_val(catalog->functions, symbol);
	}
}

/* Adds what the functions so far, which are sorted, leave uncovered of each unnamed extent. */
static void add_unnamed(struct catalog *catalog)
{
	unsigned named_count = catalog->functions->len, next = 0;
	uint64_t covered_end = 0;
	for (unsigned i = 0; i < catalog->unnamed->len; i++) {
		struct extent extent = *extents_at(catalog->unnamed, i);
		for (; next < named_count; next++) {
			const struct extent *named = extents_at(catalog->functions, next);
			if (named->start > MAX(extent.start, covered_end))
				break;
			covered_end = MAX(covered_end, named->end);
		}
		extent.start = MAX(extent.start, covered_end);
		if (extent.start < extent.end)
			g_array_append_val(catalog->functions, extent);
	}
}

GArray *catalog_functions(const struct image *image, const GArray *symbols)
{
	g_autoptr(GArray) unnamed = read_unnamed(image);
	struct catalog catalog = { image, symbols, unnamed, extents_create() };
	add_named(&catalog);
	add_unnamed(&catalog);
	/* Last, so that a stub wins over the unwind entry that covers its whole table. */
	plt_collect(image, symbols, unnamed, catalog.functions);
	extents_sort(catalog.functions);
	return catalog.functions;
}

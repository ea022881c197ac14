#include "symbols/lookup.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "symbols/catalog.h"
#include "symbols/debugfile.h"
#include "symbols/name.h"
#include "symbols/role.h"
#include "symbols/short_name.h"
#include "symbols/source_map.h"
#include "symbols/symtab.h"

#include <string.h>

struct lookup {
	struct pattern *pattern;
	/* The best fit in the files searched, and the best that they define. */
	enum fit best, best_found;
	/* Of `FILE+0xADDRESS`; otherwise NULL. */
	char *file;
	uint64_t address;
	/* If not 0, `pattern` is a source file. */
	uint32_t line;
	/* The paths of the files searched. */
	GHashTable *searched;
};

struct lookup *lookup_create(const char *pattern)
{
	struct lookup *lookup = g_new0(struct lookup, 1);
	lookup->pattern = pattern_create(pattern);
	lookup->searched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const char *plus = g_strrstr(pattern, "+0x");
	guint64 address = 0;
	if (plus && g_ascii_string_to_unsigned(plus + 3, 16, 0, UINT64_MAX, &address, NULL)) {
		lookup->file = g_strndup(pattern, plus - pattern);
		lookup->address = address;
	}
	return lookup;
}

struct lookup *lookup_create_for_line(const char *file, uint32_t line)
{
	struct lookup *lookup = lookup_create(file);
	g_clear_pointer(&lookup->file, g_free);
	lookup->line = line;
	return lookup;
}

void lookup_destroy(struct lookup *lookup)
{
	if (!lookup)
		return;
	g_hash_table_unref(lookup->searched);
	pattern_destroy(lookup->pattern);
	g_free(lookup->file);
	g_free(lookup);
}

bool lookup_fits(const struct lookup *lookup, const char *symbol)
{
	return pattern_fit(lookup->pattern, symbol, FIT_NONE) != FIT_NONE;
}

bool lookup_still_means(const struct lookup *lookup, const struct lookup_match *match)
{
	return match->fit >= lookup->best;
}

static void add_match(GArray *matches, const struct extent *extent, enum fit fit)
{
	struct lookup_match match = { extent->start, extent->source == EXTENT_INDIRECT_SYMBOL,
				      fit };
	struct lookup_match *last =
		matches->len ? &g_array_index(matches, struct lookup_match, matches->len - 1)
			     : NULL;
	if (last && last->offset == match.offset)
		last->is_indirect |= match.is_indirect;
	else
		g_array_append_val(matches, match);
}

static void find_named(struct lookup *lookup, const struct image *image, const struct image *debug,
		       GArray *matches)
{
	g_autoptr(GArray) symbols = catalog_symbols(image, debug);
	g_autoptr(GPtrArray) imports = symtab_imports(image);
	for (unsigned i = 0; i < imports->len; i++) {
		enum fit fit = pattern_fit(lookup->pattern, imports->pdata[i], lookup->best + 1);
		lookup->best = MAX(lookup->best, fit);
	}
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct extent *symbol = extents_at(symbols, i);
		enum fit fit = pattern_fit_alias(lookup->pattern, symbols, i, lookup->best);
		/* A local label may be in the middle of a function, or of an instruction. */
		if (!fit || name_is_of_fragment(symbol->symbol) ||
		    (fit <= FIT_GLOB && symbol->source == EXTENT_LABEL && symbol->is_local))
			continue;
		if (fit > lookup->best)
			g_array_set_size(matches, 0);
		lookup->best = fit;
		add_match(matches, symbol, fit);
	}
}

static void find_by_address(const struct lookup *lookup, const struct image *image,
			    const struct image *debug, GArray *matches)
{
	g_autoptr(GArray) symbols = catalog_symbols(image, debug);
	g_autoptr(GArray) functions = catalog_functions(image, symbols);
	struct region code = image_region_at(image, lookup->address, 1);
	unsigned after = code.size ? extents_after(functions, code.offset) : 0;
	if (!after || extents_at(functions, after - 1)->start != code.offset)
		return;
	struct extent function = *extents_at(functions, after - 1);
	struct cfi *cfi = cfi_create(image);
	if (role_of(&function, image, cfi) == FUNCTION_PLAIN) {
		function.source = EXTENT_FUNCTION_SYMBOL;
		add_match(matches, &function, FIT_EXACT);
	}
	cfi_destroy(cfi);
}

static void find_line(const struct lookup *lookup, const char *path, GArray *matches)
{
	g_autoptr(Binary) binary = path ? binary_open(path, NULL, NULL) : NULL;
	if (!binary)
		return;
	g_autoptr(GArray) offsets = source_map_find_line(
		binary_source_map(binary), pattern_text(lookup->pattern), lookup->line);
	for (unsigned i = 0; i < offsets->len; i++)
		add_match(matches,
			  &(struct extent){ .start = g_array_index(offsets, uint64_t, i),
					    .source = EXTENT_FUNCTION_SYMBOL },
			  FIT_EXACT);
}

static struct image *open_debug(const struct image *image, const char *path)
{
	struct image *debug = debugfile_find(image, path, NULL);
	return debug ? debug : debugfile_embedded(image);
}

GArray *lookup_find(struct lookup *lookup, const struct image *image, const char *name,
		    const char *path)
{
	GArray *matches = g_array_new(false, false, sizeof(struct lookup_match));
	g_autofree char *base_name = g_path_get_basename(name);
	if (lookup->file && !g_str_equal(lookup->file, base_name))
		return matches;
	g_autoptr(Image) debug = open_debug(image, path);
	if (lookup->line)
		find_line(lookup, path, matches);
	else if (lookup->file)
		find_by_address(lookup, image, debug, matches);
	else
		find_named(lookup, image, debug, matches);
	if (matches->len)
		lookup->best_found = g_array_index(matches, struct lookup_match, 0).fit;
	if (path)
		g_hash_table_add(lookup->searched, g_strdup(path));
	return matches;
}

bool lookup_has_matched(const struct lookup *lookup)
{
	return lookup->best_found && lookup->best_found >= lookup->best;
}

static void offer_names(const char *path, struct near_names *near)
{
	g_autoptr(Image) image = image_open(path, NULL);
	if (!image)
		return;
	g_autoptr(Image) debug = open_debug(image, path);
	g_autoptr(GArray) symbols = catalog_symbols(image, debug);
	for (unsigned i = 0; i < symbols->len; i++) {
		const char *symbol = extents_at(symbols, i)->symbol;
		g_autofree char *name = name_of_symbol(symbol, NAME_SHORT);
		g_autofree char *short_name = short_name_of(symbol, name, NAME_SHORT);
		if (!name_is_of_fragment(symbol))
			near_names_offer(near, short_name);
	}
}

static bool has_line(const struct lookup *lookup, GPtrArray *binaries, uint32_t line)
{
	for (unsigned i = 0; i < binaries->len; i++) {
		g_autoptr(GArray) offsets = source_map_find_line(
			binary_source_map(binaries->pdata[i]), pattern_text(lookup->pattern), line);
		if (offsets->len)
			return true;
	}
	return false;
}

static char *explain_missing_line(const struct lookup *lookup, const char *file)
{
	enum { NEAR_LINES = 10 };
	g_autoptr(GPtrArray) binaries =
		g_ptr_array_new_with_free_func((GDestroyNotify)binary_close);
	g_autoptr(GList) paths = g_hash_table_get_keys(lookup->searched);
	for (const GList *link = paths; link; link = link->next) {
		struct binary *binary = binary_open(link->data, NULL, NULL);
		if (binary)
			g_ptr_array_add(binaries, binary);
	}
	for (uint32_t line = lookup->line + 1; line - lookup->line <= NEAR_LINES; line++)
		if (has_line(lookup, binaries, line))
			return g_strdup_printf("no code is at %s:%u; the next line with code is %u",
					       file, lookup->line, line);
	return g_strdup_printf(
		"no code is at %s:%u; check the name and the line, and build with -g", file,
		lookup->line);
}

char *lookup_explain_miss(const struct lookup *lookup)
{
	g_autofree char *pattern = printable_copy(pattern_text(lookup->pattern));
	if (lookup->line)
		return explain_missing_line(lookup, pattern);
	if (lookup->file)
		return g_strdup_printf(g_hash_table_size(lookup->searched)
					       ? "no function starts at %s"
					       : "the file of %s was never loaded",
				       pattern);
	struct near_names *near = near_names_create(pattern);
	GHashTableIter iterator;
	void *path = NULL;
	g_hash_table_iter_init(&iterator, lookup->searched);
	while (g_hash_table_iter_next(&iterator, &path, NULL))
		offer_names(path, near);
	g_autofree char *names = near_names_list(near);
	near_names_destroy(near);
	g_autofree char *advice = pattern_advice(pattern, names);
	return g_strdup_printf("no function matches '%s'%s", pattern,
			       *advice ? advice : "; it may be inlined, or its symbol stripped");
}

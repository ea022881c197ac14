#include "symbols/lookup.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "symbols/catalog.h"
#include "symbols/debugfile.h"
#include "symbols/name.h"
#include "symbols/role.h"
#include "symbols/source_map.h"

#include <fnmatch.h>
#include <string.h>

struct lookup {
	char *pattern;
	bool is_glob;
	/* Text that every matching symbol holds, which saves demangling the others. */
	char *needle;
	/* Of `FILE+0xADDRESS`; otherwise NULL. */
	char *file;
	uint64_t address;
	/* If not 0, `pattern` is a source file. */
	uint32_t line;
	bool has_matched;
	/* The paths of the files searched. */
	GHashTable *searched;
};

enum fit { FIT_NONE, FIT_GLOB, FIT_EXACT };

/* The words that a demangler may print though the symbol does not spell them. */
static const char implied_words[] =
	"std basic_string allocator basic_istream basic_ostream basic_iostream char_traits void "
	"bool wchar_t char8_t char16_t char32_t short unsigned long __int128 __float128 double "
	"const volatile restrict decltype auto nullptr noexcept anonymous namespace operator new "
	"delete virtual covariant return thunk non for transaction clone TLS init wrapper function "
	"lambda unnamed type closure shim vtable abi usize isize u128 i128 u16 u32 u64 i16 i32 i64 "
	"f32 f64 u8 i8 str mut dyn unsafe extern true false";

static char *choose_needle(const char *pattern)
{
	g_autofree char *head = g_strndup(pattern, strcspn(pattern, "([\\"));
	g_strcanon(head, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", ' ');
	g_auto(GStrv) words = g_strsplit(head, " ", -1);
	const char *best = "";
	for (char **word = words; *word; word++)
		if (strlen(*word) > strlen(best) && !g_ascii_isdigit(**word) &&
		    !strstr(implied_words, *word))
			best = *word;
	return g_strdup(best);
}

struct lookup *lookup_create(const char *pattern)
{
	struct lookup *lookup = g_new0(struct lookup, 1);
	lookup->pattern = g_strdup(pattern);
	lookup->is_glob = strpbrk(pattern, "*?[") != NULL;
	lookup->needle = choose_needle(pattern);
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
	g_free(lookup->pattern);
	g_free(lookup->needle);
	g_free(lookup->file);
	g_free(lookup);
}

static enum fit fit_of_name(const struct lookup *lookup, const char *name)
{
	static const char *const clones[] = { ".isra.", ".constprop.", ".part.", ".lto_priv.",
					      ".llvm." };
	if (g_str_has_prefix(name, lookup->pattern)) {
		const char *rest = name + strlen(lookup->pattern);
		if (!*rest)
			return FIT_EXACT;
		for (size_t i = 0; i < G_N_ELEMENTS(clones); i++)
			if (g_str_has_prefix(rest, clones[i]))
				return FIT_EXACT;
	}
	return lookup->is_glob && fnmatch(lookup->pattern, name, 0) == 0 ? FIT_GLOB : FIT_NONE;
}

static enum fit fit_of_symbol(const struct lookup *lookup, const char *symbol)
{
	if (!strstr(symbol, lookup->needle) || name_is_of_fragment(symbol))
		return FIT_NONE;
	enum fit best = FIT_NONE;
	for (enum name_style style = NAME_SHORT; style <= NAME_RAW; style++) {
		g_autofree char *name = name_of_symbol(symbol, style);
		enum fit fit = fit_of_name(lookup, name);
		best = MAX(best, fit);
	}
	return best;
}

bool lookup_fits(const struct lookup *lookup, const char *symbol)
{
	return fit_of_symbol(lookup, symbol) != FIT_NONE;
}

bool lookup_fits_name(const struct lookup *lookup, const char *name)
{
	return fit_of_name(lookup, name) != FIT_NONE;
}

static void add_match(GArray *matches, const struct extent *extent)
{
	struct lookup_match match = { extent->start, extent->source == EXTENT_INDIRECT_SYMBOL };
	struct lookup_match *last =
		matches->len ? &g_array_index(matches, struct lookup_match, matches->len - 1)
			     : NULL;
	if (last && last->offset == match.offset)
		last->is_indirect |= match.is_indirect;
	else
		g_array_append_val(matches, match);
}

static void find_named(const struct lookup *lookup, const struct image *image,
		       const struct image *debug, GArray *matches)
{
	g_autoptr(GArray) symbols = catalog_symbols(image, debug);
	enum fit needed = FIT_GLOB;
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct extent *symbol = extents_at(symbols, i);
		enum fit fit = fit_of_symbol(lookup, symbol->symbol);
		/* A local label may be in the middle of a function, or of an instruction. */
		if (fit < needed ||
		    (fit == FIT_GLOB && symbol->source == EXTENT_LABEL && symbol->is_local))
			continue;
		if (fit > needed)
			g_array_set_size(matches, 0);
		needed = fit;
		add_match(matches, symbol);
	}
}

static void find_by_address(const struct lookup *lookup, const struct image *image,
			    const struct image *debug, GArray *matches)
{
	g_autoptr(GArray) functions = catalog_functions(image, debug);
	struct region code = image_region_at(image, lookup->address, 1);
	unsigned after = code.size ? extents_after(functions, code.offset) : 0;
	if (!after || extents_at(functions, after - 1)->start != code.offset)
		return;
	struct extent function = *extents_at(functions, after - 1);
	struct cfi *cfi = cfi_create(image);
	if (role_of(&function, image, cfi) == FUNCTION_PLAIN) {
		function.source = EXTENT_FUNCTION_SYMBOL;
		add_match(matches, &function);
	}
	cfi_destroy(cfi);
}

static void find_line(const struct lookup *lookup, const char *path, GArray *matches)
{
	g_autoptr(Binary) binary = path ? binary_open(path, NULL, NULL) : NULL;
	if (!binary)
		return;
	g_autoptr(GArray) offsets =
		source_map_find_line(binary_source_map(binary), lookup->pattern, lookup->line);
	for (unsigned i = 0; i < offsets->len; i++)
		add_match(matches, &(struct extent){ .start = g_array_index(offsets, uint64_t, i),
						     .source = EXTENT_FUNCTION_SYMBOL });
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
	lookup->has_matched |= matches->len > 0;
	if (path)
		g_hash_table_add(lookup->searched, g_strdup(path));
	return matches;
}

bool lookup_has_matched(const struct lookup *lookup)
{
	return lookup->has_matched;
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
		if (!name_is_of_fragment(symbol))
			near_names_offer(near, name);
	}
}

static bool has_line(const struct lookup *lookup, GPtrArray *binaries, uint32_t line)
{
	for (unsigned i = 0; i < binaries->len; i++) {
		g_autoptr(GArray) offsets = source_map_find_line(
			binary_source_map(binaries->pdata[i]), lookup->pattern, line);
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
	g_autofree char *pattern = printable_copy(lookup->pattern);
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
	if (*names)
		return g_strdup_printf("no function matches '%s'; the nearest are: %s", pattern,
				       names);
	return g_strdup_printf(
		"no function matches '%s'; it may be inlined, or its symbol stripped", pattern);
}

#include "flow/origin.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "symbols/source_map.h"

#include <fnmatch.h>

#define RUST_CRATE "(3std|4core|5alloc|9hashbrown|7___rustc)"

/* Mangled names are the same in every name style, and tell Rust's `core` from a C++ namespace. */
static const char standard_symbols[] =
	/* C++: std and its abbreviations, GNU's namespaces, and what is local to their functions.
	 */
	"^_ZZ*(N[rVK]*[RO]?)?(S[tabsiod]|9__gnu_cxx|11__gnu_debug|10__cxxabiv1|6__pstl)"
	/* Placement new and delete, and libstdc++'s wrappers of pthreads. */
	"|^_Z(n[wa][mj]Pv$|d[la]PvS_$|L\\d+__gthread_)"
	/* Rust's legacy mangling, which ends in a hash: a path, or an impl for a standard type. */
	"|^_ZN(" RUST_CRATE "|\\d+_\\$LT\\$(\\$RF\\$|mut\\$u20\\$)*"
	"(([A-Z]|[a-z0-9]+|\\$u5b\\$[A-Z]\\$u5d\\$)\\$u20\\$as\\$u20\\$)?"
	"(std|core|alloc|hashbrown)\\.\\.).*17h[0-9a-f]{16}E"
	/* Rust's allocator, in releases that do not mangle it. */
	"|^__r(ust|dl)_"
	/* Rust's v0 mangling: the first crate in the path. */
	"|^_R(N.|I|Y[a-z]?|[MX](s[[:alnum:]]*_)?)*C(s[[:alnum:]]*_)?" RUST_CRATE;

#define ITERATOR "\\d+(__normal|_Rb_tree|_List|_Fwd_list|_Node|_Deque)(_const)?_iterator"

static const char boilerplate_symbols[] =
	/* The members and comparisons of containers' iterators, and begin() and end(). */
	"^_Z(NK?)?(9__gnu_cxx|St|St8__detail)((eq|ne).*)?" ITERATOR
	"|^_ZNK?S[ts].*(5begin|3end|6cbegin|4cend)Ev$"
	/* The casts std::move and std::forward, and the making and ending of a std::allocator. */
	"|^_ZSt(4move|7forward)I.*16remove_reference|^_ZNSaI.*[CD][12]Ev$";

enum verdict { VERDICT_UNKNOWN, VERDICT_NO, VERDICT_YES };

struct origins {
	GRegex *standard, *boilerplate;
	char **sources;
	bool *has_matched; /* for each of `sources` */
	/* Verdicts by function. */
	GHashTable *is_standard, *is_boilerplate, *has_source;
	GHashTable *files; /* the set of those seen */
};

struct origins *origins_create(char **sources)
{
	struct origins *origins = g_new(struct origins, 1);
	*origins = (struct origins){
		.standard = g_regex_new(standard_symbols, G_REGEX_RAW, 0, NULL),
		.boilerplate = g_regex_new(boilerplate_symbols, G_REGEX_RAW, 0, NULL),
		.sources = sources,
		.has_matched = sources ? g_new0(bool, g_strv_length(sources)) : NULL,
		.is_standard = g_hash_table_new(NULL, NULL),
		.is_boilerplate = g_hash_table_new(NULL, NULL),
		.has_source = g_hash_table_new(NULL, NULL),
		.files = g_hash_table_new(g_str_hash, g_str_equal),
	};
	return origins;
}

void origins_destroy(struct origins *origins)
{
	if (!origins)
		return;
	g_regex_unref(origins->standard);
	g_regex_unref(origins->boilerplate);
	g_free(origins->has_matched);
	g_hash_table_unref(origins->is_standard);
	g_hash_table_unref(origins->is_boilerplate);
	g_hash_table_unref(origins->has_source);
	g_hash_table_unref(origins->files);
	g_free(origins);
}

static bool ask_once(struct origins *origins, GHashTable *verdicts, const struct function *function,
		     bool (*ask)(struct origins *, const struct function *))
{
	enum verdict verdict = GPOINTER_TO_INT(g_hash_table_lookup(verdicts, function));
	if (verdict == VERDICT_UNKNOWN) {
		verdict = ask(origins, function) ? VERDICT_YES : VERDICT_NO;
		g_hash_table_insert(verdicts, (void *)function, GINT_TO_POINTER(verdict));
	}
	return verdict == VERDICT_YES;
}

static bool match_standard(struct origins *origins, const struct function *function)
{
	return g_regex_match(origins->standard, function->symbol, 0, NULL);
}

bool origins_is_standard(struct origins *origins, const struct function *function)
{
	return function && function->symbol &&
	       ask_once(origins, origins->is_standard, function, match_standard);
}

static bool match_boilerplate(struct origins *origins, const struct function *function)
{
	return g_regex_match(origins->boilerplate, function->symbol, 0, NULL);
}

bool origins_is_boilerplate(struct origins *origins, const struct function *function)
{
	return function && function->symbol &&
	       ask_once(origins, origins->is_boilerplate, function, match_boilerplate);
}

/* NULL if it is not known. */
static const char *find_source(const struct function *function)
{
	if (!function->is_listed)
		return function->inlined_from;
	const struct source_place *place =
		source_map_place_at(binary_source_map(function->binary), function->start);
	/* Its first instruction may belong to a function that was inlined into it. */
	while (place && place->scope)
		place = &place->scope->call;
	return place ? place->file : NULL;
}

/* A glob with a slash may start at any folder, and one that ends in a slash names a folder. */
static bool names_source(const char *glob, const char *path)
{
	const char *last_slash = strrchr(path, '/');
	if (!strchr(glob, '/'))
		return !fnmatch(glob, last_slash ? last_slash + 1 : path, 0);
	while (g_str_has_prefix(glob, "./") || g_str_has_prefix(glob, "../"))
		glob = strchr(glob, '/') + 1;
	g_autofree char *whole = g_strconcat(glob, g_str_has_suffix(glob, "/") ? "*" : "", NULL);
	for (const char *rest = path; fnmatch(whole, rest, 0); rest++) {
		rest = strchr(rest, '/');
		if (!rest)
			return false;
	}
	return true;
}

static bool match_source(struct origins *origins, const struct function *function)
{
	const char *file = find_source(function);
	if (!file)
		return false;
	g_hash_table_add(origins->files, (void *)file);
	bool matches = false;
	for (size_t i = 0; origins->sources[i]; i++) {
		if (names_source(origins->sources[i], file))
			matches = origins->has_matched[i] = true;
	}
	return matches;
}

bool origins_has_source(struct origins *origins, const struct function *function)
{
	return function && ask_once(origins, origins->has_source, function, match_source);
}

static char *explain_miss(const struct origins *origins, const char *glob)
{
	g_autofree char *base = g_path_get_basename(glob);
	struct near_names *near = near_names_create(base);
	GHashTableIter iterator;
	void *file = NULL;
	g_hash_table_iter_init(&iterator, origins->files);
	while (g_hash_table_iter_next(&iterator, &file, NULL))
		near_names_offer(near, source_place_file_name(&(struct source_place){ file }));
	g_autofree char *names = near_names_list(near);
	near_names_destroy(near);
	g_autofree char *printable = printable_copy(glob);
	return g_strdup_printf(
		"--source: no function that was seen is known to come from '%s'; %s%s", printable,
		*names ? "the nearest files are: " : "that takes debug data, so build with -g",
		names);
}

void origins_list_misses(const struct origins *origins, GPtrArray *lines)
{
	for (size_t i = 0; origins->sources && origins->sources[i]; i++) {
		if (!origins->has_matched[i])
			g_ptr_array_add(lines, explain_miss(origins, origins->sources[i]));
	}
}

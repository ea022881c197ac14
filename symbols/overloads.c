/*
 * Demangling a whole symbol table would take longer than printing most traces. But overloads are
 * mangled alike up to their parameters, so they are neighbours in a sorted list, and only the
 * bucket of a symbol that is asked about needs sorting.
 */
#include "symbols/overloads.h"

#include "symbols/name.h"
#include "symbols/short_name.h"

#include <stdlib.h>
#include <string.h>

/* In each direction. */
enum { NEIGHBOURS_MAX = 32 };

/* The names lie in another order than the symbols. */
enum { LOOK_AHEAD = 16 };

struct overloads {
	const char **symbols; /* bucket after bucket */
	unsigned *starts;     /* of each bucket, and of one past the last */
	bool *is_sorted;
	unsigned bucket_count;
};

/* Skips what may differ among overloads before the name: `const`, `&` and `static`. */
static const char *after_qualifiers(const char *symbol)
{
	symbol += strlen("_Z");
	while (*symbol == 'N' || *symbol == 'K' || *symbol == 'V' || *symbol == 'R' ||
	       *symbol == 'O' || *symbol == 'L')
		symbol++;
	return symbol;
}

/* Hashes a little of each of the identifiers that the name begins with; only the first, if it is in
 * no scope. */
static unsigned hash_name(const char *symbol)
{
	bool is_nested = symbol[strlen("_Z")] == 'N';
	const char *at = after_qualifiers(symbol);
	at += at[0] == 'S' && at[1] == 't' ? 2 : 0;
	unsigned hash = 0;
	do {
		size_t length = 0;
		while (g_ascii_isdigit(*at))
			length = 10 * length + (*at++ - '0');
		length = strnlen(at, length);
		if (length)
			hash = ((hash * 131 + length) * 131 + at[0]) * 131 * 131 +
			       at[length / 2] * 131 + at[length - 1];
		at += length;
	} while (is_nested && g_ascii_isdigit(*at));
	return hash;
}

static unsigned bucket_of(const struct overloads *overloads, const char *symbol)
{
	return hash_name(symbol) % overloads->bucket_count;
}

static bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && symbol[1] == 'Z';
}

/* .dynsym repeats the global symbols of .symtab. */
static bool is_repeat(const GArray *symbols, unsigned index)
{
	const struct extent *symbol = extents_at(symbols, index);
	return index && !symbol->is_from_full_table && symbol[-1].is_from_full_table &&
	       symbol[-1].start == symbol->start && !symbol[-1].is_local;
}

struct overloads *overloads_create(const GArray *symbols)
{
	unsigned count = symbols->len / 4 + 1;
	struct overloads *overloads = g_new(struct overloads, 1);
	*overloads = (struct overloads){ g_new(const char *, symbols->len + 1),
					 g_new0(unsigned, count + 1), g_new0(bool, count), count };
	g_autofree unsigned *buckets = g_new0(unsigned, symbols->len + 1);
	for (unsigned i = 0; i < symbols->len; i++) {
		if (i + LOOK_AHEAD < symbols->len && !is_repeat(symbols, i + LOOK_AHEAD))
			__builtin_prefetch(extents_at(symbols, i + LOOK_AHEAD)->symbol);
		const char *symbol = extents_at(symbols, i)->symbol;
		buckets[i] = !is_repeat(symbols, i) && is_mangled(symbol)
				     ? bucket_of(overloads, symbol)
				     : count;
		overloads->starts[buckets[i]] += buckets[i] < count;
	}
	for (unsigned i = 1; i <= count; i++)
		overloads->starts[i] += overloads->starts[i - 1];
	for (unsigned i = 0; i < symbols->len; i++) {
		if (buckets[i] < count)
			overloads->symbols[--overloads->starts[buckets[i]]] =
				extents_at(symbols, i)->symbol;
	}
	return overloads;
}

void overloads_destroy(struct overloads *overloads)
{
	if (!overloads)
		return;
	g_free((void *)overloads->symbols);
	g_free(overloads->starts);
	g_free(overloads->is_sorted);
	g_free(overloads);
}

static int compare_symbols(const void *one, const void *other)
{
	return strcmp(after_qualifiers(*(const char *const *)one),
		      after_qualifiers(*(const char *const *)other));
}

/* Without ABI tags, and without the suffix of a clone or a fragment. */
static char *plain_name(const char *symbol)
{
	g_autofree char *whole = g_strndup(symbol, strcspn(symbol, ".@"));
	g_autofree char *name = name_of_symbol(whole, NAME_SHORT);
	return shorten_name(name, SHORTEN_TAGS);
}

/* `f` and `f<int>` */
static bool is_template_beside(const char *name, const char *plain)
{
	return g_str_has_prefix(name, plain) && name[strlen(plain)] == '<' &&
	       g_str_has_suffix(name, ">") && !g_str_has_suffix(plain, "operator<");
}

struct comparison {
	const char *symbol;
	/* Each is NULL until it is needed. */
	char *name, *parameters, *short_parameters;
	bool is_overloaded, needs_template_arguments;
};

/* False if `other` has another name, so that no overload lies beyond it. */
static bool compare_with(struct comparison *own, const char *other)
{
	size_t length = strcspn(own->symbol, ".@");
	if (!strncmp(own->symbol, other, length) && strchr(".@", other[length]))
		return true;
	if (hash_name(other) != hash_name(own->symbol))
		return false;
	if (!own->name)
		own->name = plain_name(own->symbol);
	g_autofree char *name = plain_name(other);
	if (!g_str_equal(name, own->name) && !is_template_beside(name, own->name) &&
	    !is_template_beside(own->name, name))
		return false;
	if (!own->parameters && (own->parameters = name_parameters(own->symbol)))
		own->short_parameters = shorten_name(own->parameters, SHORTEN_ALL);
	g_autofree char *parameters = own->parameters ? name_parameters(other) : NULL;
	if (parameters && !g_str_equal(parameters, own->parameters)) {
		g_autofree char *shortened = shorten_name(parameters, SHORTEN_ALL);
		own->is_overloaded = true;
		own->needs_template_arguments |= g_str_equal(shortened, own->short_parameters);
	}
	return parameters;
}

char *overloads_parameters(struct overloads *overloads, const char *symbol)
{
	if (!is_mangled(symbol))
		return NULL;
	unsigned bucket = bucket_of(overloads, symbol);
	const char **first = overloads->symbols + overloads->starts[bucket];
	ptrdiff_t count = overloads->starts[bucket + 1] - overloads->starts[bucket];
	if (!overloads->is_sorted[bucket])
		qsort((void *)first, count, sizeof(*first), compare_symbols);
	overloads->is_sorted[bucket] = true;
	const char **found = (const char **)bsearch((void *)&symbol, (void *)first, count,
						    sizeof(*first), compare_symbols);
	if (!found)
		return NULL;
	struct comparison own = { symbol };
	ptrdiff_t index = found - first;
	for (ptrdiff_t i = index; i < MIN(count, index + NEIGHBOURS_MAX); i++) {
		if (!compare_with(&own, first[i]))
			break;
	}
	for (ptrdiff_t i = index - 1; i >= MAX(0, index - NEIGHBOURS_MAX); i--) {
		if (!compare_with(&own, first[i]))
			break;
	}
	enum shortening level = own.needs_template_arguments ? SHORTEN_SPELLING : SHORTEN_ALL;
	char *parameters = own.is_overloaded ? shorten_name(own.parameters, level) : NULL;
	g_free(own.name);
	g_free(own.parameters);
	g_free(own.short_parameters);
	return parameters;
}

#include "symbols/pattern.h"

#include "symbols/alias.h"
#include "symbols/name.h"
#include "symbols/short_name.h"

#include <fnmatch.h>
#include <string.h>

struct pattern {
	char *text;
	/* Without spaces or a leading `::`, and with `const` where the demangler puts it. */
	char *squeezed;
	/* The same without a final `()`, or NULL if it has none. */
	char *uncalled;
	/* Text that every matching symbol holds, which saves demangling the others. */
	char *needle;
	bool is_glob, is_anchored, has_parameters;
	/* Its wildcards can be part of no C++ or Rust name. */
	bool is_only_glob;
};

/* The words that a demangler may print though the symbol does not spell them. */
static const char implied_words[] =
	"std basic_string allocator basic_istream basic_ostream basic_iostream char_traits void "
	"bool wchar_t char8_t char16_t char32_t short unsigned long __int128 __float128 double "
	"const volatile restrict decltype auto nullptr noexcept anonymous namespace operator new "
	"delete virtual covariant return thunk non for transaction clone TLS init wrapper function "
	"lambda unnamed type closure shim vtable abi usize isize u128 i128 u16 u32 u64 i16 i32 i64 "
	"f32 f64 u8 i8 str mut dyn unsafe extern true false wstring_view wostream wistream "
	"wiostream wstringstream wostringstream wistringstream";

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

static char *without_spaces(const char *text)
{
	char *copy = g_strdup(text), *to = copy;
	for (; *text; text++) {
		if (*text != ' ')
			*to++ = *text;
	}
	*to = '\0';
	return copy;
}

static char *squeeze(const char *text)
{
	g_autoptr(GRegex) leading_const = g_regex_new(
		"([(,<] *)const +((?:[\\w: ]++|(<(?:[^<>]++|(?3))*+>))++)", G_REGEX_RAW, 0, NULL);
	g_autofree char *moved =
		g_regex_replace(leading_const, text, -1, 0, "\\1\\2 const", 0, NULL);
	return without_spaces(moved ? moved : text);
}

struct pattern *pattern_create(const char *text)
{
	struct pattern *pattern = g_new(struct pattern, 1);
	bool is_anchored = g_str_has_prefix(text, "::"), is_glob = strpbrk(text, "*?[");
	*pattern = (struct pattern){
		.text = g_strdup(text),
		.squeezed = squeeze(text + (is_anchored ? strlen("::") : 0)),
		.needle = choose_needle(text),
		.is_glob = is_glob,
		.is_anchored = is_anchored,
		.has_parameters = strchr(text, '('),
		.is_only_glob = is_glob && !strpbrk(text, "(<[") && !strstr(text, "operator"),
	};
	if (g_str_has_suffix(pattern->squeezed, "()"))
		pattern->uncalled =
			g_strndup(pattern->squeezed, strlen(pattern->squeezed) - strlen("()"));
	return pattern;
}

void pattern_destroy(struct pattern *pattern)
{
	if (!pattern)
		return;
	g_free(pattern->text);
	g_free(pattern->squeezed);
	g_free(pattern->uncalled);
	g_free(pattern->needle);
	g_free(pattern);
}

const char *pattern_text(const struct pattern *pattern)
{
	return pattern->text;
}

/* Whether `name` is `wanted`, or a clone that the compiler made of it. */
static bool is_named(const char *name, const char *wanted)
{
	static const char *const clones[] = { ".isra.", ".constprop.", ".part.", ".lto_priv.",
					      ".llvm." };
	if (!g_str_has_prefix(name, wanted))
		return false;
	const char *rest = name + strlen(wanted);
	for (size_t i = 0; *rest && i < G_N_ELEMENTS(clones); i++) {
		if (g_str_has_prefix(rest, clones[i]))
			return true;
	}
	return !*rest;
}

static const char *next_suffix(const char *name)
{
	const char *scope = strstr(name, "::");
	return scope ? scope + strlen("::") : NULL;
}

static enum fit fit_of_spelling(const struct pattern *pattern, const char *spelling)
{
	g_autofree char *name = without_spaces(spelling);
	enum fit best = FIT_NONE;
	for (const char *at = name; at; at = pattern->is_anchored ? NULL : next_suffix(at)) {
		if (is_named(at, pattern->squeezed))
			return at == name ? FIT_SHORT : FIT_SUFFIX;
		if (pattern->uncalled && is_named(at, pattern->uncalled))
			best = FIT_EMPTY_PARENTHESES;
	}
	return best;
}

/* The spellings of a name: as it is, and at each level of shortening. */
enum { AS_IT_IS, UNTAGGED, RESPELLED, SHORTEST, SPELLINGS };

static char **spell(const char *name, char *shortest)
{
	char *spellings[] = { g_strdup(name), shorten_name(name, SHORTEN_TAGS),
			      shorten_name(name, SHORTEN_SPELLING), shortest, NULL };
	return (char **)g_memdup2((void *)spellings, sizeof(spellings));
}

static enum fit fit_of_signature(const struct pattern *pattern, char **names, const char *symbol)
{
	g_autofree char *parameters = name_is_of_fragment(symbol) ? NULL : name_parameters(symbol);
	if (!parameters)
		return FIT_NONE;
	g_auto(GStrv) lists = spell(parameters, shorten_name(parameters, SHORTEN_ALL));
	enum fit best = FIT_NONE;
	for (int i = 0; i < SPELLINGS * SPELLINGS; i++) {
		g_autofree char *text =
			g_strconcat(names[i / SPELLINGS], lists[i % SPELLINGS], NULL);
		enum fit qualified = fit_of_spelling(pattern, text);
		/* `const` may be left out. */
		char *close = strrchr(text, ')');
		if (close)
			close[1] = '\0';
		enum fit unqualified = fit_of_spelling(pattern, text);
		best = MAX(best, MAX(qualified, unqualified));
	}
	return best;
}

static enum fit fit_of_literal(const struct pattern *pattern, char **names, const char *symbol)
{
	g_autofree char *raw = name_of_symbol(symbol, NAME_RAW);
	g_autofree char *full = name_of_symbol(symbol, NAME_FULL);
	if (is_named(names[AS_IT_IS], pattern->text) || is_named(names[UNTAGGED], pattern->text) ||
	    is_named(raw, pattern->text) || is_named(full, pattern->text))
		return FIT_EXACT;
	enum fit best = FIT_NONE;
	if (pattern->has_parameters) {
		best = fit_of_signature(pattern, names, symbol);
		/* A clone's full name ends otherwise, but it is the same function. */
		if (g_str_has_prefix(full, pattern->text) && !name_is_of_fragment(symbol) &&
		    g_str_has_prefix(full + strlen(pattern->text), " [clone "))
			return FIT_EXACT;
	}
	for (char **name = names; name < names + SPELLINGS; name++) {
		enum fit fit = fit_of_spelling(pattern, *name);
		best = MAX(best, fit);
	}
	return best;
}

static enum fit fit_of_glob(const struct pattern *pattern, char **names, const char *symbol,
			    enum fit least)
{
	for (char **name = names; name < names + SPELLINGS; name++) {
		if (!fnmatch(pattern->text, *name, 0))
			return FIT_GLOB;
	}
	for (const char *at = next_suffix(names[SHORTEST]); at; at = next_suffix(at)) {
		if (!fnmatch(pattern->text, at, 0))
			return FIT_GLOB_SUFFIX;
	}
	for (enum name_style style = NAME_FULL; least <= FIT_GLOB_HIDDEN && style <= NAME_RAW;
	     style++) {
		g_autofree char *name = name_of_symbol(symbol, style);
		if (!fnmatch(pattern->text, name, 0))
			return FIT_GLOB_HIDDEN;
	}
	return FIT_NONE;
}

enum fit pattern_fit(const struct pattern *pattern, const char *symbol, enum fit least)
{
	bool tries_glob = pattern->is_glob && least <= FIT_GLOB;
	bool tries_literal = !pattern->is_only_glob || strpbrk(symbol, "*?");
	if ((!tries_glob && !tries_literal) || !strstr(symbol, pattern->needle))
		return FIT_NONE;
	g_autofree char *name = name_of_symbol(symbol, NAME_SHORT);
	g_auto(GStrv) names = spell(name, short_name_of(symbol, name, NAME_SHORT));
	enum fit fit = tries_literal ? fit_of_literal(pattern, names, symbol) : FIT_NONE;
	if (!fit && tries_glob)
		fit = fit_of_glob(pattern, names, symbol, least);
	return fit >= least ? fit : FIT_NONE;
}

static bool is_internal_alias(const GArray *symbols, unsigned index)
{
	const struct extent *own = extents_at(symbols, index);
	if (!own->is_obsolete && (own->symbol[0] != '_' || own->symbol[1] == 'Z'))
		return false;
	for (unsigned i = extents_after(symbols, own->start);
	     i && extents_at(symbols, i - 1)->start == own->start; i--) {
		const struct extent *other = extents_at(symbols, i - 1);
		if (!g_str_equal(other->symbol, own->symbol) && alias_is_better(other, own))
			return true;
	}
	return false;
}

enum fit pattern_fit_alias(const struct pattern *pattern, const GArray *symbols, unsigned index,
			   enum fit least)
{
	const struct extent *symbol = extents_at(symbols, index);
	enum fit fit = pattern_fit(pattern, symbol->symbol, least);
	if (fit && fit <= FIT_GLOB && is_internal_alias(symbols, index))
		fit = FIT_GLOB_HIDDEN;
	return fit >= least ? fit : FIT_NONE;
}

enum fit pattern_best_fit(const struct pattern *pattern, const GArray *symbols,
			  const GPtrArray *imports, enum fit least)
{
	enum fit best = FIT_NONE;
	unsigned defined = symbols->len;
	for (unsigned i = 0; best < FIT_EXACT && i < defined + imports->len; i++) {
		enum fit needed = MAX(least, best + 1);
		enum fit fit = i < defined
				       ? pattern_fit_alias(pattern, symbols, i, needed)
				       : pattern_fit(pattern, imports->pdata[i - defined], needed);
		best = MAX(best, fit);
	}
	return best;
}

static bool looks_like_regex(const char *text)
{
	return text[0] == '^' || g_str_has_suffix(text, "$") || strstr(text, ".*") ||
	       strstr(text, ".+") || strstr(text, "]+") || strstr(text, "\\w") ||
	       strstr(text, "\\d") || (strchr(text, '|') && !strstr(text, "operator|"));
}

char *pattern_advice(const char *text, const char *nearest)
{
	return g_strconcat(*nearest ? "; the nearest are: " : "", nearest,
			   looks_like_regex(text)
				   ? "; a pattern is a name or a glob such as 'load_*', not a "
				     "regular expression"
				   : "",
			   NULL);
}

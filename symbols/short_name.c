#include "symbols/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Rust's qualified paths nest, and each level takes stack. */
enum { NESTING_MAX = 16 };

static bool is_word(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c & 0x80;
}

static size_t prefix_length(const char *text, const char *prefix)
{
	size_t length = *text == *prefix ? strlen(prefix) : 0;
	return length && !strncmp(text, prefix, length) ? length : 0;
}

/* Of an operator's name whose brackets pair with nothing, at the start of a word; else 0. */
static size_t operator_length(const char *text)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "()",	 "<",  ">" };
	size_t length = prefix_length(text, "operator");
	for (size_t i = 0; length && i < G_N_ELEMENTS(signs); i++) {
		if (prefix_length(text + length, signs[i]))
			return length + strlen(signs[i]);
	}
	return 0;
}

/* Past the bracket that closes the one at `open`, or NULL. */
static const char *skip_group(const char *open, const char *end)
{
	/* Inside parentheses, angles may be comparisons. */
	unsigned angles = 0, others = 0;
	for (const char *at = open; at < end; at++) {
		size_t sign = at > open && !is_word(at[-1]) ? operator_length(at) : 0;
		if (sign)
			at += sign - 1;
		else if (*at == '(' || *at == '[')
			others++;
		else if ((*at == ')' || *at == ']') && others)
			others--;
		else if (*at == '<' && !others)
			angles++;
		else if (*at == '>' && !others && angles && at[-1] != '-')
			angles--;
		if (!angles && !others)
			return at + 1;
	}
	return NULL;
}

/* `basic_string<char, ...>` and its kin, after `std::`. Returns where they end, or NULL. */
static const char *append_typedef(GString *out, const char *at, const char *end)
{
	size_t basic = prefix_length(at, "basic_");
	if (!basic || !g_str_has_suffix(out->str, "std::"))
		return NULL;
	const char *stem = at + basic, *open = stem + strspn(stem, G_CSET_a_2_z "_");
	bool is_wide = prefix_length(open, "<wchar_t,");
	const char *after = is_wide || prefix_length(open, "<char,") ? skip_group(open, end) : NULL;
	if (after)
		g_string_append_len(g_string_append(out, is_wide ? "w" : ""), stem, open - stem);
	return after;
}

static size_t namespace_length(const GString *out, const char *at)
{
	size_t length = prefix_length(at, "__cxx11::") + prefix_length(at, "__1::");
	return length && g_str_has_suffix(out->str, "::")
		       ? length
		       : prefix_length(at, "(anonymous namespace)::");
}

static void append_short(GString *out, const char *at, const char *end, enum shortening level,
			 unsigned nesting);

/* Rust's `<Type>` and `<Type as Trait>`. The trait stays if the type, such as `&T`, says little. */
static void append_qualified(GString *out, const char *at, const char *end, unsigned nesting)
{
	g_autoptr(GString) inner = g_string_new(NULL);
	append_short(inner, at + 1, end - 1, SHORTEN_ALL, nesting + 1);
	size_t length = 0;
	while (is_word(inner->str[length]) || inner->str[length] == ':')
		length++;
	const char *rest = inner->str + length;
	if (!*rest || (prefix_length(rest, " as ") && memchr(inner->str, ':', length)))
		g_string_append_len(out, inner->str, (gssize)length);
	else
		g_string_append_printf(out, "<%s>", inner->str);
}

/* Deals with the group from `at` to `after`. False if it is to be copied. */
static bool shorten_group(GString *out, const char *at, const char *after, unsigned nesting)
{
	char before = out->len ? out->str[out->len - 1] : '\0';
	if (*at == '(')
		return before && (g_str_has_suffix(out->str, "{lambda") ||
				  prefix_length(after, "::") || prefix_length(after, " const::"));
	bool is_qualified = !before || strchr("(&[", before) || prefix_length(at, "<impl ");
	if (is_qualified && nesting < NESTING_MAX)
		append_qualified(out, at, after, nesting);
	else if (g_str_has_suffix(out->str, "::"))
		g_string_truncate(out, out->len - strlen("::"));
	else if (before == ' ')
		g_string_truncate(out, out->len - 1);
	return true;
}

/* Returns where to go on after something that was dropped or respelled at `at`, or NULL. */
static const char *shorten_piece(GString *out, const char *at, const char *end,
				 enum shortening level, unsigned nesting)
{
	if (prefix_length(at, "[abi:"))
		return skip_group(at, end);
	if (level == SHORTEN_TAGS)
		return NULL;
	size_t scope = namespace_length(out, at);
	if (scope)
		return at + scope;
	if (*at != '<' && *at != '(')
		return append_typedef(out, at, end);
	if (level != SHORTEN_ALL)
		return NULL;
	const char *after = skip_group(at, end);
	if (!after) {
		g_string_append_len(out, at, end - at);
		return end;
	}
	if (!shorten_group(out, at, after, nesting))
		return NULL;
	return prefix_length(after, " const::") ? after + strlen(" const") : after;
}

static void append_short(GString *out, const char *at, const char *end, enum shortening level,
			 unsigned nesting)
{
	while (at < end) {
		const char *next = shorten_piece(out, at, end, level, nesting);
		if (!next) {
			next = at + operator_length(at);
			if (next == at && is_word(*next++))
				while (next < end && is_word(*next))
					next++;
			g_string_append_len(out, at, next - at);
		}
		at = next;
	}
}

char *shorten_name(const char *text, enum shortening level)
{
	GString *out = g_string_new(NULL);
	append_short(out, text, text + strlen(text), level, 0);
	return g_string_free(out->len ? out : g_string_assign(out, text), false);
}

/* Go writes `main.(*List[go.shape.int]).Push`. */
static char *without_go_shapes(const char *name, const char *open)
{
	const char *after = skip_group(open, open + strlen(open));
	return after ? g_strdup_printf("%.*s%s", (int)(open - name), name, after) : g_strdup(name);
}

char *short_name_of(const char *symbol, const char *name, enum name_style style)
{
	if (style != NAME_SHORT)
		return g_strdup(name);
	const char *shapes = strstr(name, "[go.shape.");
	if (shapes)
		return without_go_shapes(name, shapes);
	/* Debug data may give an inlined template no symbol, but only `name<arguments>`. */
	size_t word = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
	bool is_template = word && name[word] == '<' && g_str_has_suffix(name, ">");
	bool is_mangled = prefix_length(symbol, "_Z") || prefix_length(symbol, "_R");
	return is_mangled || is_template ? shorten_name(name, SHORTEN_ALL) : g_strdup(name);
}

#include "symbols/name.h"

#include "base/printable.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* Back references let a short symbol stand for a name of any length. */
enum { NAME_LENGTH_MAX = 64 * 1024 };

/* libiberty refuses C++ symbols over 1 KiB to protect the stack, which has room for this much. */
enum { DEEP_SYMBOL_MAX = 4096 };

struct demangling {
	GString *text;
	jmp_buf too_long;
};

typedef int demangler(const char *symbol, int flags, demangle_callbackref append, void *context);

static void append_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;
	if (demangling->text->len + size > NAME_LENGTH_MAX)
		longjmp(demangling->too_long, 1); /* libiberty has no other way to stop */
	g_string_append_len(demangling->text, piece, (gssize)size);
}

static bool demangle_with(demangler *demangle, const char *symbol, int flags, GString *text)
{
	struct demangling demangling = { .text = g_string_truncate(text, 0) };
	if (setjmp(demangling.too_long))
		return false;
	return demangle(symbol, flags, append_piece, &demangling) && text->len;
}

/* Where the `.cold` or `.cold.1` of a fragment begins, or NULL. */
static const char *find_cold_suffix(const char *symbol)
{
	const char *suffix = g_strrstr(symbol, ".cold");
	if (!suffix || suffix == symbol)
		return NULL;
	const char *rest = suffix + strlen(".cold");
	return rest[strspn(rest, ".0123456789")] ? NULL : suffix;
}

bool name_is_of_fragment(const char *symbol)
{
	return find_cold_suffix(symbol) != NULL;
}

/* Rust comes first, because its legacy symbols are valid C++ symbols too. */
static bool demangle(const char *symbol, enum name_style style, GString *text)
{
	bool full = style == NAME_FULL;
	int cxx_flags = full ? DMGL_PARAMS | DMGL_ANSI : 0;
	if (strlen(symbol) <= DEEP_SYMBOL_MAX)
		cxx_flags |= DMGL_NO_RECURSE_LIMIT;
	if (!demangle_with(rust_demangle_callback, symbol, full ? DMGL_VERBOSE : 0, text) &&
	    !demangle_with(cplus_demangle_v3_callback, symbol, cxx_flags, text))
		return false;
	/* Suffixes go with the parameters, but a fragment must not pass for its function. */
	if (name_is_of_fragment(symbol) && !strstr(text->str, ".cold"))
		g_string_append(text, ".cold");
	return true;
}

/* glibc calls its own functions through such aliases, and ld.so keeps no other name for some. */
static const char *without_internal_prefix(const char *symbol)
{
	static const char prefix[] = "__GI_";
	size_t length = strlen(prefix);
	return g_str_has_prefix(symbol, prefix) && symbol[length] ? symbol + length : symbol;
}

char *name_of_symbol(const char *symbol, enum name_style style)
{
	if (style == NAME_SHORT)
		symbol = without_internal_prefix(symbol);
	/* An `@` that a version does not follow belongs to the name, as in Go's import paths. */
	const char *at = strchr(symbol, '@');
	bool versioned = at && at != symbol && !strchr(at, '/');
	size_t length = versioned ? (size_t)(at - symbol) : strlen(symbol);
	g_autofree char *bare = length > NAME_LENGTH_MAX
					? g_strdup_printf("%.*s...", NAME_LENGTH_MAX, symbol)
					: g_strndup(symbol, length);
	g_autoptr(GString) text = g_string_new(NULL);
	return printable_copy(style != NAME_RAW && demangle(bare, style, text) ? text->str : bare);
}

char *name_parameters(const char *symbol)
{
	g_autofree char *bare = g_strndup(symbol, strcspn(symbol, ".@"));
	g_autoptr(GString) text = g_string_new(NULL);
	if (demangle_with(rust_demangle_callback, bare, 0, text) ||
	    !demangle_with(cplus_demangle_v3_callback, bare,
			   DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, text))
		return NULL;
	unsigned depth = 0;
	for (size_t i = text->len; i--;) {
		depth += text->str[i] == ')';
		if (text->str[i] == '(' && depth && !--depth)
			return printable_copy(text->str + i);
	}
	return NULL;
}

#include "base/printable.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };

size_t printable_length(const void *bytes, size_t size)
{
	if (size && g_ascii_isprint(*(const char *)bytes))
		return 1;
	gunichar character = g_utf8_get_char_validated(bytes, (gssize)size);
	if (!g_unichar_validate(character) || !g_unichar_isprint(character) ||
	    character == LINE_SEPARATOR || character == PARAGRAPH_SEPARATOR)
		return 0;
	return (size_t)g_unichar_to_utf8(character, NULL);
}

char *printable_copy(const char *text)
{
	const char *end = text + strlen(text);
	GString *copy = g_string_sized_new((size_t)(end - text));
	while (text < end) {
		size_t length = printable_length(text, (size_t)(end - text));
		if (!length)
			g_string_append_printf(copy, "\\x%02x", (unsigned char)*text++);
		for (; length; length--)
			g_string_append_c(copy, *text++);
	}
	return g_string_free(copy, false);
}

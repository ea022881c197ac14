#include "view/text.h"

#include "base/printable.h"

#include <stdbool.h>

enum { MAX_DIGITS = 20 };

static unsigned decimal_digits(uint64_t value)
{
	unsigned digits = 1;
	for (uint64_t limit = 10; digits < MAX_DIGITS && value >= limit; limit *= 10)
		digits++;
	return digits;
}

/* The last `count` digits. */
static inline char *put_digits(char *at, uint64_t value, unsigned count)
{
	for (char *digit = at + count; digit > at; value /= 10)
		*--digit = (char)('0' + value % 10);
	return at + count;
}

char *put_unsigned(char *at, uint64_t value)
{
	return put_digits(at, value, decimal_digits(value));
}

char *put_signed(char *at, int64_t value)
{
	if (value >= 0)
		return put_unsigned(at, (uint64_t)value);
	*at = '-';
	return put_unsigned(at + 1, -(uint64_t)value);
}

char *put_padded(char *at, uint64_t value, unsigned width, char padding)
{
	unsigned digits = decimal_digits(value);
	for (; digits < width; width--)
		*at++ = padding;
	return put_digits(at, value, digits);
}

char *put_seconds(char *at, uint64_t nanoseconds, unsigned width)
{
	uint64_t microseconds = nanoseconds / 1000;
	at = put_padded(at, microseconds / 1000000, width, ' ');
	*at++ = '.';
	return put_digits(at, microseconds, 6);
}

char *put_duration(char *at, uint64_t nanoseconds)
{
	static const char units[][4] = { " us", " ms", " s " };
	if (nanoseconds < 1000)
		return put_string(put_padded(at, nanoseconds, 4, ' '), " ns");

	size_t unit = 0;
	uint64_t tenths = nanoseconds / 100;
	for (; tenths >= 10000 && unit + 1 < G_N_ELEMENTS(units); unit++)
		tenths /= 1000;
	if (tenths >= 1000) {
		at = put_padded(at, tenths / 10, 4, ' ');
	} else {
		at = put_padded(at, tenths / 10, 2, ' ');
		*at++ = '.';
		*at++ = (char)('0' + tenths % 10);
	}
	return put_bytes(at, units[unit], 3);
}

static char *put_json_escape(char *at, gunichar character)
{
	static const char plain[] = "\"\\\n\r\t";
	static const char escaped[] = "\"\\nrt";
	const char *known = character && character < 0x80 ? strchr(plain, (int)character) : NULL;
	if (character > 0xffff) {
		at = put_string(at, "\\u");
		at = put_hex(at, 0xd7c0 + (character >> 10));
		character = 0xdc00 | (character & 0x3ff);
	}
	*at++ = '\\';
	if (known) {
		*at++ = escaped[known - plain];
		return at;
	}
	at = put_bytes(at, "u000", 5 - hex_digits(character));
	return put_hex(at, character);
}

void text_append_json(GString *text, const void *bytes, size_t size)
{
	const size_t longest_escape = 6;
	char *at = text_reserve(text, size * longest_escape);
	*at++ = '"';
	for (const char *next = bytes, *end = next + size; next < end;) {
		gunichar character = (guchar)*next;
		size_t length = 1;
		bool is_plain = character >= ' ' && character < 0x7f && character != '"' &&
				character != '\\';
		if (character >= 0xc2) {
			gunichar decoded = g_utf8_get_char_validated(next, end - next);
			if (decoded <= 0x10ffff) {
				character = decoded;
				length = (size_t)(g_utf8_next_char(next) - next);
				is_plain = printable_length(next, length);
			}
		}
		at = is_plain ? put_bytes(at, next, length) : put_json_escape(at, character);
		next += length;
	}
	*at++ = '"';
	text_commit(text, at);
}

void text_append_json_value(GString *text, const char *prefix, const char *string)
{
	text_append(text, prefix);
	if (string)
		text_append_json(text, string, strlen(string));
	else
		g_string_append(text, "null");
}

void duration_append(uint64_t nanoseconds, GString *out)
{
	char column[TEXT_SLACK];
	*put_duration(column, nanoseconds) = '\0';
	g_string_append(out, g_strstrip(column));
}

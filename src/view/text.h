/*
 * Formatting without printf. A writer reserves room for a line, puts its parts through a plain
 * pointer, and commits. Each put_ function returns the position after what it wrote.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* Reserved beyond what is asked for: room for a line's fixed parts, and for wide copies. */
enum { TEXT_SLACK = 512 };

static inline char *text_reserve(GString *text, size_t size)
{
	size_t length = text->len;
	if (G_UNLIKELY(length + size + TEXT_SLACK >= text->allocated_len)) {
		g_string_set_size(text, length + size + TEXT_SLACK);
		text->len = length;
	}
	return text->str + length;
}

static inline void text_commit(GString *text, char *end)
{
	*end = '\0';
	text->len = (size_t)(end - text->str);
}

static inline char *put_bytes(char *at, const void *bytes, size_t size)
{
	return mempcpy(at, bytes, size);
}

static inline char *put_string(char *at, const char *string)
{
	return put_bytes(at, string, strlen(string));
}

static inline void text_append(GString *text, const char *string)
{
	size_t size = strlen(string);
	text_commit(text, put_bytes(text_reserve(text, size), string, size));
}

/* May write up to 64 bytes past its result. */
static inline char *put_spaces(char *at, size_t count)
{
	size_t done = 0;
	do {
		memset(at + done, ' ', 64);
		done += 64;
	} while (done < count);
	return at + count;
}

static inline unsigned hex_digits(uint64_t value)
{
	return (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
}

/* Spreads 32 bits into eight hexadecimal digits, in memory order. */
static inline uint64_t eight_hex_digits(uint32_t value)
{
	uint64_t nibbles = value;
	nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
	nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
	nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f;
	uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
	return __builtin_bswap64(nibbles + 0x3030303030303030 + letters * ('a' - '0' - 10));
}

/* No prefix and no leading zeros. May write up to 16 bytes past its result. */
static inline char *put_hex(char *at, uint64_t value)
{
	unsigned digits = hex_digits(value);
	value <<= 64 - 4 * digits;
	const uint64_t halves[] = { eight_hex_digits((uint32_t)(value >> 32)),
				    eight_hex_digits((uint32_t)value) };
	memcpy(at, halves, sizeof(halves));
	return at + digits;
}

char *put_unsigned(char *at, uint64_t value);
char *put_signed(char *at, int64_t value);
/* Right-aligned in at least `width` columns. */
char *put_padded(char *at, uint64_t value, unsigned width, char padding);
/* `1.000250`: seconds, right-aligned in at least `width` columns, and six decimals. */
char *put_seconds(char *at, uint64_t nanoseconds, unsigned width);

enum { DURATION_WIDTH = 7 };
/* `  40 ns`, ` 4.1 us`, ` 120 ms`, `12.5 s `: DURATION_WIDTH columns, for less than 2 hours. */
char *put_duration(char *at, uint64_t nanoseconds);

/* The same without the padding. */
void duration_append(uint64_t nanoseconds, GString *out);

/* Appends a JSON string. Bytes that are not UTF-8 become the code points of the same value. */
void text_append_json(GString *text, const void *bytes, size_t size);
/* Appends `prefix` as it is, and then `string` in JSON, or null. */
void text_append_json_value(GString *text, const char *prefix, const char *string);

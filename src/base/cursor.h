/* All reading of untrusted bytes goes through this bounds-checked cursor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Reading past the end sets `overrun` for good and yields zeros, so one check serves a record. */
struct cursor {
	const uint8_t *at;
	uint64_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, uint64_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

/* For hot paths: assigning a whole cursor makes gcc copy it through the stack, which stalls. */
static inline void cursor_set(struct cursor *cursor, const void *bytes, uint64_t size)
{
	cursor->at = bytes;
	cursor->left = size;
	cursor->overrun = false;
}

/* False after an overrun. */
static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (__builtin_expect(cursor->overrun || size > cursor->left, false)) {
		cursor->overrun = true;
		cursor->left = 0;
		return false;
	}
	/* An empty cursor may be at NULL, to which C does not allow even 0 to be added. */
	cursor->at = size ? cursor->at + size : cursor->at;
	cursor->left -= size;
	return true;
}

/* NULL after an overrun. The bytes may be unaligned. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;
	return cursor_skip(cursor, size) ? bytes : NULL;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, uint64_t size)
{
	uint64_t total;
	return cursor_take(cursor,
			   __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	return (struct cursor){ bytes, bytes ? size : 0, !bytes };
}

static inline void cursor_copy(struct cursor *cursor, void *ret, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	if (bytes)
		memcpy(ret, bytes, size);
	else
		memset(ret, 0, size);
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	cursor_copy(cursor, &value, size);
	return value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

/* Takes a NUL-terminated string. Without a NUL it overruns and returns "". */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
	const uint8_t *text =
		cursor_take(cursor, end ? (uint64_t)(end - cursor->at) + 1 : UINT64_MAX);
	return text ? (const char *)text : "";
}

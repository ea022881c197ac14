/* The names and types of a function's values, and where each lies in a copy (values/plan.h). */
#pragma once

#include "values/plan.h"

#include <glib.h>

enum value_kind {
	/* Optimisation has moved or removed it. */
	VALUE_UNKNOWN,
	/* Too large, or of a type that is not shown. */
	VALUE_OPAQUE,
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_SIGNED_CHAR,
	VALUE_UNSIGNED_CHAR,
	VALUE_BOOL,
	VALUE_FLOAT,
	VALUE_POINTER,
	VALUE_HEX,
	/* The nodes inside these two are enumerators. */
	VALUE_SIGNED_ENUM,
	VALUE_UNSIGNED_ENUM,
	VALUE_ENUMERATOR,
	/* `offset` is that of its pointer, and `number` that of its struct string_slot. */
	VALUE_STRING,
	VALUE_CHAR_ARRAY,
	VALUE_ARRAY,
	VALUE_STRUCT,
	VALUE_KINDS,
};

enum { VALUE_DEPTH_MAX = 8 };

/* Nodes lie in one array, each followed by those inside it. This is their layout in a file. */
struct value_node {
	int64_t number;
	uint32_t name; /* an offset in `names` */
	uint16_t descendants;
	uint16_t offset, size;
	uint8_t kind;
	/* Of a bit field. */
	uint8_t bit_offset, bit_size;
	uint8_t reserved[3];
};

enum prototype_flag {
	/* The values are registers. */
	PROTOTYPE_UNTYPED = 1 << 0,
	/* More arguments may follow. */
	PROTOTYPE_VARIADIC = 1 << 1,
};

/* In a file, the nodes of both phases follow, and then the names. */
struct prototype_header {
	uint32_t flags;
	uint16_t node_counts[VALUE_PHASES];
};

struct prototype {
	uint32_t flags;
	const struct value_node *begin[VALUE_PHASES], *end[VALUE_PHASES];
	/* Printable. */
	const char *names;
	/* The least that a copy must hold. */
	uint32_t fixed_sizes[VALUE_PHASES];
};

/* NULL if it is damaged. To be freed with g_free. */
struct prototype *prototype_parse(const void *bytes, size_t size);

static inline const struct value_node *value_node_next(const struct value_node *node)
{
	return node + 1 + node->descendants;
}

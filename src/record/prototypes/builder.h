/* Puts a function's prototype together with the plan that copies its values. */
#pragma once

#include "values/prototype.h"

enum { PLACE_PIECES_MAX = 8, VALUE_SIZE_MAX = 64 };

/* Bytes `at` to `at + size` of a value. The rest is as in struct value_step. */
struct piece {
	uint8_t source, reg;
	uint16_t at, size;
	int64_t operand;
};

/* Where a value is. What no piece covers is unknown. */
struct place {
	struct piece pieces[PLACE_PIECES_MAX];
	unsigned count;
	/* The pieces hold its address. */
	bool is_indirect;
};

/* A value_node whose offsets count from the start of its value. */
struct shape_node {
	struct value_node node;
	const char *name;
	/* Of a string that has a length: where that is, from its pointer. Otherwise 0. */
	int length_distance;
};

/* What is shown of a type. */
struct shape {
	GArray *nodes;
	/* It describes what the value, which is an address, refers to. */
	bool is_reference;
};

struct shape shape_create(void);
void shape_deinit(struct shape *shape);
typedef struct shape Shape;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shape, shape_deinit)
/* The result is valid until the next addition. */
struct shape_node *shape_add(struct shape *shape, enum value_kind kind, const char *name,
			     uint64_t offset, uint64_t size);

static inline struct shape_node *shape_at(const struct shape *shape, unsigned index)
{
	return &g_array_index(shape->nodes, struct shape_node, index);
}

struct place place_in(enum step_source source, uint8_t reg, int64_t operand, uint64_t size);

struct prototype_builder {
	struct prototype_header header;
	struct value_plan plan;
	GArray *nodes;
	GString *names;
	unsigned value_counts[VALUE_PHASES];
};

struct prototype_builder prototype_builder_create(void);
/* Arguments come first, in order. `name` may be NULL. What the plan has no room for is opaque. */
void prototype_builder_add(struct prototype_builder *builder, enum value_phase phase,
			   const char *name, const struct shape *shape, const struct place *place);
/* Ends the builder, but for its plan. The result is as prototype_parse takes it. */
GByteArray *prototype_builder_finish(struct prototype_builder *builder);

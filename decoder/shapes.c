#include "decoder/shapes.h"

#include <glib.h>
#include <stdatomic.h>

/* 2 MB. Shapes that find no room are decoded each time. */
enum { MAX_NODES = 4096 };

/* An entry is 0, the index of the next byte's node, or a leaf that holds these fields. */
enum { LEAF = 1 << 15, LEAF_IS_RELATIVE = 1 << 8, LEAF_KIND_SHIFT = 4, LEAF_FIELD_MASK = 0xf };

/* A trie over an instruction's bytes, whose root is the first node. */
struct shapes {
	enum pt_exec_mode mode;
	_Atomic unsigned node_count;
	_Atomic uint16_t nodes[MAX_NODES][256];
};

struct shapes *shapes_create(enum pt_exec_mode mode)
{
	struct shapes *shapes = g_new0(struct shapes, 1);

	shapes->mode = mode;
	shapes->node_count = 1;
	return shapes;
}

void shapes_destroy(struct shapes *shapes)
{
	g_free(shapes);
}

static bool is_relative(struct instruction instruction)
{
	return instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_JUMP ||
	       instruction.kind == INSTRUCTION_CONDITION;
}

/* Gives an empty entry this value, and returns what the entry then holds. */
static uint16_t fill(_Atomic uint16_t *entry, uint16_t value)
{
	uint16_t found = 0;

	return atomic_compare_exchange_strong(entry, &found, value) ? value : found;
}

static void remember(struct shapes *shapes, const uint8_t *bytes, struct instruction instruction)
{
	uint16_t node = 0;

	for (uint8_t i = 1; i < instruction.shape_size; i++) {
		_Atomic uint16_t *entry = &shapes->nodes[node][*bytes++];

		node = *entry;
		if (!node && shapes->node_count < MAX_NODES) {
			unsigned added = shapes->node_count++;

			node = added < MAX_NODES ? fill(entry, (uint16_t)added) : 0;
		}
		if (!node || node & LEAF)
			return;
	}
	fill(&shapes->nodes[node][*bytes],
	     LEAF | (is_relative(instruction) ? LEAF_IS_RELATIVE : 0) |
		     instruction.kind << LEAF_KIND_SHIFT | instruction.size);
}

static int32_t read_displacement(const uint8_t *bytes, unsigned size)
{
	int32_t wide;

	if (size == 1)
		return (int8_t)bytes[0];
	if (size == 2)
		return (int16_t)(bytes[0] | bytes[1] << 8);
	memcpy(&wide, bytes, sizeof(wide));
	return wide;
}

struct instruction shapes_decode(struct shapes *shapes, const uint8_t *bytes, size_t size)
{
	uint8_t shape_size = 0;
	uint16_t entry = 0;

	if (size >= pt_max_insn_size) {
		do
			entry = shapes->nodes[entry][bytes[shape_size++]];
		while (entry && !(entry & LEAF));
	}
	if (!entry) {
		struct instruction decoded = instruction_decode(bytes, size, shapes->mode);

		if (decoded.shape_size)
			remember(shapes, bytes, decoded);
		return decoded;
	}

	struct instruction known = { .kind = entry >> LEAF_KIND_SHIFT & LEAF_FIELD_MASK,
				     .size = entry & LEAF_FIELD_MASK,
				     .shape_size = shape_size };
	if (entry & LEAF_IS_RELATIVE)
		known.displacement = read_displacement(bytes + shape_size, known.size - shape_size);
	return known;
}

#include "record/prototypes/builder.h"

#include <string.h>

enum {
	/* Kept from the arguments. */
	RESULT_STEPS = 6,
	NODES_MAX = 1 << 14,
};

struct shape shape_create(void)
{
	return (struct shape){ g_array_new(false, false, sizeof(struct shape_node)) };
}

void shape_deinit(struct shape *shape)
{
	g_array_unref(shape->nodes);
}

struct shape_node *shape_add(struct shape *shape, enum value_kind kind, const char *name,
			     uint64_t offset, uint64_t size)
{
	const struct shape_node node = {
		{ .offset = (uint16_t)offset, .size = (uint16_t)size, .kind = (uint8_t)kind }, name
	};
	return shape_at(shape, g_array_append_vals(shape->nodes, &node, 1)->len - 1);
}

struct place place_in(enum step_source source, uint8_t reg, int64_t operand, uint64_t size)
{
	const struct piece piece = { (uint8_t)source, reg, 0, (uint16_t)MIN(size, VALUE_SIZE_MAX),
				     operand };
	return (struct place){ { piece }, 1 };
}

struct prototype_builder prototype_builder_create(void)
{
	return (struct prototype_builder){
		.nodes = g_array_new(false, false, sizeof(struct value_node)),
		.names = g_string_new_len("", 1),
	};
}

static uint16_t allocate(struct prototype_builder *builder, enum value_phase phase, unsigned size)
{
	uint16_t offset = builder->plan.fixed_sizes[phase];
	builder->plan.fixed_sizes[phase] += (size + 7) & ~7U;
	return offset;
}

static void add_step(struct prototype_builder *builder, enum value_phase phase,
		     struct value_step step)
{
	uint8_t *counts = builder->plan.step_counts;
	step.value = builder->value_counts[phase];
	builder->plan.steps[counts[VALUES_AT_ENTRY] + counts[VALUES_AT_RETURN]] = step;
	counts[phase]++;
}

static void add_node(struct prototype_builder *builder, enum value_phase phase,
		     struct value_node node, const char *name)
{
	if (name) {
		node.name = (uint32_t)builder->names->len;
		g_string_append_len(builder->names, name, (gssize)strlen(name) + 1);
	}
	g_array_append_val(builder->nodes, node);
	builder->header.node_counts[phase]++;
}

static bool covers(const struct place *place, int offset, unsigned size)
{
	for (int byte = offset; byte < offset + (int)size; byte++) {
		bool is_covered = false;
		for (unsigned i = 0; i < place->count; i++)
			is_covered |=
				(unsigned)(byte - place->pieces[i].at) < place->pieces[i].size;
		if (!is_covered)
			return false;
	}
	return true;
}

static bool has_room(const struct prototype_builder *builder, enum value_phase phase,
		     const struct shape *shape, const struct place *place)
{
	unsigned steps = builder->plan.step_counts[VALUES_AT_ENTRY] + place->count +
			 place->is_indirect + shape->is_reference;
	for (unsigned i = 0; i < shape->nodes->len; i++)
		steps += shape_at(shape, i)->node.kind == VALUE_STRING;
	return steps + (phase == VALUES_AT_ENTRY ? RESULT_STEPS : 0) <= PLAN_STEPS_MAX &&
	       builder->nodes->len + shape->nodes->len <= NODES_MAX;
}

/* Returns where the value will be in the copy. */
static uint16_t plan_copy(struct prototype_builder *builder, enum value_phase phase,
			  const struct place *place, unsigned indirections, uint16_t size)
{
	uint16_t held = indirections ? sizeof(uint64_t) : size;
	uint16_t base = allocate(builder, phase, held);
	for (const struct piece *piece = place->pieces; piece < place->pieces + place->count;
	     piece++)
		if (piece->at < held)
			add_step(builder, phase,
				 (struct value_step){ piece->operand, base + piece->at,
						      MIN(piece->size, held - piece->at),
						      .reg = piece->reg, .source = piece->source });
	while (indirections--) {
		held = indirections ? sizeof(uint64_t) : size;
		uint16_t pointer = base;
		base = allocate(builder, phase, held);
		add_step(builder, phase,
			 (struct value_step){ pointer, base, held, .source = SOURCE_POINTED });
	}
	return base;
}

static bool is_known(const struct shape_node *part, const struct place *place)
{
	const struct value_node *node = &part->node;
	if (node->kind == VALUE_STRUCT || node->kind == VALUE_ARRAY || node->kind == VALUE_OPAQUE)
		return true;
	return covers(place, node->offset, node->size) &&
	       (!part->length_distance ||
		covers(place, node->offset + part->length_distance, sizeof(uint64_t)));
}

static void add_shape(struct prototype_builder *builder, enum value_phase phase, const char *name,
		      const struct shape *shape, const struct place *place)
{
	unsigned indirections = place->is_indirect + shape->is_reference;
	int size = 0;
	for (unsigned i = 0; i < shape->nodes->len; i++) {
		const struct shape_node *part = shape_at(shape, i);
		size = MAX(size,
			   part->node.offset + MAX(part->length_distance, 0) + part->node.size);
	}
	uint16_t base = plan_copy(builder, phase, place, indirections, (uint16_t)size);
	for (unsigned i = 0; i < shape->nodes->len; i++) {
		const struct shape_node *part = shape_at(shape, i);
		struct value_node node = part->node;
		if (!indirections && !is_known(part, place))
			node.kind = VALUE_UNKNOWN;
		node.offset += base;
		if (node.kind == VALUE_STRING) {
			node.number = allocate(builder, phase, sizeof(struct string_slot));
			add_step(builder, phase,
				 (struct value_step){
					 node.offset, (uint16_t)node.number,
					 .length_at =
						 (uint16_t)(node.offset + part->length_distance),
					 .source = part->length_distance ? SOURCE_COUNTED_STRING
									 : SOURCE_C_STRING });
		}
		add_node(builder, phase, node, i ? part->name : name);
	}
}

void prototype_builder_add(struct prototype_builder *builder, enum value_phase phase,
			   const char *name, const struct shape *shape, const struct place *place)
{
	if (builder->value_counts[phase] == PLAN_VALUES_MAX) {
		builder->header.flags |= PROTOTYPE_VARIADIC;
		return;
	}
	const struct value_node *root = &shape_at(shape, 0)->node;
	bool is_empty = root->kind == VALUE_STRUCT && !root->descendants;
	bool needs_address = place->is_indirect || shape->is_reference;
	if (is_empty)
		add_node(builder, phase, (struct value_node){ .kind = VALUE_STRUCT }, name);
	else if (root->kind == VALUE_OPAQUE || !has_room(builder, phase, shape, place))
		add_node(builder, phase, (struct value_node){ .kind = VALUE_OPAQUE }, name);
	else if (!place->count || (needs_address && !covers(place, 0, sizeof(uint64_t))))
		add_node(builder, phase, (struct value_node){ .kind = VALUE_UNKNOWN }, name);
	else
		add_shape(builder, phase, name, shape, place);
	builder->value_counts[phase]++;
}

GByteArray *prototype_builder_finish(struct prototype_builder *builder)
{
	builder->plan.has_result = builder->value_counts[VALUES_AT_RETURN];
	GByteArray *bytes = g_byte_array_new();
	g_byte_array_append(bytes, (const uint8_t *)&builder->header, sizeof(builder->header));
	g_byte_array_append(bytes, (const uint8_t *)builder->nodes->data,
			    builder->nodes->len * sizeof(struct value_node));
	g_byte_array_append(bytes, (const uint8_t *)builder->names->str,
			    (guint)builder->names->len);
	g_array_unref(builder->nodes);
	g_string_free(builder->names, true);
	return bytes;
}

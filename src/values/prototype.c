#include "values/prototype.h"

#include "base/cursor.h"
#include "base/printable.h"

static bool has_valid_size(const struct value_node *node)
{
	if (node->kind < VALUE_SIGNED || node->kind >= VALUE_CHAR_ARRAY ||
	    node->kind == VALUE_ENUMERATOR)
		return node->kind < VALUE_KINDS;
	if (node->kind == VALUE_STRING)
		return node->size == 8 && !node->bit_offset && !node->bit_size &&
		       (uint64_t)node->number <= UINT16_MAX;
	if (node->kind == VALUE_FLOAT)
		return node->size == 4 || node->size == 8 || node->size == 16;
	return node->size && node->size <= 16 && node->bit_offset < 8 &&
	       node->bit_offset + node->bit_size <= 8 * node->size;
}

static bool check_nodes(const struct value_node *node, const struct value_node *end,
			size_t names_size, unsigned depth, uint32_t *fixed_size)
{
	for (unsigned count = 1; node < end; node = value_node_next(node), count++) {
		if (node->descendants >= end - node || node->name >= names_size ||
		    !has_valid_size(node) || depth > VALUE_DEPTH_MAX ||
		    (!depth && count > PLAN_VALUES_MAX) ||
		    !check_nodes(node + 1, value_node_next(node), names_size, depth + 1,
				 fixed_size))
			return false;
		if (node->kind >= VALUE_SIGNED)
			*fixed_size = MAX(*fixed_size, (uint32_t)node->offset + node->size);
		if (node->kind == VALUE_STRING)
			*fixed_size = MAX(*fixed_size,
					  (uint32_t)(node->number + sizeof(struct string_slot)));
	}
	return true;
}

static void make_printable(char *names, size_t size)
{
	for (size_t i = 0, length; i < size; i += MAX(length, 1)) {
		length = printable_length(names + i, size - i);
		if (!length && names[i])
			names[i] = '?';
	}
}

struct prototype *prototype_parse(const void *bytes, size_t size)
{
	struct cursor rest = cursor_over(bytes, size);
	struct prototype_header header;
	cursor_copy(&rest, &header, sizeof(header));
	const uint8_t *body = rest.at;
	size_t count = (size_t)header.node_counts[0] + header.node_counts[1];
	if (!cursor_take_array(&rest, count, sizeof(struct value_node)) || !rest.left ||
	    rest.at[rest.left - 1])
		return NULL;
	g_autofree struct prototype *prototype = g_malloc0(sizeof(*prototype) + size);
	struct value_node *nodes = memcpy(prototype + 1, body, size - sizeof(header));
	char *names = (char *)(nodes + count);
	make_printable(names, rest.left);
	prototype->flags = header.flags;
	prototype->names = names;
	for (size_t phase = 0; phase < VALUE_PHASES; phase++) {
		prototype->begin[phase] = nodes;
		prototype->end[phase] = nodes += header.node_counts[phase];
		if (!check_nodes(prototype->begin[phase], nodes, rest.left, 0,
				 &prototype->fixed_sizes[phase]))
			return NULL;
	}
	return g_steal_pointer(&prototype);
}

#include "record/prototypes/type_shape.h"

#include <string.h>

enum { WORD = 8, ENUMERATORS_MAX = 1024, SHAPE_NODES_MAX = 4096 };

static enum value_kind base_kind(Dwarf_Die *type, uint64_t size)
{
	if (!size || size > 16)
		return VALUE_OPAQUE;
	switch (die_number(type, DW_AT_encoding, 0)) {
	case DW_ATE_boolean:
		return VALUE_BOOL;
	case DW_ATE_signed:
		return VALUE_SIGNED;
	case DW_ATE_unsigned:
	case DW_ATE_UTF:
		return VALUE_UNSIGNED;
	/* uint8_t and int8_t are numbers far more often than letters. */
	case DW_ATE_signed_char:
		return g_strcmp0(dwarf_diename(type), "char") ? VALUE_SIGNED : VALUE_SIGNED_CHAR;
	case DW_ATE_unsigned_char:
		return g_strcmp0(dwarf_diename(type), "char") ? VALUE_UNSIGNED
							      : VALUE_UNSIGNED_CHAR;
	case DW_ATE_float:
		return size == 4 || size == 8 ||
				       (size == 16 &&
					!g_strcmp0(dwarf_diename(type), "long double"))
			       ? VALUE_FLOAT
			       : VALUE_OPAQUE;
	default:
		return VALUE_OPAQUE;
	}
}

static bool is_of_char(Dwarf_Die *pointer_or_array)
{
	Dwarf_Die target;
	return die_type(pointer_or_array, &target) && dwarf_tag(&target) == DW_TAG_base_type &&
	       !g_strcmp0(dwarf_diename(&target), "char");
}

static bool has_signed_values(Dwarf_Die *enumeration)
{
	Dwarf_Die base;
	uint64_t encoding = die_number(die_type(enumeration, &base) ? &base : enumeration,
				       DW_AT_encoding, DW_ATE_signed);
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static void add_enumerators(struct shape *shape, Dwarf_Die *type)
{
	unsigned count = 0;
	FOR_EACH_CHILD (child, type) {
		int64_t number = 0;
		if (dwarf_diename(child) && die_constant(child, &number) &&
		    count++ < ENUMERATORS_MAX)
			shape_add(shape, VALUE_ENUMERATOR, dwarf_diename(child), 0, 0)
				->node.number = number;
	}
}

static void add_type(struct shape *shape, Dwarf_Die *type, const char *name, uint64_t offset,
		     unsigned depth);

static void narrow_to_bits(struct value_node *node, uint64_t position, uint64_t bits)
{
	if (node->kind < VALUE_SIGNED || node->kind > VALUE_UNSIGNED_ENUM ||
	    node->kind == VALUE_FLOAT || bits > 64) {
		node->kind = VALUE_OPAQUE;
		return;
	}
	node->bit_offset = position % 8;
	node->bit_size = (uint8_t)bits;
	node->size = (uint16_t)((position % 8 + bits + 7) / 8);
}

static void add_fields(struct shape *shape, Dwarf_Die *class, uint64_t offset, unsigned depth)
{
	FOR_EACH_CHILD (child, class) {
		Dwarf_Die type;
		uint64_t position = 0, bits = die_number(child, DW_AT_bit_size, 0);
		unsigned index = shape->nodes->len;
		if (!die_is_field(child) || index >= SHAPE_NODES_MAX)
			continue;
		bool is_base = dwarf_tag(child) == DW_TAG_inheritance;
		if (!die_type(child, &type) || !die_field_position(child, &position)) {
			shape_add(shape, VALUE_OPAQUE, dwarf_diename(child), 0, 0);
			continue;
		}
		add_type(shape, &type, dwarf_diename(is_base ? &type : child),
			 offset + position / 8, depth + 1);
		struct value_node *node = &shape_at(shape, index)->node;
		if (bits)
			narrow_to_bits(node, position, bits);
		if (is_base && node->kind == VALUE_STRUCT && !node->descendants)
			g_array_set_size(shape->nodes, index);
	}
}

static void add_elements(struct shape *shape, Dwarf_Die *array, uint64_t offset, uint64_t size,
			 unsigned depth)
{
	Dwarf_Die element;
	Dwarf_Word step = 0;
	if (!die_type(array, &element) || dwarf_aggregate_size(&element, &step) || !step)
		return;
	for (uint64_t at = 0; at + step <= size && shape->nodes->len < SHAPE_NODES_MAX; at += step)
		add_type(shape, &element, NULL, offset + at, depth + 1);
}

static bool find_word(Dwarf_Die *class, const char *const *names, int *ret)
{
	FOR_EACH_CHILD (child, class) {
		uint64_t position = 0;
		if (die_is_field(child) && g_strv_contains(names, dwarf_diename(child) ?: "") &&
		    die_field_position(child, &position) && position / 8 <= WORD) {
			*ret = (int)position / 8;
			return true;
		}
	}
	return false;
}

static bool is_from_go(Dwarf_Die *type)
{
	Dwarf_Die unit;
	return dwarf_diecu(type, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Go;
}

/* False unless the class is a string's address and length. */
static bool add_counted_string(struct shape *shape, Dwarf_Die *class, const char *name,
			       uint64_t offset)
{
	static const char *const pointers[] = { "_M_str", "__data_", "data_ptr", "str", NULL };
	static const char *const lengths[] = { "_M_len", "__size_", "length", "len", NULL };
	const char *class_name = dwarf_diename(class) ?: "";
	int pointer = 0, length = WORD;
	bool is_view = g_str_has_prefix(class_name, "basic_string_view<char,") ||
		       g_str_equal(class_name, "&str") ||
		       (g_str_equal(class_name, "string") && is_from_go(class));
	if (is_view ? !find_word(class, pointers, &pointer) || !find_word(class, lengths, &length)
		    : !die_is_std_string(class))
		return false;
	shape_add(shape, VALUE_STRING, name, offset + (uint64_t)pointer, WORD)->length_distance =
		length - pointer;
	return true;
}

static enum value_kind kind_of(Dwarf_Die *type, uint64_t size)
{
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return base_kind(type, size);
	case DW_TAG_enumeration_type:
		if (!size || size > WORD)
			return VALUE_OPAQUE;
		return has_signed_values(type) ? VALUE_SIGNED_ENUM : VALUE_UNSIGNED_ENUM;
	case DW_TAG_pointer_type:
		return size != WORD	  ? VALUE_OPAQUE
		       : is_of_char(type) ? VALUE_STRING
					  : VALUE_POINTER;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return size == WORD ? VALUE_POINTER : VALUE_OPAQUE;
	case DW_TAG_array_type:
		return is_of_char(type) ? VALUE_CHAR_ARRAY : VALUE_ARRAY;
	default:
		if (!die_is_class(type) || dwarf_hasattr(type, DW_AT_declaration))
			return VALUE_OPAQUE;
		FOR_EACH_CHILD (child, type)
			if (dwarf_tag(child) == DW_TAG_variant_part)
				return VALUE_OPAQUE;
		return VALUE_STRUCT;
	}
}

static void add_type(struct shape *shape, Dwarf_Die *type, const char *name, uint64_t offset,
		     unsigned depth)
{
	if (offset < VALUE_SIZE_MAX && die_is_class(type) &&
	    add_counted_string(shape, type, name, offset))
		return;
	Dwarf_Word size = 0;
	bool fits = !dwarf_aggregate_size(type, &size) && size <= VALUE_SIZE_MAX &&
		    offset + size <= VALUE_SIZE_MAX && depth < VALUE_DEPTH_MAX;
	enum value_kind kind = fits ? kind_of(type, size) : VALUE_OPAQUE;
	unsigned index = shape->nodes->len;
	shape_add(shape, kind, name, fits ? offset : 0, fits ? size : 0);
	if (kind == VALUE_SIGNED_ENUM || kind == VALUE_UNSIGNED_ENUM)
		add_enumerators(shape, type);
	else if (kind == VALUE_STRUCT)
		add_fields(shape, type, offset, depth);
	else if (kind == VALUE_ARRAY)
		add_elements(shape, type, offset, size, depth);
	shape_at(shape, index)->node.descendants = (uint16_t)(shape->nodes->len - index - 1);
}

struct shape type_shape(Dwarf_Die *type)
{
	struct shape shape = shape_create();
	Dwarf_Die target;
	if ((dwarf_tag(type) == DW_TAG_reference_type ||
	     dwarf_tag(type) == DW_TAG_rvalue_reference_type) &&
	    die_type(type, &target)) {
		add_type(&shape, &target, NULL, 0, 0);
		shape.is_reference = shape_at(&shape, 0)->node.kind != VALUE_OPAQUE;
		if (shape.is_reference)
			return shape;
		g_array_set_size(shape.nodes, 0);
	}
	add_type(&shape, type, NULL, 0, 0);
	return shape;
}

#include "record/prototypes/type_class.h"

#include <string.h>

enum { WORD = 8, REGISTER_BYTES = 16, DEPTH_MAX = 64, VISITS_MAX = 1 << 14 };

struct classifier {
	struct abi_type type;
	unsigned visits;
};

static enum abi_class merge(enum abi_class a, enum abi_class b)
{
	if (a == b || !a || !b)
		return MAX(a, b);
	if (MAX(a, b) >= CLASS_X87)
		return CLASS_MEMORY;
	return MAX(a, b) == CLASS_INTEGER ? CLASS_INTEGER : CLASS_SSE;
}

static void mark(struct abi_type *type, uint64_t offset, uint64_t size, enum abi_class class)
{
	for (uint64_t word = offset / WORD; word < 2 && word * WORD < offset + size; word++)
		type->classes[word] = merge(type->classes[word], class);
}

static void add_scalar(struct abi_type *type, uint64_t offset, uint64_t size, uint64_t alignment,
		       enum abi_class class)
{
	type->is_unknown |= !alignment || alignment > REGISTER_BYTES;
	type->alignment = MAX(type->alignment, alignment);
	if (alignment && offset % alignment) {
		type->classes[0] = CLASS_MEMORY;
	} else if (class == CLASS_SSE && alignment == REGISTER_BYTES) {
		mark(type, offset, WORD, CLASS_SSE);
		mark(type, offset + WORD, WORD, CLASS_SSE_UP);
	} else {
		mark(type, offset, size, class);
	}
}

static void add_base(struct abi_type *type, Dwarf_Die *die, uint64_t offset, uint64_t size)
{
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);
	const char *name = dwarf_diename(die) ?: "";
	if (encoding == DW_ATE_complex_float) {
		type->is_unknown |= size > REGISTER_BYTES;
		add_scalar(type, offset, size, size / 2, CLASS_SSE);
	} else if (encoding == DW_ATE_float || encoding == DW_ATE_decimal_float) {
		add_scalar(type, offset, size, size,
			   size == REGISTER_BYTES && !strstr(name, "128") ? CLASS_X87 : CLASS_SSE);
	} else {
		add_scalar(type, offset, size, size, CLASS_INTEGER);
	}
}

/* Whether the constructor takes just a reference to its own class. */
static bool copies_or_moves(Dwarf_Die *constructor, Dwarf_Die *class)
{
	unsigned count = 0;
	bool takes_class = false;
	FOR_EACH_CHILD (child, constructor) {
		Dwarf_Die type;
		if (dwarf_tag(child) != DW_TAG_formal_parameter ||
		    die_has_flag(child, DW_AT_artificial) || count++ || !die_type(child, &type))
			continue;
		takes_class = (dwarf_tag(&type) == DW_TAG_reference_type ||
			       dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
			      die_type(&type, &type) &&
			      !g_strcmp0(dwarf_diename(&type), dwarf_diename(class));
	}
	return takes_class && count == 1;
}

/* gcc does not say how a class is passed, so its member functions must tell. */
static bool has_own_copying(Dwarf_Die *class)
{
	const char *class_name = dwarf_diename(class) ?: "";
	size_t length = strcspn(class_name, "<");
	bool has_deleted = false, has_usable = false;
	FOR_EACH_CHILD (child, class) {
		if (die_number(child, DW_AT_virtuality, DW_VIRTUALITY_none))
			return true;
		const char *name =
			dwarf_tag(child) == DW_TAG_subprogram ? dwarf_diename(child) : NULL;
		if (!name)
			continue;
		bool copies = !strncmp(name, class_name, length) && !name[length] &&
			      copies_or_moves(child, class);
		bool is_deleted = die_has_flag(child, DW_AT_deleted);
		has_deleted |= copies && is_deleted;
		has_usable |= copies && !is_deleted;
		if ((copies || *name == '~') && !is_deleted &&
		    !die_has_flag(child, DW_AT_artificial) &&
		    die_number(child, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class)
			return true;
	}
	return has_deleted && !has_usable;
}

static void add_type(struct classifier *classifier, Dwarf_Die *die, uint64_t offset,
		     unsigned depth);

static void add_class(struct classifier *classifier, Dwarf_Die *class, uint64_t offset,
		      unsigned depth)
{
	struct abi_type *type = &classifier->type;
	uint64_t convention = die_number(class, DW_AT_calling_convention, 0);
	type->is_passed_by_reference |=
		convention ? convention == DW_CC_pass_by_reference
			   : die_is_std_string(class) || has_own_copying(class);
	type->is_unknown |= dwarf_hasattr(class, DW_AT_declaration);
	FOR_EACH_CHILD (child, class) {
		uint64_t position = 0, bits = die_number(child, DW_AT_bit_size, 0);
		Dwarf_Die field;
		if (!die_is_field(child) || type->is_passed_by_reference)
			continue;
		type->alignment = MAX(type->alignment, die_number(child, DW_AT_alignment, 0));
		if (!die_field_position(child, &position) || !die_type(child, &field))
			type->is_unknown = true;
		else if (bits)
			mark(type, offset + position / 8, (position % 8 + bits + 7) / 8,
			     CLASS_INTEGER);
		else
			add_type(classifier, &field, offset + position / 8, depth + 1);
	}
}

static void add_array(struct classifier *classifier, Dwarf_Die *array, uint64_t offset,
		      uint64_t size, unsigned depth)
{
	Dwarf_Die element;
	Dwarf_Word step = 0;
	if (die_has_flag(array, DW_AT_GNU_vector))
		add_scalar(&classifier->type, offset, size, size < WORD ? 0 : size, CLASS_SSE);
	else if (!die_type(array, &element) || dwarf_aggregate_size(&element, &step))
		classifier->type.is_unknown = true;
	for (uint64_t at = 0; step && at < MIN(size, REGISTER_BYTES); at += step)
		add_type(classifier, &element, offset + at, depth + 1);
}

static void add_type(struct classifier *classifier, Dwarf_Die *die, uint64_t offset, unsigned depth)
{
	struct abi_type *type = &classifier->type;
	Dwarf_Word size = 0;
	dwarf_aggregate_size(die, &size);
	type->alignment = MAX(type->alignment, die_number(die, DW_AT_alignment, 0));
	Dwarf_Die target;
	int tag = depth < DEPTH_MAX && ++classifier->visits < VISITS_MAX ? dwarf_tag(die) : 0;
	switch (tag) {
	case DW_TAG_base_type:
		add_base(type, die, offset, size);
		break;
	case DW_TAG_enumeration_type:
		add_scalar(type, offset, size, size, CLASS_INTEGER);
		break;
	case DW_TAG_ptr_to_member_type:
		size = die_type(die, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type
			       ? REGISTER_BYTES
			       : WORD;
		add_scalar(type, offset, size, WORD, CLASS_INTEGER);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_unspecified_type:
		size = WORD;
		add_scalar(type, offset, size, size, CLASS_INTEGER);
		break;
	case DW_TAG_array_type:
		add_array(classifier, die, offset, size, depth);
		break;
	default:
		if (tag && die_is_class(die))
			add_class(classifier, die, offset, depth);
		else
			type->is_unknown = true;
	}
	if (!depth)
		type->size = size;
}

struct abi_type type_classify(Dwarf_Die *type)
{
	struct classifier classifier = { 0 };
	add_type(&classifier, type, 0, 0);
	struct abi_type *result = &classifier.type;
	if (result->size > REGISTER_BYTES)
		result->classes[0] = CLASS_MEMORY;
	result->is_unknown &= !result->is_passed_by_reference;
	return *result;
}

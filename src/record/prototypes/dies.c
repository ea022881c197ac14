#include "record/prototypes/dies.h"

#include <glib.h>
#include <stdlib.h>

bool die_has_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag = false;
	return !dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) && flag;
}

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? fallback
										     : number;
}

bool die_type(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;
	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), ret) ||
	    dwarf_peel_type(ret, ret))
		return false;
	/* The definition may be in a type unit. */
	return !dwarf_attr(ret, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, ret);
}

unsigned die_frame_base(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	return dwarf_attr(function, DW_AT_frame_base, &attribute) &&
			       !dwarf_getlocation(&attribute, &ops, &count) && count == 1
		       ? ops->atom
		       : 0;
}

bool die_constant(Dwarf_Die *die, int64_t *ret)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, DW_AT_const_value, &attribute))
		return false;
	if (attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const)
		return !dwarf_formsdata(&attribute, ret);
	return !dwarf_formudata(&attribute, (Dwarf_Word *)ret);
}

bool die_is_field(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_inheritance ||
	       (dwarf_tag(die) == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration));
}

/* DWARF 2 gives even a constant as an expression. */
static uint64_t byte_offset(Dwarf_Die *field)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	if (!dwarf_attr(field, DW_AT_data_member_location, &attribute))
		return 0;
	if (!dwarf_getlocation(&attribute, &ops, &count) && count == 1 &&
	    ops->atom == DW_OP_plus_uconst)
		return ops->number;
	return die_number(field, DW_AT_data_member_location, UINT32_MAX);
}

bool die_field_position(Dwarf_Die *field, uint64_t *ret)
{
	if (dwarf_hasattr(field, DW_AT_data_bit_offset)) {
		*ret = die_number(field, DW_AT_data_bit_offset, 0);
		return *ret < UINT32_MAX;
	}
	uint64_t offset = byte_offset(field);
	*ret = 8 * offset;
	/* The older form counts from the most significant bit. */
	if (dwarf_hasattr(field, DW_AT_bit_offset))
		*ret += 8 * die_number(field, DW_AT_byte_size, 0) -
			die_number(field, DW_AT_bit_offset, 0) -
			die_number(field, DW_AT_bit_size, 0);
	return offset < UINT32_MAX && *ret < UINT32_MAX;
}

bool die_is_class(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool die_is_std_string(Dwarf_Die *type)
{
	if (g_strcmp0(dwarf_diename(type),
		      "basic_string<char, std::char_traits<char>, std::allocator<char> >"))
		return false;
	Dwarf_Attribute attribute;
	Dwarf_Die declaration, *scopes = NULL;
	if (!dwarf_formref_die(dwarf_attr(type, DW_AT_specification, &attribute), &declaration))
		declaration = *type;
	bool is_known = dwarf_getscopes_die(&declaration, &scopes) > 1 &&
			!g_strcmp0(dwarf_diename(&scopes[1]), "__cxx11");
	free(scopes);
	return is_known;
}

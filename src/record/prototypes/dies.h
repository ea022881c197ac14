/* Questions about DWARF entries that the other files here share. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#define FOR_EACH_CHILD(child, parent)                                            \
	for (Dwarf_Die child##_die,                                              \
	     *(child) = dwarf_child(parent, &child##_die) ? NULL : &child##_die; \
	     (child); (child) = dwarf_siblingof(child, child) ? NULL : (child))

/* Each of these also looks at the entry's origin and declaration. */
bool die_has_flag(Dwarf_Die *die, unsigned name);
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback);
/* Its type without typedefs and qualifiers. False for void. `ret` may be `die`. */
bool die_type(Dwarf_Die *die, Dwarf_Die *ret);

/* The one operation that gives a function's frame base, or 0. */
unsigned die_frame_base(Dwarf_Die *function);
/* A constant, extended to 64 bits as its form says. */
bool die_constant(Dwarf_Die *die, int64_t *ret);
/* A base class or a member that takes room in its objects. */
bool die_is_field(Dwarf_Die *die);
/* Its offset in bits. False if that is not a constant. */
bool die_field_position(Dwarf_Die *field, uint64_t *ret);
bool die_is_class(Dwarf_Die *type);
/* libstdc++'s, whose layout is known even where DWARF only declares it. */
bool die_is_std_string(Dwarf_Die *type);

/* From an address to the innermost of some DWARF entries, whose ranges may nest. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

/* To be freed with g_array_unref(). */
GArray *die_ranges_create(void);
/* Add an entry before those inside it. False if its ranges are damaged. */
bool die_ranges_add(GArray *ranges, Dwarf_Die *die, void *value);
/* Comes between the last addition and the first search. */
void die_ranges_seal(GArray *ranges);
/* NULL if no entry covers the address. */
void *die_ranges_find(const GArray *ranges, uint64_t address);

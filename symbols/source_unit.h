/* The lines and inlined functions of one compilation unit, by link-time address. One thread at a
 * time. */
#pragma once

#include "symbols/binary.h"
#include "symbols/source_place.h"

#include <elfutils/libdw.h>

struct source_unit;

/* Nothing is read yet. */
struct source_unit *source_unit_create(const Dwarf_Die *die, struct binary *binary,
				       enum name_style style);
void source_unit_destroy(struct source_unit *unit);

struct source_place source_unit_place_at(struct source_unit *unit, uint64_t address);
const struct inline_scope *source_unit_scope_at(struct source_unit *unit, uint64_t address);
/* May be called from any thread. Once it is true, so may source_unit_scope_at(). */
bool source_unit_has_scopes(const struct source_unit *unit);
/* Appends the addresses (uint64_t) at which statements of that line start. */
void source_unit_find_line(struct source_unit *unit, const char *file, uint32_t line,
			   GArray *addresses);
/* The first thing that could not be read so far, or NULL. */
const char *source_unit_problem(const struct source_unit *unit);

/* Which memory is code, as far as the program has run it. These need the lock. */
#pragma once

#include "runtime/protocol.h"

/* Asks the tracer if the address is new. */
struct code_region regions_find(struct runtime_thread *thread, uint64_t address);
bool regions_overlap(uint64_t start, uint64_t end);
/* Whether one changeable region is known to hold all of the range. */
bool regions_are_changeable(uint64_t start, uint64_t end);
/* Returns a bit for each enum region_kind that the range had. */
unsigned regions_forget(uint64_t start, uint64_t end);

/*
 * One version of a process's executable mappings: the newest mapping, and the version before.
 * A fork shares all of them for nothing. Unmapping has no record, so a mapping lasts until a
 * later one covers it.
 */
#pragma once

#include "timeline/modules.h"

struct mapping {
	uint64_t start, end, offset;
	struct module *module;
};

struct address_space {
	struct mapping mapping;		      /* empty in the version that a fork or exec makes */
	const struct address_space *previous; /* NULL after an exec */
	/* The same process's next version. Complete before any other thread sees the space. */
	const struct address_space *next;
	uint64_t time;
};

/* Gives the part of the mapping around `address` that no later mapping covers. */
bool address_space_find(const struct address_space *space, uint64_t address, struct mapping *ret);

/*
 * As address_space_find, but takes an unmapped address from the first later version that maps
 * it: trace times lag, and another thread may map code while this one keeps running.
 */
bool address_space_find_soon(const struct address_space *space, uint64_t address,
			     struct mapping *ret);

/* NULL if the address has no code on record. */
const struct function *address_space_function(const struct address_space *space, uint64_t address);

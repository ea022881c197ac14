/*
 * One version of a process's executable mappings: the newest mapping, and a tree of all, which a
 * fork shares without copying. Unmapping has no record, so a mapping lasts until a later one covers
 * it.
 */
#pragma once

#include "timeline/mapping_tree.h"
#include "timeline/modules.h"

struct mapping {
	uint64_t start, end, offset;
	struct module *module;
	/* Set in a mapping of a jitdump or of generated code; NULL in lookup results. */
	const struct jit_code *jit;
	/* As in perfdata_mmap; false in lookup results. */
	bool is_copy;
};

struct address_space {
	struct mapping mapping; /* empty in the version that a fork or exec makes */
	const struct mapping_tree *tree;
	bool follows_exec;
	/* The same process's next version. Complete before any other thread sees the space. */
	const struct address_space *next;
	uint64_t time;
	/* Describes the memory that no file fills, as it was at `time`; or NULL. */
	const struct jit_code *jit;
	/* Without that, the first that a later version has before any exec. Complete as `next` is.
	 */
	const struct jit_code *later_jit;
};

/* Gives the part of the mapping around `address` that no later mapping covers. */
bool address_space_find(const struct address_space *space, uint64_t address, struct mapping *ret);

/*
 * As address_space_find, but takes an unmapped address from the first later version that maps
 * it: trace times lag, and another thread may map code while this one keeps running.
 */
bool address_space_find_soon(const struct address_space *space, uint64_t address,
			     struct mapping *ret);

/* As address_space_find_soon, for a decoder. False if the address has no bytes on record. */
bool address_space_code(const struct address_space *space, uint64_t address,
			struct code_mapping *ret);

/* The name that a JIT compiler gave to the code at `address`, or NULL. */
const struct function *address_space_generated(const struct address_space *space, uint64_t address);

/* NULL if the address has neither code nor a name on record. */
const struct function *address_space_function(const struct address_space *space, uint64_t address);

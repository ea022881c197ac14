/*
 * Which mapping shows at each address. A tree never changes: an insertion makes a new one, which
 * shares all but a logarithmic number of nodes with the old. NULL is the empty tree.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct mapping;
struct mapping_tree;

struct mapping_span {
	uint64_t start, end;
	const struct mapping *mapping; /* NULL between mappings */
};

/*
 * `span` hides what it overlaps. New nodes are added to `storage`, for g_free. It must be the same
 * for all trees that are made from one another.
 */
const struct mapping_tree *mapping_tree_insert(const struct mapping_tree *tree,
					       struct mapping_span span, GPtrArray *storage);

/* The widest span around `address` that shows one mapping, or none. */
struct mapping_span mapping_tree_find(const struct mapping_tree *tree, uint64_t address);

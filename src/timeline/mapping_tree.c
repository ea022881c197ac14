#include "timeline/mapping_tree.h"

#include <stdbool.h>

/* A treap of disjoint spans. Priorities are random, so that no recording can make it deep. */
struct mapping_tree {
	struct mapping_span span;
	const struct mapping_tree *below, *above;
	uint32_t priority;
	/* Where it is in the storage that owns it. */
	uint32_t index;
};

struct insertion {
	GPtrArray *storage;
	/* Nodes from here on are this insertion's own, and may still change. */
	uint32_t first_index;
};

static struct mapping_tree *add_node(const struct insertion *insertion, struct mapping_tree node)
{
	node.index = insertion->storage->len;
	struct mapping_tree *added = g_memdup2(&node, sizeof(node));
	g_ptr_array_add(insertion->storage, added);
	return added;
}

static const struct mapping_tree *add_leaf(const struct insertion *insertion,
					   struct mapping_span span)
{
	return span.start < span.end
		       ? add_node(insertion,
				  (struct mapping_tree){ .span = span, .priority = g_random_int() })
		       : NULL;
}

static struct mapping_tree *writable(const struct insertion *insertion,
				     const struct mapping_tree *node)
{
	return node->index >= insertion->first_index ? (struct mapping_tree *)node
						     : add_node(insertion, *node);
}

/* The spans that end at or before `address`. */
static const struct mapping_tree *keep_below(const struct insertion *insertion,
					     const struct mapping_tree *node, uint64_t address)
{
	const struct mapping_tree *root = NULL;
	for (const struct mapping_tree **place = &root; node;) {
		if (node->span.end > address) {
			node = *place = node->below;
			continue;
		}
		struct mapping_tree *copy = writable(insertion, node);
		*place = copy;
		place = &copy->above;
		node = node->above;
	}
	return root;
}

/* The spans that start at or after `address`. */
static const struct mapping_tree *keep_above(const struct insertion *insertion,
					     const struct mapping_tree *node, uint64_t address)
{
	const struct mapping_tree *root = NULL;
	for (const struct mapping_tree **place = &root; node;) {
		if (node->span.start < address) {
			node = *place = node->above;
			continue;
		}
		struct mapping_tree *copy = writable(insertion, node);
		*place = copy;
		place = &copy->below;
		node = node->below;
	}
	return root;
}

static const struct mapping_tree *join(const struct insertion *insertion,
				       const struct mapping_tree *low,
				       const struct mapping_tree *high)
{
	const struct mapping_tree *root;
	const struct mapping_tree **place = &root;
	while (low && high) {
		bool is_low = low->priority > high->priority;
		struct mapping_tree *top = writable(insertion, is_low ? low : high);
		*place = top;
		place = is_low ? &top->above : &top->below;
		*(is_low ? &low : &high) = *place;
	}
	*place = low ? low : high;
	return root;
}

const struct mapping_tree *mapping_tree_insert(const struct mapping_tree *tree,
					       struct mapping_span span, GPtrArray *storage)
{
	const struct insertion insertion = { storage, storage->len };
	struct mapping_span before = mapping_tree_find(tree, span.start);
	struct mapping_span after = mapping_tree_find(tree, span.end - 1);
	before.end = span.start;
	after.start = span.end;

	const struct mapping_tree *made = keep_below(&insertion, tree, span.start);
	if (before.mapping)
		made = join(&insertion, made, add_leaf(&insertion, before));
	made = join(&insertion, made, add_leaf(&insertion, span));
	if (after.mapping)
		made = join(&insertion, made, add_leaf(&insertion, after));
	return join(&insertion, made, keep_above(&insertion, tree, span.end));
}

struct mapping_span mapping_tree_find(const struct mapping_tree *tree, uint64_t address)
{
	struct mapping_span hole = { .end = UINT64_MAX };
	while (tree) {
		if (address < tree->span.start) {
			hole.end = tree->span.start;
			tree = tree->below;
		} else if (address >= tree->span.end) {
			hole.start = tree->span.end;
			tree = tree->above;
		} else {
			return tree->span;
		}
	}
	return hole;
}

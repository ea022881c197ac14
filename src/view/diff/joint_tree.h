/*
 * One tree of call paths for two runs. A node stands for every time that something happened on a
 * path, in any thread, so neither loop counts nor the order of threads change its shape.
 */
#pragma once

#include "base/hash.h"
#include "symbols/source_place.h"

#include <glib.h>

enum run { RUN_GOOD, RUN_BAD, RUNS };

static inline enum run run_other(enum run run)
{
	return run == RUN_GOOD ? RUN_BAD : RUN_GOOD;
}

enum label_kind {
	LABEL_CALL,
	LABEL_SYSCALL,
	LABEL_SIGNAL,
	LABEL_EXIT,
	/* These two lie under a syscall or a call, and hold its bytes and numbers. */
	LABEL_DATA,
	/* Data that the user would see, or has asked for: what is written, and --args. */
	LABEL_RESULT,
};

/* What happened, wherever it did. */
struct label {
	const char *name; /* of a function; else NULL */
	/* The label of the same data without its numbers; for other kinds, this one. */
	uint32_t shape;
	uint8_t kind;
	bool is_seen[RUNS];
};

/* A syscall, signal, exit or call with values, in words. */
struct moment {
	const char *text;
	uint32_t previous; /* in its thread, or 0 */
};

/* What one run did at a node. All but `count` is of the first time. */
struct visit {
	uint32_t count; /* stops at UINT32_MAX */
	uint32_t order;
	/* For a call, the thread's latest; for other kinds, its own. */
	uint32_t moment;
	uint32_t thread;
	const struct source_place *site;
};

struct node {
	uint32_t parent, label;
	struct visit visits[RUNS];
};

/* Index 0 of each array means none. Node 0 is the root, and a parent precedes its children. */
struct joint_tree {
	struct node *nodes;
	uint32_t node_count;
	GArray *labels, *moments;
	GPtrArray *threads; /* their headings */
	/* The nodes of each run (uint32_t), by `order`. */
	GArray *visited[RUNS];
	/* How each run's first process ended, or NULL. */
	const char *endings[RUNS];
	uint64_t gaps[RUNS];
	/* Something was left out, to bound memory. */
	bool is_full;

	uint32_t *slots, slot_mask;
	GHashTable *label_by_key;
	GStringChunk *texts;
	size_t text_bytes;
};

struct joint_tree *joint_tree_create(void);
void joint_tree_destroy(struct joint_tree *tree);
typedef struct joint_tree JointTree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JointTree, joint_tree_destroy)

/* A copy that lasts as long as the tree. */
const char *joint_tree_keep(struct joint_tree *tree, const char *text);
/* Finds or adds a label. Keys of different kinds must differ. */
uint32_t joint_tree_label(struct joint_tree *tree, enum label_kind kind, const char *key);
uint32_t joint_tree_add_node(struct joint_tree *tree, uint32_t *slot, uint32_t parent,
			     uint32_t label);

static inline uint32_t *joint_tree_slot(const struct joint_tree *tree, uint32_t parent,
					uint32_t label)
{
	uint64_t hash = hash_mix((uint64_t)label << 32 | parent);
	for (uint32_t i = (uint32_t)(hash >> 36);; i++) {
		uint32_t *slot = &tree->slots[i & tree->slot_mask];
		const struct node *node = &tree->nodes[*slot];
		if (G_LIKELY(node->parent == parent && node->label == label) || !*slot)
			return slot;
	}
}

/* Finds or adds a node. 0 if it is new and the tree is full. */
static inline uint32_t joint_tree_child(struct joint_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t *slot = joint_tree_slot(tree, parent, label);
	return G_LIKELY(*slot) ? *slot : joint_tree_add_node(tree, slot, parent, label);
}

static inline struct label *label_at(const struct joint_tree *tree, uint32_t index)
{
	return &g_array_index(tree->labels, struct label, index);
}

static inline const struct label *label_of(const struct joint_tree *tree, uint32_t node)
{
	return label_at(tree, tree->nodes[node].label);
}

static inline const struct moment *moment_at(const struct joint_tree *tree, uint32_t index)
{
	return &g_array_index(tree->moments, struct moment, index);
}

/* A flow summed by call path: what reports, profiles and the browser's panes share. */
#pragma once

#include "timeline/timeline.h"
#include "view/labels.h"

/* About 130 bytes each. */
enum { CALL_TREE_MAX_PATHS = 2000000, CALL_TREE_MAX_CALLERS = 256 };

enum weight { WEIGHT_TIME, WEIGHT_SYSCALL_TIME, WEIGHT_INSTRUCTIONS, WEIGHT_CALLS };

/* What a recording measures best. */
enum weight weight_of(const struct timeline_facts *facts);
const char *weight_name(enum weight weight);

struct call_node {
	const struct label *label; /* NULL at the root */
	struct call_node *parent, *child, *sibling;
	uint64_t self, total; /* in the tree's weight */
	/* Inferred and resumed frames are not calls. Syscalls include those of callees. */
	uint64_t calls, syscalls;
	uint32_t depth; /* 0 at the root */
	/* `total` leaves out something that was not measured. */
	bool is_partial;
};

struct call_tree_options {
	enum weight weight;
	/* The root's children are the names of threads, and not their outermost frames. */
	bool names_threads;
	/* Elapsed time leaves out gaps in the trace. */
	bool skips_gaps;
	bool separates_overloads;
	/* A call that has a site is named with it. */
	bool separates_sites;
};

struct call_tree {
	struct call_tree_options options;
	struct call_node root;
	GPtrArray *nodes; /* all but the root */
	uint64_t gaps;
	/* There were too many paths, so some end early. No weight is lost. */
	bool is_full;
	struct call_tree_builder *builder;
	struct labels *labels;
};

enum call_order { ORDER_BY_NAME, ORDER_BY_TOTAL, ORDER_BY_CALLS };

struct call_tree *call_tree_create(const struct call_tree_options *options);
void call_tree_destroy(struct call_tree *tree);
typedef struct call_tree CallTree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)

/* Takes all events of a flow in order. The flow must not list brief calls. */
void call_tree_add(struct call_tree *tree, const struct flow_event *events, size_t count);
/* After the last event: adds up the totals, and links the nodes in that order, largest first. */
void call_tree_finish(struct call_tree *tree, enum call_order order);

/*
 * A finished tree upside down: the root's children are the labels that match, and any other node's
 * are its callers. Every node counts the calls and weight of the matching label that came by that
 * path; where matches nest, weight goes to the innermost. It is finished, and borrows from `tree`.
 */
struct call_tree *call_tree_callers(const struct call_tree *tree,
				    bool (*matches)(const struct label *label, const void *context),
				    const void *context, enum call_order order);

/* The node after `node`, parents first; NULL at the end. */
const struct call_node *call_node_next(const struct call_node *node);
/* The same, but past all that `node` holds. */
const struct call_node *call_node_skip(const struct call_node *node);

/* A table under the tree, from the merged call tree: the report, or a function's callers. */
#pragma once

#include "view/call_tree.h"

enum pane_order { PANE_BY_SELF, PANE_BY_TOTAL, PANE_BY_CALLS, PANE_ORDERS };

struct pane_row {
	/* Its `depth` starts at 1. In the report, a sum over paths that has no links. */
	struct call_node node;
	bool is_unfolded;
};

struct pane {
	const struct call_tree *tree;
	/* Whose callers these are, and the tree that their rows come from. NULL in the report. */
	const struct label *callee;
	struct call_tree *callers;
	enum pane_order order;
	GArray *rows; /* struct pane_row, never empty */
	int top, cursor;
};

/* These borrow a finished tree, and return NULL if there would be no row. */
struct pane *pane_create_report(const struct call_tree *tree, enum pane_order order);
struct pane *pane_create_callers(const struct call_tree *tree, const struct label *callee);
void pane_destroy(struct pane *pane);

/* Moves the cursor as far as it can, and keeps it among the `height` rows from `top`. */
void pane_move(struct pane *pane, int rows, int height);
/* Sorts by the next column, and goes to the first row. */
void pane_reorder(struct pane *pane);
/* For the row at the cursor. False if it was so already, or has nothing to unfold. */
bool pane_set_unfolded(struct pane *pane, bool is_unfolded);
void pane_go_to_parent(struct pane *pane);

static inline struct pane_row *pane_row(const struct pane *pane, int index)
{
	return &g_array_index(pane->rows, struct pane_row, index);
}

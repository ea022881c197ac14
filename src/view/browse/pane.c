#include "view/browse/pane.h"

static uint64_t sort_key(const struct call_node *node, enum pane_order order)
{
	if (order == PANE_BY_CALLS)
		return node->calls;
	return order == PANE_BY_SELF ? node->self : node->total;
}

static int compare_rows(const void *first, const void *second, void *order)
{
	const struct call_node *a = &((const struct pane_row *)first)->node;
	const struct call_node *b = &((const struct pane_row *)second)->node;
	uint64_t a_key = sort_key(a, *(enum pane_order *)order);
	uint64_t b_key = sort_key(b, *(enum pane_order *)order);
	if (a_key != b_key)
		return a_key > b_key ? -1 : 1;
	if (a->syscalls != b->syscalls)
		return a->syscalls > b->syscalls ? -1 : 1;
	return strcmp(a->label->text, b->label->text);
}

/* `sums` is indexed by the labels' ids. A recursive call adds nothing to the total. */
static void sum_by_label(const struct call_tree *tree, GArray *sums)
{
	/* The labels that have no outer frame of their own on the path at hand. */
	g_autoptr(GPtrArray) outermost = g_ptr_array_new();
	g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
	for (const struct call_node *node = tree->root.child; node; node = call_node_next(node)) {
		while (outermost->len >= node->depth)
			g_hash_table_remove(open,
					    g_ptr_array_steal_index(outermost, outermost->len - 1));
		bool is_outermost = g_hash_table_add(open, (void *)node->label);
		g_ptr_array_add(outermost, is_outermost ? (void *)node->label : NULL);

		g_array_set_size(sums, MAX(sums->len, node->label->id + 1));
		struct call_node *sum = &g_array_index(sums, struct call_node, node->label->id);
		sum->label = node->label;
		sum->depth = 1;
		sum->self += node->self;
		sum->calls += node->calls;
		sum->total += is_outermost ? node->total : 0;
		sum->syscalls += is_outermost ? node->syscalls : 0;
		sum->is_partial |= node->is_partial;
	}
}

static struct pane *create_pane(const struct call_tree *tree, enum pane_order order)
{
	struct pane *pane = g_new(struct pane, 1);
	*pane = (struct pane){ .tree = tree,
			       .order = order,
			       .rows = g_array_new(false, false, sizeof(struct pane_row)) };
	return pane;
}

struct pane *pane_create_report(const struct call_tree *tree, enum pane_order order)
{
	if (!tree->root.child)
		return NULL;
	g_autoptr(GArray) sums = g_array_new(false, true, sizeof(struct call_node));
	sum_by_label(tree, sums);
	struct pane *pane = create_pane(tree, order);
	for (guint i = 0; i < sums->len; i++) {
		struct pane_row row = { g_array_index(sums, struct call_node, i) };
		if (row.node.label)
			g_array_append_val(pane->rows, row);
	}
	g_array_sort_with_data(pane->rows, compare_rows, &pane->order);
	return pane;
}

static bool is_label(const struct label *label, const void *wanted)
{
	return label == wanted;
}

struct pane *pane_create_callers(const struct call_tree *tree, const struct label *callee)
{
	g_autoptr(CallTree) callers = call_tree_callers(tree, is_label, callee, ORDER_BY_TOTAL);
	if (!callers->root.child)
		return NULL;
	struct pane *pane = create_pane(tree, PANE_BY_TOTAL);
	pane->callee = callee;
	pane->callers = g_steal_pointer(&callers);
	struct pane_row row = { *pane->callers->root.child };
	g_array_append_val(pane->rows, row);
	pane_set_unfolded(pane, true);
	return pane;
}

void pane_destroy(struct pane *pane)
{
	g_clear_pointer(&pane->callers, call_tree_destroy);
	g_array_unref(pane->rows);
	g_free(pane);
}

void pane_move(struct pane *pane, int rows, int height)
{
	int count = (int)pane->rows->len;
	pane->cursor = CLAMP(pane->cursor + rows, 0, count - 1);
	pane->top = CLAMP(pane->top, pane->cursor - height + 1, pane->cursor);
	pane->top = MAX(MIN(pane->top, count - height), 0);
}

void pane_reorder(struct pane *pane)
{
	pane->order = (pane->order + 1) % PANE_ORDERS;
	pane->top = pane->cursor = 0;
	if (pane->callee) {
		pane_set_unfolded(pane, false);
		pane_set_unfolded(pane, true);
	} else {
		g_array_sort_with_data(pane->rows, compare_rows, &pane->order);
	}
}

bool pane_set_unfolded(struct pane *pane, bool is_unfolded)
{
	struct pane_row *row = pane_row(pane, pane->cursor);
	if (!row->node.child || row->is_unfolded == is_unfolded)
		return false;
	row->is_unfolded = is_unfolded;
	int first = pane->cursor + 1, end = first;
	if (!is_unfolded) {
		while (end < (int)pane->rows->len &&
		       pane_row(pane, end)->node.depth > row->node.depth)
			end++;
		g_array_remove_range(pane->rows, (guint)first, (guint)(end - first));
		return true;
	}
	g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct pane_row));
	for (const struct call_node *child = row->node.child; child; child = child->sibling)
		g_array_append_vals(added, &(struct pane_row){ *child }, 1);
	g_array_sort_with_data(added, compare_rows, &pane->order);
	g_array_insert_vals(pane->rows, (guint)first, added->data, added->len);
	return true;
}

void pane_go_to_parent(struct pane *pane)
{
	uint32_t depth = pane_row(pane, pane->cursor)->node.depth;
	while (depth > 1 && pane_row(pane, pane->cursor)->node.depth >= depth)
		pane->cursor--;
}

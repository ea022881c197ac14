#include "view/report/tree_rows.h"

#include "flow/name_set.h"

#define NO_PARENT UINT32_MAX

struct entry {
	const struct call_node *node;
	struct report_row *row; /* NULL unless it is kept */
	uint64_t rank;
	uint32_t parent, level;
	bool is_joined, is_kept;
};

static bool has_all_of_parent(const struct call_node *node)
{
	const struct call_node *parent = node->parent;
	return node->depth > 2 && parent->child == node && !node->sibling &&
	       node->calls == parent->calls && node->total == parent->total &&
	       node->syscalls == parent->syscalls;
}

static uint64_t rank_of(const struct call_node *node, const struct tree_request *request)
{
	if (request->order != ORDER_BY_CALLS)
		return node->total;
	return request->facts->has_branches ? node->calls : node->syscalls;
}

/* In preorder. No entry ranks above its parent. */
static struct entry *list_entries(const struct call_tree *tree, const struct tree_request *request,
				  bool is_inverted)
{
	struct entry *entries = g_new0(struct entry, tree->nodes->len);
	uint32_t count = 0;
	for (const struct call_node *node = tree->root.child; node; node = call_node_next(node)) {
		uint32_t parent = count ? count - 1 : NO_PARENT;
		while (parent != NO_PARENT && entries[parent].node != node->parent)
			parent = entries[parent].parent;
		struct entry *entry = &entries[count++];
		*entry = (struct entry){ node, .rank = rank_of(node, request), .parent = parent,
					 .is_joined = is_inverted && has_all_of_parent(node) };
		entry->level = parent == NO_PARENT ? 0 : entries[parent].level + !entry->is_joined;
		/* Near callers matter most, so each fork on the way up halves the rank. */
		if (is_inverted)
			entry->rank >>= MIN(entry->level, 63);
	}
	while (count--) {
		const struct entry *entry = &entries[count];
		if (entry->parent != NO_PARENT)
			entries[entry->parent].rank = MAX(entries[entry->parent].rank, entry->rank);
	}
	return entries;
}

static int compare_ranks(const void *first, const void *second)
{
	const struct entry *a = *(struct entry *const *)first, *b = *(struct entry *const *)second;
	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return a->level == b->level ? 0 : a->level < b->level ? -1 : 1;
}

static void choose_lines(struct report_table *table, struct entry *entries, uint32_t count,
			 uint64_t top)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	for (uint32_t i = 0; i < count; i++) {
		if (!entries[i].is_joined)
			g_ptr_array_add(lines, &entries[i]);
	}
	if (top < lines->len)
		g_ptr_array_sort(lines, compare_ranks);
	table->line_count = lines->len;
	for (guint i = 0; i < MIN(top, lines->len); i++)
		((struct entry *)lines->pdata[i])->is_kept = true;
}

static struct report_row *create_row(const struct entry *entry, const struct timeline_facts *facts)
{
	const struct call_node *node = entry->node;
	const struct label *label = node->label;
	enum report_column cost = facts->has_branches ? COLUMN_TOTAL : COLUMN_IN_SYSCALLS;
	struct report_row *row = g_new(struct report_row, 1);
	*row = (struct report_row){
		.name = g_strdup(label->text),
		.shortened = label->function ? g_strdup(label->function->short_name) : NULL,
		.partial = node->is_partial ? COLUMN_BIT(cost) : 0,
		.place = { node->depth - 1, entry->level, label->kind, entry->is_joined },
	};
	row->values[COLUMN_CALLS] = (int64_t)node->calls;
	row->values[cost] = (int64_t)node->total;
	row->values[COLUMN_SELF] = (int64_t)node->self;
	row->values[COLUMN_SYSCALLS] = (int64_t)node->syscalls;
	return row;
}

static unsigned columns_of(const struct timeline_facts *facts)
{
	unsigned columns = COLUMN_BIT(COLUMN_SYSCALLS);
	if (!facts->has_branches)
		return columns | (facts->is_timed ? COLUMN_BIT(COLUMN_IN_SYSCALLS) : 0);
	if (weight_of(facts) != WEIGHT_CALLS)
		columns |= COLUMN_BIT(COLUMN_TOTAL) | COLUMN_BIT(COLUMN_SELF);
	return columns | COLUMN_BIT(COLUMN_CALLS);
}

static void fill(struct report_table *table, const struct call_tree *tree,
		 const struct tree_request *request, bool is_inverted)
{
	table->columns = columns_of(request->facts);
	table->counts_instructions = request->facts->counts_instructions;
	g_autofree struct entry *entries = list_entries(tree, request, is_inverted);
	choose_lines(table, entries, tree->nodes->len, request->top);
	for (uint32_t i = 0; i < tree->nodes->len; i++) {
		struct entry *entry = &entries[i];
		struct report_row *parent =
			entry->parent == NO_PARENT ? NULL : entries[entry->parent].row;
		if (entry->is_joined ? !parent : !entry->is_kept)
			continue;
		entry->row = create_row(entry, request->facts);
		entry->row->parent = parent;
		entry->row->place.id = table->rows->len;
		g_ptr_array_add(table->rows, entry->row);
	}
}

void report_fill_tree(struct report_table *table, const struct call_tree *tree,
		      const struct tree_request *request)
{
	fill(table, tree, request, false);
}

static bool is_function_in(const struct label *label, const void *names)
{
	return name_set_has((struct name_set *)names, label->function);
}

static bool is_syscall_named(const struct label *label, const void *name)
{
	return label->kind == LABEL_SYSCALL && g_str_equal(label->text, name);
}

char *report_fill_callers(struct report *report, const struct call_tree *tree, const char *pattern,
			  const struct tree_request *request)
{
	struct name_set *names = name_set_create((char *[]){ (char *)pattern, NULL });
	/* The best fit is known only once every function has been seen. */
	for (guint i = 0; i < tree->nodes->len; i++)
		is_function_in(((const struct call_node *)tree->nodes->pdata[i])->label, names);
	g_autofree char *miss = name_set_explain_miss(names);
	g_autoptr(CallTree) callers =
		miss ? call_tree_callers(tree, is_syscall_named, pattern, request->order)
		     : call_tree_callers(tree, is_function_in, names, request->order);
	name_set_destroy(names);
	if (miss && !callers->root.child)
		return g_steal_pointer(&miss);
	if (callers->is_full && !tree->is_full)
		g_ptr_array_add(report->notes,
				g_strdup_printf("Callers are followed up %d frames and %d paths, "
						"so some end early.",
						CALL_TREE_MAX_CALLERS, CALL_TREE_MAX_PATHS));
	fill(&report->tables[TABLE_CALLERS], callers, request, true);
	return NULL;
}

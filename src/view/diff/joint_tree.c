#include "view/diff/joint_tree.h"

enum { FIRST_SLOTS = 1 << 12, MAX_NODES = 8 << 20, MAX_TEXT_BYTES = 192 << 20 };
/* What a text costs beside its bytes: a label or a moment, and a place in a hash table. */
enum { TEXT_OVERHEAD = 48 };

struct joint_tree *joint_tree_create(void)
{
	struct joint_tree *tree = g_new(struct joint_tree, 1);
	*tree = (struct joint_tree){
		.nodes = g_new0(struct node, FIRST_SLOTS / 2),
		.node_count = 1,
		.labels = g_array_set_size(g_array_new(false, true, sizeof(struct label)), 1),
		.moments = g_array_set_size(g_array_new(false, true, sizeof(struct moment)), 1),
		.threads = g_ptr_array_new(),
		.slots = g_new0(uint32_t, FIRST_SLOTS),
		.slot_mask = FIRST_SLOTS - 1,
		.label_by_key = g_hash_table_new(g_str_hash, g_str_equal),
		.texts = g_string_chunk_new(1 << 16),
	};
	g_ptr_array_add(tree->threads, NULL);
	for (enum run run = 0; run < RUNS; run++) {
		tree->visited[run] = g_array_new(false, false, sizeof(uint32_t));
		tree->nodes[0].visits[run].count = 1;
	}
	return tree;
}

void joint_tree_destroy(struct joint_tree *tree)
{
	if (!tree)
		return;
	for (enum run run = 0; run < RUNS; run++)
		g_array_unref(tree->visited[run]);
	g_free(tree->nodes);
	g_free(tree->slots);
	g_array_unref(tree->labels);
	g_array_unref(tree->moments);
	g_ptr_array_unref(tree->threads);
	g_hash_table_unref(tree->label_by_key);
	g_string_chunk_free(tree->texts);
	g_free(tree);
}

const char *joint_tree_keep(struct joint_tree *tree, const char *text)
{
	tree->text_bytes += strlen(text) + TEXT_OVERHEAD;
	tree->is_full |= tree->text_bytes > MAX_TEXT_BYTES;
	return g_string_chunk_insert(tree->texts, text);
}

uint32_t joint_tree_label(struct joint_tree *tree, enum label_kind kind, const char *key)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(tree->label_by_key, key));
	if (index)
		return index;
	const struct label label = { .shape = tree->labels->len, .kind = (uint8_t)kind };
	g_array_append_val(tree->labels, label);
	g_hash_table_insert(tree->label_by_key, (char *)joint_tree_keep(tree, key),
			    GUINT_TO_POINTER(label.shape));
	return label.shape;
}

static void grow(struct joint_tree *tree)
{
	tree->nodes = g_renew(struct node, tree->nodes, (size_t)tree->slot_mask + 1);
	tree->slot_mask = 2 * tree->slot_mask + 1;
	g_free(tree->slots);
	tree->slots = g_new0(uint32_t, (size_t)tree->slot_mask + 1);
	for (uint32_t i = 1; i < tree->node_count; i++)
		*joint_tree_slot(tree, tree->nodes[i].parent, tree->nodes[i].label) = i;
}

uint32_t joint_tree_add_node(struct joint_tree *tree, uint32_t *slot, uint32_t parent,
			     uint32_t label)
{
	tree->is_full |= tree->node_count == MAX_NODES - 1;
	if (tree->is_full)
		return 0;
	uint32_t index = *slot = tree->node_count++;
	tree->nodes[index] = (struct node){ parent, label };
	if (tree->node_count > tree->slot_mask / 2)
		grow(tree);
	return index;
}

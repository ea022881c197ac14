#include "view/diff/node_words.h"

const char *run_name(enum run run)
{
	return run == RUN_GOOD ? "good" : "bad";
}

const char *node_text(const struct joint_tree *tree, uint32_t node, enum run run)
{
	const char *name = label_of(tree, node)->name;
	return name ? name : moment_at(tree, tree->nodes[node].visits[run].moment)->text;
}

const char *node_thread(const struct joint_tree *tree, uint32_t node, enum run run)
{
	return tree->threads->pdata[tree->nodes[node].visits[run].thread];
}

GArray *node_callers(const struct joint_tree *tree, uint32_t node)
{
	guint count = 0;
	for (uint32_t at = tree->nodes[node].parent; at; at = tree->nodes[at].parent)
		count += label_of(tree, at)->kind == LABEL_CALL;
	GArray *callers = g_array_set_size(g_array_new(false, false, sizeof(uint32_t)), count);
	for (uint32_t at = tree->nodes[node].parent; at; at = tree->nodes[at].parent) {
		if (label_of(tree, at)->kind == LABEL_CALL)
			g_array_index(callers, uint32_t, --count) = at;
	}
	return callers;
}

const struct source_place *node_site(const struct joint_tree *tree, uint32_t node, enum run run)
{
	const struct source_place *site = tree->nodes[node].visits[run].site;
	return site && site->file ? site : NULL;
}

unsigned node_moments_before(const struct joint_tree *tree, uint32_t node, enum run run,
			     const char *ret[MOMENTS_BEFORE])
{
	uint32_t last = tree->nodes[node].visits[run].moment;
	if (label_of(tree, node)->kind != LABEL_CALL)
		last = moment_at(tree, last)->previous;
	unsigned count = 0;
	for (uint32_t at = last; at && count < MOMENTS_BEFORE; at = moment_at(tree, at)->previous)
		count++;
	for (unsigned i = count; i; last = moment_at(tree, last)->previous)
		ret[--i] = moment_at(tree, last)->text;
	return count;
}

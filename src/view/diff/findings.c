#include "view/diff/findings.h"

/*
 * A program whose paths vary this often to no effect, as with randomised hash tables, is judged by
 * its effects alone. In a steadier one, any new path may be where the trouble began.
 */
enum { NOISY_PATHS = 6 };
/* A minor path counts only from this many shared nodes before a weightier difference. */
enum { LEAD_IN = 64 };

static struct difference *difference_at(const GArray *list, guint index)
{
	return &g_array_index(list, struct difference, index);
}

static bool is_data(const struct joint_tree *tree, uint32_t node)
{
	return label_of(tree, node)->kind >= LABEL_DATA;
}

static bool is_unheard_of(const struct joint_tree *tree, uint32_t node, enum run run)
{
	return !label_at(tree, label_of(tree, node)->shape)->is_seen[run_other(run)];
}

static enum gravity weigh(const struct joint_tree *tree, uint32_t node, enum run run)
{
	enum label_kind kind = label_of(tree, node)->kind;
	if (kind == LABEL_DATA || !is_unheard_of(tree, node, run))
		return GRAVITY_MINOR;
	return kind == LABEL_CALL ? GRAVITY_NEW_CODE : GRAVITY_EFFECT;
}

static GArray *list_differences(const struct joint_tree *tree, enum run run)
{
	GArray *list = g_array_new(false, false, sizeof(struct difference));
	g_autofree uint32_t *owners = g_new0(uint32_t, tree->node_count);
	uint32_t progress = 0;
	for (guint i = 0; i < tree->visited[run]->len; i++) {
		uint32_t index = g_array_index(tree->visited[run], uint32_t, i);
		const struct node *node = &tree->nodes[index];
		if (node->visits[run_other(run)].count) {
			progress++;
			continue;
		}
		if (tree->nodes[node->parent].visits[run_other(run)].count) {
			owners[index] = list->len;
			g_array_append_vals(list, &(struct difference){ run, index, 0, progress },
					    1);
		} else {
			owners[index] = owners[node->parent];
		}
		struct difference *owner = difference_at(list, owners[index]);
		enum gravity gravity = weigh(tree, index, run);
		if (gravity == GRAVITY_EFFECT && !owner->effect)
			owner->effect = index;
		owner->gravity = MAX(owner->gravity, gravity);
	}
	return list;
}

static bool is_new_result(const struct joint_tree *tree, const struct difference *difference)
{
	const struct label *label = label_of(tree, difference->node);
	return label->kind == LABEL_RESULT && !label->is_seen[run_other(difference->run)];
}

struct verdict_rule {
	/* The least gravity that counts, for a difference that is not of data. */
	enum gravity threshold;
	/* The `progress` of the first difference that is more than minor; or else, of a result. */
	uint32_t onset;
};

static struct verdict_rule choose_rule(const struct joint_tree *tree, GArray *const all[RUNS],
				       enum strictness strictness)
{
	unsigned idle_paths = 0;
	bool has_consequence = strictness == COUNT_CODE;
	uint32_t onset = UINT32_MAX;
	uint32_t first_result = UINT32_MAX;
	for (enum run run = 0; run < RUNS; run++) {
		bool has_weight = false;
		for (guint i = 0; i < all[run]->len; i++) {
			const struct difference *difference = difference_at(all[run], i);
			bool is_minor = difference->gravity == GRAVITY_MINOR;
			bool is_result = is_new_result(tree, difference);
			has_weight |= !is_minor;
			idle_paths += !has_weight && !is_data(tree, difference->node);
			has_consequence |= difference->effect || is_result;
			if (!is_minor)
				onset = MIN(onset, difference->progress);
			if (is_result)
				first_result = MIN(first_result, difference->progress);
		}
	}
	bool trusts_paths =
		strictness != COUNT_EFFECTS && has_consequence && idle_paths < NOISY_PATHS;
	return (struct verdict_rule){ trusts_paths ? GRAVITY_MINOR : GRAVITY_EFFECT,
				      onset == UINT32_MAX ? first_result : onset };
}

static bool is_real(const struct joint_tree *tree, const struct difference *difference,
		    struct verdict_rule rule)
{
	if (is_data(tree, difference->node))
		return difference->gravity == GRAVITY_EFFECT;
	return difference->gravity >= rule.threshold &&
	       (difference->gravity != GRAVITY_MINOR ||
		difference->progress + LEAD_IN >= rule.onset);
}

/* What the other run alone did under the same node, nearest in time; or NULL. */
static const struct difference *find_counterpart(const struct joint_tree *tree,
						 GArray *const all[RUNS],
						 const struct difference *wanted)
{
	const GArray *list = all[run_other(wanted->run)];
	const struct difference *best = NULL;
	int64_t least = INT64_MAX;
	for (guint i = 0; i < list->len; i++) {
		const struct difference *other = difference_at(list, i);
		int64_t distance = ABS((int64_t)other->progress - wanted->progress);
		if (tree->nodes[other->node].parent == tree->nodes[wanted->node].parent &&
		    is_data(tree, other->node) == is_data(tree, wanted->node) && distance < least) {
			best = other;
			least = distance;
		}
	}
	return best;
}

static void add_clue(struct findings *findings, GArray *const all[RUNS],
		     const struct difference *bad)
{
	const struct difference *good = bad ? find_counterpart(findings->tree, all, bad) : NULL;
	if (!good)
		return;
	uint32_t *clue = findings->clues[findings->clue_count++];
	clue[RUN_GOOD] = good->node;
	clue[RUN_BAD] = bad->node;
}

/* The first data that differs in more than numbers, and the last that differs at all. */
static void find_clues(struct findings *findings, GArray *const all[RUNS],
		       const struct difference *parting)
{
	const struct joint_tree *tree = findings->tree;
	const struct difference *first = NULL;
	const struct difference *last = NULL;
	for (guint i = 0; i < all[RUN_BAD]->len; i++) {
		const struct difference *difference = difference_at(all[RUN_BAD], i);
		if (difference->progress > parting->progress ||
		    difference->node == findings->parting[RUN_BAD])
			break;
		if (!is_data(tree, difference->node))
			continue;
		if (!first && is_unheard_of(tree, difference->node, RUN_BAD))
			first = difference;
		else if (!last || last->progress != difference->progress)
			last = difference;
	}
	if (first && last && last < first)
		last = NULL;
	add_clue(findings, all, first);
	add_clue(findings, all, last);
}

static void find_parting(struct findings *findings, GArray *const all[RUNS])
{
	const struct difference *first = NULL;
	for (enum run run = 0; run < RUNS; run++) {
		const GArray *real = findings->real[run];
		if (real->len && (!first || difference_at(real, 0)->progress <= first->progress))
			first = difference_at(real, 0);
	}
	if (!first)
		return;
	const struct difference *other = find_counterpart(findings->tree, all, first);
	findings->parting[first->run] = first->node;
	findings->parting[run_other(first->run)] = other ? other->node : 0;
	find_clues(findings, all, first);
}

void findings_init(struct findings *ret, const struct joint_tree *tree, enum strictness strictness)
{
	*ret = (struct findings){ tree };
	GArray *const all[RUNS] = { list_differences(tree, RUN_GOOD),
				    list_differences(tree, RUN_BAD) };
	struct verdict_rule rule = choose_rule(tree, all, strictness);
	for (enum run run = 0; run < RUNS; run++) {
		ret->real[run] = g_array_new(false, false, sizeof(struct difference));
		for (guint i = 0; i < all[run]->len; i++) {
			const struct difference *difference = difference_at(all[run], i);
			ret->has_other_results |= is_new_result(tree, difference);
			if (strictness == COUNT_ALL || is_real(tree, difference, rule))
				g_array_append_vals(ret->real[run], difference, 1);
			else
				ret->minor_count++;
		}
	}
	find_parting(ret, all);
	for (enum run run = 0; run < RUNS; run++)
		g_array_unref(all[run]);
}

void findings_deinit(struct findings *findings)
{
	for (enum run run = 0; run < RUNS; run++)
		g_array_unref(findings->real[run]);
}

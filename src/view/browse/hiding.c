#include "view/browse/hiding.h"

#include "view/browse/navigation.h"

static void hide_emptied_runs(struct lane *lane)
{
	/* Backwards, so that a run within a run comes first. */
	for (uint32_t i = lane->count; i--;) {
		struct node *node = &lane->nodes[i];
		if (node->type == NODE_RUN)
			node->is_hidden = !lane_has_children(lane, i);
	}
}

static void hide_in_lane(const struct outline *outline, struct lane *lane,
			 const struct label *label, struct hiding_result *result)
{
	for (uint32_t i = 0; i < lane->count; i++) {
		const struct node *node = &lane->nodes[i];
		if (node->is_hidden || !outline_node_has_label(outline, node, label))
			continue;
		if (node->holds_gap || lane_caller(lane, i) == NO_NODE) {
			result->kept++;
			continue;
		}
		result->hidden++;
		for (uint32_t inner = i; inner < node->end; inner++)
			lane->nodes[inner].is_hidden = true;
	}
	hide_emptied_runs(lane);
}

struct hiding_result outline_hide(struct outline *outline, const struct label *label)
{
	struct hiding_result result = { 0 };
	for (guint i = 0; i < outline->lanes->len; i++)
		hide_in_lane(outline, outline->lanes->pdata[i], label, &result);
	outline->hidden_calls += result.hidden;
	return result;
}

bool outline_unhide(struct outline *outline)
{
	if (!outline->hidden_calls)
		return false;
	for (guint i = 0; i < outline->lanes->len; i++) {
		struct lane *lane = outline->lanes->pdata[i];
		for (uint32_t j = 0; j < lane->count; j++)
			lane->nodes[j].is_hidden = false;
	}
	outline->hidden_calls = 0;
	return true;
}

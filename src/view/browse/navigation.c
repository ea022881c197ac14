#include "view/browse/navigation.h"

#include "view/browse/words.h"

#include <string.h>

/* The first node from `index` on that is not hidden, or `end`. */
static uint32_t skip_hidden(const struct lane *lane, uint32_t index, uint32_t end)
{
	while (index < end && lane->nodes[index].is_hidden)
		index = lane->nodes[index].end;
	return index;
}

bool lane_has_children(const struct lane *lane, uint32_t index)
{
	uint32_t end = lane->nodes[index].end;
	return skip_hidden(lane, index + 1, end) < end;
}

uint32_t lane_caller(const struct lane *lane, uint32_t index)
{
	do
		index = lane->nodes[index].parent;
	while (index != NO_NODE && lane->nodes[index].type == NODE_RUN);
	return index;
}

uint32_t lane_next_row(const struct lane *lane, uint32_t row)
{
	uint32_t next = lane->nodes[row].is_unfolded ? row + 1 : lane->nodes[row].end;
	next = skip_hidden(lane, next, lane->count);
	return next < lane->count ? next : NO_NODE;
}

/* The outermost folded or hidden node from `index` out to `shown`, or else `index`. */
static uint32_t row_within(const struct lane *lane, uint32_t index, uint32_t shown)
{
	uint32_t row = index;
	for (; index != shown; index = lane->nodes[index].parent) {
		if (!lane->nodes[index].is_unfolded || lane->nodes[index].is_hidden)
			row = index;
	}
	return row;
}

uint32_t lane_previous_row(const struct lane *lane, uint32_t row)
{
	while (row) {
		row = row_within(lane, row - 1,
				 row < lane->count ? lane->nodes[row].parent : NO_NODE);
		if (!lane->nodes[row].is_hidden)
			return row;
	}
	return NO_NODE;
}

uint32_t lane_row_of(const struct lane *lane, uint32_t index)
{
	uint32_t row = row_within(lane, index, NO_NODE);
	return lane->nodes[row].is_hidden ? lane_previous_row(lane, row) : row;
}

uint32_t lane_move(const struct lane *lane, uint32_t row, int rows)
{
	for (int left = ABS(rows); left; left--) {
		uint32_t next = rows < 0 ? lane_previous_row(lane, row) : lane_next_row(lane, row);
		if (next == NO_NODE)
			break;
		row = next;
	}
	return row;
}

uint32_t lane_depth(const struct lane *lane, uint32_t index)
{
	uint32_t depth = 0;
	while ((index = lane->nodes[index].parent) != NO_NODE)
		depth++;
	return depth;
}

void lane_reveal(struct lane *lane, uint32_t index)
{
	while ((index = lane->nodes[index].parent) != NO_NODE)
		lane->nodes[index].is_unfolded = true;
}

void lane_set_unfolded(struct lane *lane, uint32_t first, uint32_t end, bool is_unfolded)
{
	for (uint32_t i = first; i < end; i++)
		lane->nodes[i].is_unfolded = is_unfolded;
}

uint32_t lane_slowest_child(const struct lane *lane, uint32_t parent,
			    const struct timeline_facts *facts)
{
	uint32_t end = parent == NO_NODE ? lane->count : lane->nodes[parent].end;
	uint32_t slowest = NO_NODE;
	uint64_t highest = 0;
	for (uint32_t i = parent == NO_NODE ? 0 : parent + 1; i < end; i = lane->nodes[i].end) {
		uint64_t cost = node_cost(&lane->nodes[i], facts);
		if (cost > highest && !lane->nodes[i].is_hidden) {
			highest = cost;
			slowest = i;
		}
	}
	return slowest;
}

enum { MISS_SLOTS = 4093 };

struct matcher {
	const struct outline *outline;
	const struct query *query;
	bool heeds_case;
	GString *name;
	/* Millions of calls go to a few thousand functions. These are known not to match. */
	const struct function *misses[MISS_SLOTS];
};

static bool matches_text(struct matcher *matcher, const struct node *node)
{
	if (node->has_function) {
		size_t slot = (uintptr_t)node->function % MISS_SLOTS;
		if (matcher->misses[slot] == node->function)
			return false;
		/* A match ends the search. */
		matcher->misses[slot] = node->function;
	}
	node_append_name(node, g_string_truncate(matcher->name, 0));
	return matcher->heeds_case ? strstr(matcher->name->str, matcher->query->text)
				   : strcasestr(matcher->name->str, matcher->query->text);
}

static bool matches(struct matcher *matcher, const struct node *node)
{
	if (node->is_hidden || node->type == NODE_RUN)
		return false;
	switch (matcher->query->quarry) {
	case FIND_SYSCALL:
		return node->type == NODE_SYSCALL;
	case FIND_ERROR:
		return node->has_failed;
	case FIND_GAP:
		return node->type == NODE_GAP;
	case FIND_LABEL:
		return outline_node_has_label(matcher->outline, node, matcher->query->label);
	default:
		return matches_text(matcher, node);
	}
}

/* Returns whether it passed from one end of the outline to the other. */
static bool step(const struct outline *outline, struct position *at, bool is_backward)
{
	const struct lane *lane = outline->lanes->pdata[at->lane];
	uint32_t last = outline->lanes->len - 1;
	if (!is_backward) {
		if (++at->node < lane->count)
			return false;
		*at = (struct position){ .lane = at->lane == last ? 0 : at->lane + 1 };
		return at->lane == 0;
	}
	if (at->node--)
		return false;
	at->lane = at->lane ? at->lane - 1 : last;
	lane = outline->lanes->pdata[at->lane];
	at->node = lane->count - 1;
	return at->lane == last;
}

enum find_result outline_find(const struct outline *outline, const struct query *query,
			      struct position *position)
{
	g_autoptr(GString) name = g_string_new(NULL);
	struct matcher matcher = { .outline = outline, .query = query, .name = name };
	for (const char *c = query->text; *c; c++)
		matcher.heeds_case |= g_ascii_isupper(*c);
	struct position at = *position;
	bool has_wrapped = false;
	do {
		has_wrapped |= step(outline, &at, query->is_backward);
		const struct lane *lane = outline->lanes->pdata[at.lane];
		if (matches(&matcher, &lane->nodes[at.node])) {
			*position = at;
			return has_wrapped ? FOUND_AFTER_WRAPPING : FOUND;
		}
	} while (at.node != position->node || at.lane != position->lane);
	return FOUND_NOTHING;
}

struct position outline_start(const struct outline *outline)
{
	const struct lane *lane = outline->lanes->pdata[0];
	for (uint32_t i = 0; i < lane->count; i++) {
		const struct node *node = &lane->nodes[i];
		if (node->has_function && node->function->name_length == strlen("main") &&
		    !strcmp(node->function->name, "main"))
			return (struct position){ .node = i };
	}
	return (struct position){ 0 };
}

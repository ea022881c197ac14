#include "view/browse/runs.h"

#include <string.h>

enum { MIN_TURNS = 4, MAX_PERIOD = 8 };

/* The siblings from `first` up to `end`. */
struct run {
	uint32_t first, end;
	struct run_shape shape;
};

static bool are_alike(const struct node *nodes, uint32_t first, uint32_t second);

/* However many turns each has. This recurses no deeper than MAX_RUN_NESTING. */
static bool are_alike_runs(const struct node *nodes, uint32_t first, uint32_t second)
{
	uint32_t period = nodes[first].run.period;
	if (period != nodes[second].run.period)
		return false;
	for (first++, second++; period--; first = nodes[first].end, second = nodes[second].end) {
		if (!are_alike(nodes, first, second))
			return false;
	}
	return true;
}

/* Calls of one function, or of one syscall that both fail or both succeed. */
static bool are_alike(const struct node *nodes, uint32_t first, uint32_t second)
{
	const struct node *a = &nodes[first], *b = &nodes[second];
	if (a->type != b->type)
		return false;
	switch (a->type) {
	case NODE_CALL:
		return a->has_function == b->has_function &&
		       (a->has_function ? a->function == b->function : a->address == b->address);
	case NODE_SYSCALL:
		return a->has_failed == b->has_failed &&
		       !strncmp(a->text, b->text, node_syscall_name_length(a) + 1);
	case NODE_RUN:
		return are_alike_runs(nodes, first, second);
	default:
		return false;
	}
}

/* The run with the shortest turn that starts at `first`, among siblings that go up to `end`. */
static bool find_run(const struct node *nodes, uint32_t first, uint32_t end, struct run *ret)
{
	uint32_t second_turn = nodes[first].end;
	for (uint32_t period = 1; period <= MAX_PERIOD && second_turn < end; period++) {
		*ret = (struct run){ first, second_turn, { .turns = 1, .period = period } };
		uint32_t behind = first, ahead = second_turn, matched = 0;
		while (ahead < end && are_alike(nodes, behind, ahead)) {
			behind = nodes[behind].end;
			ahead = nodes[ahead].end;
			if (++matched == period) {
				matched = 0;
				ret->shape.turns++;
				ret->end = ahead;
			}
		}
		if (ret->shape.turns >= MIN_TURNS)
			return true;
		second_turn = nodes[second_turn].end;
	}
	return false;
}

static void find_runs(const struct node *nodes, uint32_t first, uint32_t end, GArray *runs)
{
	while (end - first >= MIN_TURNS) {
		struct run run;
		if (find_run(nodes, first, end, &run)) {
			g_array_append_val(runs, run);
			first = run.end;
		} else {
			first = nodes[first].end;
		}
	}
}

/* Node i goes to just before places[i + 1]. If a run starts with it, that will be at places[i]. */
static void move_nodes(struct lane *lane, const uint32_t *places)
{
	for (uint32_t i = lane->count; i--;) {
		struct node node = lane->nodes[i];
		node.end = places[node.end];
		if (node.parent != NO_NODE)
			node.parent = places[node.parent + 1] - 1;
		lane->nodes[places[i + 1] - 1] = node;
		if (lane->sites)
			lane->sites[places[i + 1] - 1] = lane->sites[i];
	}
	lane->count = places[lane->count];
	if (!lane->valued_calls)
		return;
	GHashTable *moved = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GHashTableIter calls;
	g_hash_table_iter_init(&calls, lane->valued_calls);
	for (void *key, *text; g_hash_table_iter_next(&calls, &key, &text);) {
		uint32_t index = places[GPOINTER_TO_UINT(key) + 1] - 1;
		g_hash_table_insert(moved, GUINT_TO_POINTER(index), text);
		g_hash_table_iter_steal(&calls);
	}
	g_hash_table_unref(lane->valued_calls);
	lane->valued_calls = moved;
}

static void fill_run(struct lane *lane, uint32_t index, uint32_t end, struct run_shape shape,
		     const struct timeline_facts *facts)
{
	struct node *run = &lane->nodes[index];
	*run = (struct node){ .time = run[1].time,
			      .type = NODE_RUN,
			      .is_measured = true,
			      .run = shape,
			      .parent = run[1].parent,
			      .end = end };
	for (uint32_t i = index + 1; i < end; i = lane->nodes[i].end) {
		struct node *member = &lane->nodes[i];
		member->parent = index;
		run->duration = node_fit_time(run->duration + node_cost(member, facts));
		run->is_measured &= member->is_measured;
		run->holds_gap |= member->holds_gap;
		run->has_failed |= member->has_failed;
	}
}

static bool insert_runs(struct lane *lane, const GArray *runs, const struct timeline_facts *facts)
{
	const struct run *first = (const struct run *)runs->data, *end = first + runs->len;
	g_autofree uint32_t *places = g_try_new0(uint32_t, lane->count + 1);
	if (!places || !lane_reserve(lane, lane->count + runs->len))
		return false;
	for (const struct run *run = first; run < end; run++)
		places[run->first + 1] = 1;
	for (uint32_t i = 0; i < lane->count; i++)
		places[i + 1] += places[i] + 1;
	move_nodes(lane, places);
	for (const struct run *run = first; run < end; run++)
		fill_run(lane, places[run->first], places[run->end], run->shape, facts);
	return true;
}

bool lane_merge_repeats(struct lane *lane, const struct timeline_facts *facts)
{
	/* Each pass finds the loops around those of the pass before. */
	for (int pass = 0; pass < MAX_RUN_NESTING; pass++) {
		g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct run));
		find_runs(lane->nodes, 0, lane->count, runs);
		for (uint32_t i = 0; i < lane->count; i++) {
			if (lane->nodes[i].type == NODE_CALL)
				find_runs(lane->nodes, i + 1, lane->nodes[i].end, runs);
		}
		if (!runs->len)
			break;
		if (!insert_runs(lane, runs, facts))
			return false;
	}
	return true;
}

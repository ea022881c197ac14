#include "timeline/tournament.h"

#include <glib.h>

struct entrant {
	uint64_t time;
	size_t index;
};

/* Node n holds the winner of nodes 2n and 2n + 1. The root is node 1. */
struct tournament {
	size_t first_leaf;
	struct entrant nodes[];
};

struct tournament *tournament_create(size_t count)
{
	size_t leaves = 1;
	while (leaves < count)
		leaves *= 2;
	struct tournament *tournament =
		g_malloc(sizeof(*tournament) + 2 * leaves * sizeof(struct entrant));
	tournament->first_leaf = leaves;
	for (size_t node = 0; node < 2 * leaves; node++)
		tournament->nodes[node] = (struct entrant){ TOURNAMENT_OUT, 0 };
	return tournament;
}

void tournament_destroy(struct tournament *tournament)
{
	g_free(tournament);
}

void tournament_set(struct tournament *tournament, size_t index, uint64_t time)
{
	struct entrant *nodes = tournament->nodes;
	size_t node = tournament->first_leaf + index;
	nodes[node] = (struct entrant){ time, index };
	for (node /= 2; node; node /= 2)
		nodes[node] = nodes[2 * node + (nodes[2 * node + 1].time < nodes[2 * node].time)];
}

size_t tournament_winner(const struct tournament *tournament)
{
	return tournament->nodes[1].time == TOURNAMENT_OUT ? SIZE_MAX : tournament->nodes[1].index;
}

uint64_t tournament_second_time(const struct tournament *tournament)
{
	uint64_t time = TOURNAMENT_OUT;
	for (size_t node = tournament->first_leaf + tournament->nodes[1].index; node > 1; node /= 2)
		time = MIN(time, tournament->nodes[node ^ 1].time);
	return time;
}

/* Judges which branches of the joint tree are real differences, and which came first. */
#pragma once

#include "view/diff/joint_tree.h"

enum gravity {
	/* Other numbers or input, or known things on a new path. */
	GRAVITY_MINOR,
	/* It holds a function that the other run never called. */
	GRAVITY_NEW_CODE,
	/* It holds a syscall, signal, exit or result that the other run never had. */
	GRAVITY_EFFECT,
};

/* A branch that only one run has, under a node that both have. */
struct difference {
	enum run run;
	uint32_t node;
	/* The first node in it that has GRAVITY_EFFECT, or 0. */
	uint32_t effect;
	/* How many shared nodes the run had reached by then: a clock that both runs have. */
	uint32_t progress;
	enum gravity gravity;
};

enum { MAX_CLUES = 2 };

struct findings {
	const struct joint_tree *tree;
	/* The real differences of each run (struct difference), in order. */
	GArray *real[RUNS];
	uint32_t minor_count;
	/* Some result differs, if only in numbers or binary data. */
	bool has_other_results;
	/* What each run did where they first part, or 0. Both are 0 if they never do. */
	uint32_t parting[RUNS];
	/* Pairs of nodes: the same syscall or call had other data, before that. */
	uint32_t clues[MAX_CLUES][RUNS];
	unsigned clue_count;
};

enum strictness {
	/* For recordings whose frames come from different sources. */
	COUNT_EFFECTS,
	/* For whole runs: paths count too, if anything comes of them. */
	COUNT_CONSEQUENCES,
	/* For parts of runs, whose consequences may lie outside. */
	COUNT_CODE,
	COUNT_ALL,
};

void findings_init(struct findings *ret, const struct joint_tree *tree, enum strictness strictness);
void findings_deinit(struct findings *findings);
typedef struct findings Findings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Findings, findings_deinit)

static inline bool findings_differ(const struct findings *findings)
{
	return findings->parting[RUN_GOOD] || findings->parting[RUN_BAD];
}

/* A flow summed by call path: what folded stacks and flame graphs share. */
#pragma once

#include "view/export/export.h"
#include "view/export/labels.h"

enum weight { WEIGHT_TIME, WEIGHT_SYSCALL_TIME, WEIGHT_INSTRUCTIONS, WEIGHT_CALLS };

struct profile_node {
	const struct label *label; /* NULL at the root, whose children are thread names */
	struct profile_node *parent, *child, *sibling; /* siblings are in order of name */
	uint64_t self, total, calls;
	uint32_t depth;
};

struct profile {
	enum weight weight;
	struct profile_node root;
	GPtrArray *nodes; /* all but the root */
	uint64_t gaps;
	/* There were too many paths, so some calls count towards their callers. */
	bool is_full;
	struct labels *labels;
};

/* Reads the whole flow, and notes what the weight is. */
struct profile *profile_create(const struct export_job *job);
void profile_destroy(struct profile *profile);
typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_destroy)

const char *weight_name(enum weight weight);
/* The node after `node`, parents first; NULL at the end. */
const struct profile_node *profile_next(const struct profile_node *node);

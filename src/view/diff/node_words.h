/* What the printers say of a node. */
#pragma once

#include "view/diff/joint_tree.h"

enum { MOMENTS_BEFORE = 3 };

const char *run_name(enum run run);
/* A function's name; or the syscall, signal, exit or values as the run first had them. */
const char *node_text(const struct joint_tree *tree, uint32_t node, enum run run);
const char *node_thread(const struct joint_tree *tree, uint32_t node, enum run run);
/* The calls (uint32_t) that lead to the node, outermost first. */
GArray *node_callers(const struct joint_tree *tree, uint32_t node);
/* Where a call was first made; NULL if that is not known. */
const struct source_place *node_site(const struct joint_tree *tree, uint32_t node, enum run run);
/* Returns how many of its thread's moments just before it are known. Oldest first. */
unsigned node_moments_before(const struct joint_tree *tree, uint32_t node, enum run run,
			     const char *ret[MOMENTS_BEFORE]);

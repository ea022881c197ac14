/* Adds one run's events to the joint tree, without those that differ from run to run anyway. */
#pragma once

#include "flow/flow.h"
#include "view/diff/joint_tree.h"

/* What both recordings have, and so can be compared. */
struct common_ground {
	/* Without it, a function counts only where it is on a syscall's path. */
	bool has_calls;
	bool has_syscalls;
};

/* `from` is that of the filter. The flow's timeline must outlive the tree. */
void joint_tree_read_run(struct joint_tree *tree, enum run run, struct flow *flow, char **from,
			 struct common_ground common);

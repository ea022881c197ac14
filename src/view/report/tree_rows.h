/* Fills the two tables that come from a call tree. Their rows are in preorder. */
#pragma once

#include "view/call_tree.h"
#include "view/report/table.h"

struct tree_request {
	const struct timeline_facts *facts;
	/* The one that the tree was finished in, or that callers are to have. */
	enum call_order order;
	/* Only this many lines are kept: the heaviest, with those above them. */
	uint64_t top;
};

void report_fill_tree(struct report_table *table, const struct call_tree *tree,
		      const struct tree_request *request);
/* `pattern` names functions, or else a syscall. Returns NULL, or a message that none was seen. */
char *report_fill_callers(struct report *report, const struct call_tree *tree, const char *pattern,
			  const struct tree_request *request);

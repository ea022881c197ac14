/* Notices frames of Java, node and Python that a flag of the runtime would have named. */
#pragma once

#include "flow/event.h"

enum { SEEN_BITS = 8 };

/* What the frames so far have included. Zeroed means none. */
struct runtime_hints {
	bool has_java, has_node, has_node_interpreter, has_python;
	/* Code outside any file. */
	bool has_nameless_code, has_named_code;
	/* Functions that need no second look, by their hash. */
	const struct function *seen[1 << SEEN_BITS];
};

void runtime_hints_add(struct runtime_hints *hints, const struct flow_batch *batch);
/* Appends a line (char *, to be freed) for each runtime whose frames lacked names. */
void runtime_hints_list(const struct runtime_hints *hints, GPtrArray *lines);

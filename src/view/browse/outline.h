/* A whole flow in memory: for each thread, its calls and what happened in them, in preorder. */
#pragma once

#include "flow/flow.h"
#include "view/call_tree.h"

#include <string.h>

#define NO_NODE UINT32_MAX

enum node_type { NODE_CALL, NODE_SYSCALL, NODE_GAP, NODE_REMARK, NODE_RUN };

/* A run's children are the turns of a loop, each of `period` nodes. */
struct run_shape {
	uint32_t turns, period;
};
/* How deep runs lie directly within each other. */
enum { MAX_RUN_NESTING = 3 };

/* Holds 52 days in nanoseconds. */
enum { NODE_TIME_BITS = 52 };

struct node {
	uint64_t time : NODE_TIME_BITS; /* since the first event */
	uint64_t type : 3;
	/* Why a call's frame opened and closed: enum frame_kind. */
	uint64_t kind : 3, end_kind : 3;
	uint64_t is_inferred : 1, is_uncertain : 1, is_new_fiber : 1;
	/* In the unit of its flow event. Unless `is_measured`, the sum of the children's. */
	uint64_t duration : NODE_TIME_BITS;
	uint64_t is_measured : 1, has_failed : 1, holds_gap : 1, is_unfolded : 1, has_function : 1;
	/* If so, its descendants are too. */
	uint64_t is_hidden : 1;
	union {
		const struct function *function;
		uint64_t address; /* of a call without a function, or 0 */
		const char *text; /* of all but calls and runs */
		struct run_shape run;
	};
	uint32_t parent; /* or NO_NODE */
	uint32_t end;	 /* the index after its last descendant */
};

/* A lane is the outline of one thread. It has at least one node. */
struct lane {
	const struct thread_identity *thread; /* as it was last known */
	struct node *nodes;
	/* Beside `nodes`; NULL until a call has a site. */
	const struct source_place **sites;
	/* By index: the text of each call that has values; NULL until one has. */
	GHashTable *valued_calls;
	uint32_t count, capacity;
	/* While loading: the innermost open frame. */
	uint32_t open;
};

struct outline {
	const struct timeline_facts *facts;
	GPtrArray *lanes; /* struct lane, by their first events */
	uint64_t gap_count, hidden_calls;
	GStringChunk *texts;
	/* The same calls, of all threads, summed by path. */
	struct call_tree *merged;
};

/* Reads the flow to its end; it must outlive the result. Fails if the nodes do not fit in memory.
 */
struct outline *outline_load(struct flow *flow, const struct timeline_facts *facts, GError **error);
void outline_destroy(struct outline *outline);
typedef struct outline Outline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_destroy)

/* What the merged tree calls a call, a syscall, or a run of one of them. Otherwise NULL. */
const struct label *outline_label_of(const struct outline *outline, const struct node *node);
/* Whether it is a call or a syscall of that label. */
bool outline_node_has_label(const struct outline *outline, const struct node *node,
			    const struct label *label);

/* False if there is no room for so many nodes. */
bool lane_reserve(struct lane *lane, uint32_t capacity);

static inline uint64_t node_fit_time(uint64_t time)
{
	return MIN(time, (UINT64_C(1) << NODE_TIME_BITS) - 1);
}

/* Of the part of its text before the arguments. */
static inline size_t node_syscall_name_length(const struct node *node)
{
	return strcspn(node->text, "(");
}

/* What a node adds to its frame. A syscall's time cannot be weighed against instructions. */
static inline uint64_t node_cost(const struct node *node, const struct timeline_facts *facts)
{
	return node->type != NODE_SYSCALL || !facts->counts_instructions ? node->duration : 0;
}

/*
 * The basic blocks that have run, linked by their direct branches, for one execution mode.
 *
 * Blocks belong to a section: a stretch of a file, wherever and by whomever it is mapped. Offsets
 * count from the section's start. A block runs on through direct jumps that are not reported.
 */
#pragma once

#include "decoder/branch.h"
#include "decoder/code.h"

#include <glib.h>
#include <intel-pt.h>

/* A link is a block's index, shifted, and how the block ends: enough to dispatch on. */
enum link_kind {
	LINK_CONDITION,
	LINK_CALL,
	LINK_JUMP,
	LINK_RETURN,
	LINK_INDIRECT_CALL,
	LINK_INDIRECT_JUMP,
	/* Not followed yet; see graph_resolve. */
	LINK_UNRESOLVED,
	/* A branch out of the section, or an instruction that the graph does not model. */
	LINK_OTHER,
};

enum { LINK_KIND_BITS = 3, GRAPH_TARGET_BITS = 16 };

/* A block is split by how often its parts are read. This is all that a condition needs. */
struct block_links {
	/* Not taken and taken. A direct call or jump is always taken. */
	uint32_t next[2];
};

/* What to report for the block's last instruction. The target is that of a direct branch. */
struct block_exit {
	const void *from_owner, *to_owner;
	uint32_t from, to;
	uint8_t kind, flags, detail, size; /* as in struct branch */
	bool pushes_return;
};

struct block_origin {
	struct graph_section *section;
	int64_t target; /* may lie outside the section */
	uint32_t start;
	uint8_t last_size;
	/* No instructions: it stands for a condition that was taken and may have to be reported. */
	bool is_edge;
	bool leaves_section;
};

/* Where an address leads. */
struct graph_target {
	uint64_t address;
	const void *space;
	const void *owner;
	uint32_t link;
	uint32_t offset : 31;
	uint32_t is_entry : 1;
};

struct graph {
	/* Indexed alike. They move when blocks are added. */
	struct block_links *links;
	struct block_exit *exits;
	struct block_origin *origins;
	uint32_t count, capacity;
	enum pt_exec_mode mode;
	GHashTable *sections;
	struct graph_target targets[1 << GRAPH_TARGET_BITS];
};

struct graph *graph_create(enum pt_exec_mode mode);
void graph_destroy(struct graph *graph);

/* Builds the block behind a LINK_UNRESOLVED, and returns the link that now takes its place. */
uint32_t graph_resolve(struct graph *graph, uint32_t link);

/* Fills in graph_target_slot(address). False if there is no code. */
bool graph_add_target(struct graph *graph, const struct code_source *code, const void *space,
		      uint64_t address);

/* The cache entry for an address. It may hold another address or another space. */
static inline struct graph_target *graph_target_slot(struct graph *graph, uint64_t address)
{
	return &graph->targets[(uint32_t)address * 0x9e3779b1U >> (32 - GRAPH_TARGET_BITS)];
}

static inline enum link_kind link_kind(uint32_t link)
{
	return link & ((1U << LINK_KIND_BITS) - 1);
}

static inline uint32_t link_index(uint32_t link)
{
	return link >> LINK_KIND_BITS;
}

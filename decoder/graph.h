/*
 * The basic blocks that have run, linked by their direct branches, for one execution mode.
 *
 * Blocks belong to a section: a stretch of a file, wherever and by whomever it is mapped. Offsets
 * count from the section's start. A block runs on through direct jumps that are not reported.
 * Where code has parts, a block lies in one, and each crossing that the code alone decides is a
 * LINK_JUMP.
 *
 * Any number of threads may walk and extend one graph.
 */
#pragma once

#include "decoder/branch.h"
#include "decoder/code.h"
#include "decoder/instruction.h"

#include <glib.h>
#include <intel-pt.h>

/* A link is a block's byte offset in the graph, and how the block ends: enough to dispatch on. */
enum link_kind {
	LINK_CONDITION,
	LINK_CALL,
	LINK_JUMP,
	LINK_RETURN,
	LINK_INDIRECT_CALL,
	LINK_INDIRECT_JUMP,
	/* Not followed yet; see graph_resolve. */
	LINK_UNRESOLVED,
	/* A way out of the section, or an instruction that the graph does not model. */
	LINK_OTHER,
};

enum { LINK_KIND_BITS = 3 };

/* What to report for the block's last instruction. The target is that of a direct branch. */
struct block_exit {
	const void *from_owner;
	union {
		const void *to_owner;
		/* Where the target is not known, or not in the section. */
		const void *from_part;
	};
	uint32_t from, to;
	uint8_t kind, flags, detail, size; /* as in struct branch */
	bool pushes_return;
	/* A call whose next instruction has the same owner and no part, and is at next[0]. */
	bool returns_to_owner;
};

/* Blocks lie packed in the order of their first runs. That of a condition ends before `exit`. */
struct block {
	/* Not taken and taken. A direct call or jump is always taken. */
	_Atomic uint32_t next[2];
	struct block_exit exit;
};

/* The part of a block that is seldom read. */
struct block_origin {
	struct graph_section *section;
	int64_t target; /* may lie outside the section */
	uint32_t start;
	uint32_t earlier; /* the link of the next block in its bucket, or 0 */
	uint32_t last;	  /* the offset of the last instruction */
	struct instruction last_instruction;
	/* No instructions: it stands for the step from `last` to `target`, to be reported. */
	bool is_edge;
	bool is_crossing;
	bool leaves_section;
	/* It has no branch: the section lacks all or part of the instruction at `target`. */
	bool runs_off;
};

/* Where an address leads. */
struct graph_target {
	uint64_t address;
	const void *space;
	const void *owner, *part;
	uint32_t link;
	uint32_t offset : 31;
	uint32_t is_entry : 1;
};

enum { GRAPH_MAX_BLOCKS = 1 << 20 };

/* Stands for every block that a full graph has no room for. */
enum { LINK_NO_ROOM = LINK_OTHER };

struct graph;

struct graph *graph_create(enum pt_exec_mode mode);
void graph_destroy(struct graph *graph);

bool graph_is_full(const struct graph *graph);
/* For link_block. Blocks never move. */
const uint8_t *graph_blocks(const struct graph *graph);
const struct block_origin *graph_origin(const struct graph *graph, uint32_t link);

/* Builds the block behind a LINK_UNRESOLVED, and returns the link that now takes its place. */
uint32_t graph_resolve(struct graph *graph, uint32_t link);

/* False if there is no code. */
bool graph_find_target(struct graph *graph, const struct code_source *code, const void *space,
		       uint64_t address, struct graph_target *ret);

static inline enum link_kind link_kind(uint32_t link)
{
	return link & ((1U << LINK_KIND_BITS) - 1);
}

static inline uint32_t link_index(uint32_t link)
{
	return link >> LINK_KIND_BITS;
}

static inline const struct block *link_block(const uint8_t *blocks, uint32_t link)
{
	return (const struct block *)(blocks + (link - link_kind(link)));
}

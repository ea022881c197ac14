/* The fast path's inner loop: follows the graph while the packets are TNT, TIP, MTC, CYC or PAD. */
#pragma once

#include "decoder/graph.h"
#include "decoder/packet.h"
#include "decoder/report.h"
#include "decoder/return_stack.h"

enum {
	/* The packets must be followed by this many bytes of WALK_PADDING, which stop the loop. */
	WALK_PADDING_SIZE = 16,
	WALK_PADDING = 0x02,
	WALK_TARGET_BITS = 14,
};

/* Where an entry of the return stack leads, which saves looking its address up. */
struct return_link {
	const void *owner;
	uint64_t base;
	uint32_t link;
	bool is_known;
};

struct walk {
	struct report *report;
	struct packet_reader reader;
	struct graph *graph;
	/* A cache of 1 << WALK_TARGET_BITS places in `graph`, by address. */
	struct graph_target *targets;
	/* The block that is next to run, and the address of its section. */
	uint32_t link;
	uint64_t base;
	/* Steps outside the graph that are left before the code is taken to be looping without
	 * trace. */
	int64_t budget;
	struct return_stack returns;
	/* Indexed like `returns`. They hold only until tracing next stops. */
	struct return_link return_links[RETURN_STACK_DEPTH];
};

/* Makes `address` the next to run. False if it is not known user code. */
bool walk_enter(struct walk *walk, uint64_t address);

/*
 * Uses up TNT, TIP, MTC, CYC and PAD packets, and leaves the reader at the first other one. No
 * instruction after the last traced branch has been reported then. False if libipt must decide.
 */
bool walk_packets(struct walk *walk);

/* The same for the bits of a long TNT packet. */
bool walk_long_tnt(struct walk *walk, const struct pt_packet_tnt *tnt);

/*
 * A period, rewritten so that libipt's block decoder reads it as we need:
 * - it stops exactly at the next PSB's address, where an interrupt is made up;
 * - each kernel stretch has become TIP.PGD ... TIP.PGE;
 * - packets that concern neither flow nor time are gone, and addresses are written in full;
 * - maintenance packets, which libipt hands back as events, serve as marks;
 * - it can be entered again at many points after a fault, and has slack at both ends.
 */
#pragma once

#include "decoder/period.h"
#include "decoder/return_stack.h"

#include <glib.h>

/* The target of the made-up interrupt. No code can have this address. */
#define REWRITE_END_IP UINT64_C(0x7e57000000000000)

enum { REWRITE_CALL_SIZE = 2 };

/* The low byte of a mark. The rest counts the entries before it. */
enum rewrite_mark {
	REWRITE_MARK_ENABLE,
	REWRITE_MARK_KERNEL_EXIT,
	REWRITE_MARK_OVERFLOW,
	/* These end the rewrite. */
	REWRITE_MARK_END,
	REWRITE_MARK_MISMATCH,
	REWRITE_MARK_BAD_PACKET,
};

/* A point from which decoding can go on: the start, a mark, or the end of a TIP or TIP.PGE. */
struct rewrite_entry {
	size_t offset;
	/* The TNT bits before it. */
	size_t bits;
	/* Tracing is on there, and the next instruction is at state.last_ip. */
	bool is_running;
	/* Decoding can resume here: a mark, or a TIP that no earlier TNT bit can belong after. */
	bool ends_gap;
	struct packet_state state;
};

struct rewrite {
	uint8_t *bytes;
	size_t size, capacity;
	GArray *entries; /* of struct rewrite_entry, by offset; the first is the start */
};

static inline const struct rewrite_entry *rewrite_entry_at(const struct rewrite *rewrite,
							   size_t index)
{
	return &g_array_index(rewrite->entries, struct rewrite_entry, index);
}

void rewrite_init(struct rewrite *rewrite);
void rewrite_deinit(struct rewrite *rewrite);

/* Replaces the rewrite. The period's header must be valid. */
void rewrite_period(struct rewrite *rewrite, const struct period *period,
		    const struct pt_errata *errata);

/*
 * Writes a PSB+ for the entry over the bytes before it, and returns the PSB's offset. Before a
 * running entry it makes up an indirect call of REWRITE_CALL_SIZE bytes for each of `returns`.
 */
size_t rewrite_enter(struct rewrite *rewrite, const struct rewrite_entry *entry,
		     const struct return_stack *returns);

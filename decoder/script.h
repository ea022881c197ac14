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
#define SCRIPT_END_IP UINT64_C(0x7e57000000000000)

enum { SCRIPT_CALL_SIZE = 2 };

/* The low byte of a mark. The rest counts the entries before it. */
enum script_mark {
	SCRIPT_MARK_ENABLE,
	SCRIPT_MARK_KERNEL_EXIT,
	SCRIPT_MARK_OVERFLOW,
	/* These end the script. */
	SCRIPT_MARK_END,
	SCRIPT_MARK_MISMATCH,
	SCRIPT_MARK_BAD_PACKET,
};

/* A point from which decoding can go on: the start, a mark, or the end of a TIP or TIP.PGE. */
struct script_entry {
	size_t offset;
	/* The TNT bits before it. */
	size_t bits;
	/* Tracing is on there, and the next instruction is at state.last_ip. */
	bool is_running;
	/* It will do after a gap: it is a mark, or a TIP that no earlier bit can belong after. */
	bool ends_gap;
	struct packet_state state;
};

struct script {
	uint8_t *bytes;
	size_t size, capacity;
	GArray *entries; /* of struct script_entry, by offset; the first is the start */
};

static inline const struct script_entry *script_entry_at(const struct script *script, size_t index)
{
	return &g_array_index(script->entries, struct script_entry, index);
}

void script_init(struct script *script);
void script_deinit(struct script *script);

/* Replaces the script. The period's header must be valid. */
void script_write(struct script *script, const struct period *period,
		  const struct pt_errata *errata);

/*
 * Writes a PSB+ for the entry over the bytes before it, and returns the PSB's offset. Before a
 * running entry it makes up an indirect call of SCRIPT_CALL_SIZE bytes for each of `returns`.
 */
size_t script_enter(struct script *script, const struct script_entry *entry,
		    const struct return_stack *returns);

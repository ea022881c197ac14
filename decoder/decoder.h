/*
 * Intel PT bytes and code bytes in, batches of branches out.
 *
 * libipt defines the right answer. The fast path walks a cached graph of basic blocks and hands
 * whatever is unusual to libipt; both give the same branches. A decoder belongs to one thread,
 * and what it yields for a segment does not depend on what it decoded before.
 *
 * After a gap the return stack is empty, and decoding goes on at: the address that follows an
 * overflow; the next TIP into known code, enable or PSB, for missing code; the next enable,
 * overflow or PSB, for a mismatch; the next PSB, for a bad packet. A TIP that follows a full TNT
 * is not used for that, since some processors hold TIPs back until a TNT is full.
 */
#pragma once

#include "decoder/branch.h"
#include "decoder/code.h"
#include "decoder/config.h"
#include "decoder/segment.h"

enum decoder_method { DECODER_FAST, DECODER_LIBIPT };

struct decoder;

/* What decoders learn about code. Those of different threads may share it. */
struct decoder_cache;

struct decoder_cache *decoder_cache_create(void);
void decoder_cache_destroy(struct decoder_cache *cache);

/* `cache` must outlive the decoder. */
struct decoder *decoder_create(const struct trace_config *config, enum decoder_method method,
			       struct decoder_cache *cache);
void decoder_destroy(struct decoder *decoder);

/*
 * Replaces the contents of `batch` with the segment's branches, whose times never decrease.
 * Each PSB in running code gives a BRANCH_SYNC. Faults in the trace are BRANCH_GAP events, after
 * which decoding goes on with BRANCH_SYNC or BRANCH_ENABLE.
 */
void decoder_decode(struct decoder *decoder, const struct segment *segment,
		    const struct code_source *code, struct branch_batch *batch);

/* How much trace each method has decoded so far. */
struct decoder_counts {
	uint64_t fast_bytes, libipt_bytes;
};

struct decoder_counts decoder_get_counts(const struct decoder *decoder);

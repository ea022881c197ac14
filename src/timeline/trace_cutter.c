#include "timeline/trace_cutter.h"

#include "timeline/snapshot_overlap.h"

enum {
	/* Large enough to outweigh handing it to a worker, small enough to decode in the cache. */
	MIN_SEGMENT = 8 << 10,
	/* Processors send a PSB far more often; beyond this the stream is skipped to the next. */
	MAX_SEGMENT = 8 << 20,
	READ_STEP = 4 << 10,
	PSB_SIZE = 16,
	MAX_PADDING = 7,
};

struct span {
	struct perfdata_chunk chunk;
	/* The part of the chunk that counts, and its place in the stream. */
	uint64_t start, size, offset;
	enum trace_hole hole; /* after it */
};

struct loss {
	uint64_t offset;
	enum trace_hole hole;
};

struct trace_cutter {
	GArray *spans;
	GArray *losses;	  /* at rising offsets */
	GByteArray *tail; /* of the snapshots so far */
	GArray *restarts;
	guint span, loss;
	uint64_t used;	      /* of the current span */
	const uint8_t *trace; /* of its chunk, or NULL before that is reached */
	GByteArray *unpacked;

	GByteArray *pending;
	/* `pending` runs up to a loss or to the end of the stream. */
	bool is_at_break;
	enum trace_hole hole;
	uint64_t reference;
};

struct trace_cutter *trace_cutter_create(GArray *restarts)
{
	struct trace_cutter *cutter = g_new0(struct trace_cutter, 1);
	cutter->spans = g_array_new(false, false, sizeof(struct span));
	cutter->losses = g_array_new(false, false, sizeof(struct loss));
	cutter->restarts = restarts;
	cutter->tail = g_byte_array_new();
	cutter->unpacked = g_byte_array_new();
	cutter->pending = g_byte_array_sized_new(READ_STEP);
	return cutter;
}

void trace_cutter_destroy(struct trace_cutter *cutter)
{
	if (!cutter)
		return;
	g_array_unref(cutter->spans);
	g_array_unref(cutter->losses);
	g_byte_array_unref(cutter->tail);
	g_byte_array_unref(cutter->unpacked);
	g_byte_array_unref(cutter->pending);
	g_free(cutter);
}

static struct span *last_span(const struct trace_cutter *cutter)
{
	return &g_array_index(cutter->spans, struct span, cutter->spans->len - 1);
}

/* Only the next offset tells a chunk's padding from its trace. */
static bool is_adjacent(const struct span *last, const struct span *next)
{
	uint64_t distance = next->offset - last->offset;
	return distance && distance <= last->size && last->size - distance <= MAX_PADDING;
}

static void join_streamed(struct span *last, const struct span *next)
{
	if (is_adjacent(last, next))
		last->size = next->offset - last->offset;
	else if (next->offset > last->offset && next->offset - last->offset > last->size)
		last->hole = HOLE_LOST;
}

/* Offsets show the overlap only until a ring wraps: till then perf saves only what is new. */
static void join_snapshot(struct span *last, struct span *next, const uint8_t *bytes,
			  GByteArray *tail, GArray *restarts)
{
	struct snapshot_overlap overlap = { 0 };
	if (!snapshot_overlap_find(tail, bytes, next->size, &overlap)) {
		if (!is_adjacent(last, next)) {
			last->hole = HOLE_OVERWRITTEN;
			g_byte_array_set_size(tail, 0);
			return;
		}
		overlap.padding = last->offset + last->size - next->offset;
	}
	/*
	 * Zeros in the overlap stay with the earlier snapshot, whose last packet may end in them.
	 */
	overlap.padding = MIN(overlap.padding, last->size);
	while (overlap.repeated && overlap.padding && overlap.repeated < next->size &&
	       !bytes[overlap.repeated]) {
		overlap.padding--;
		overlap.repeated++;
	}
	last->size -= overlap.padding;
	g_byte_array_set_size(tail, tail->len - (guint)MIN(overlap.padding, tail->len));
	next->start = overlap.repeated;
	next->offset += overlap.repeated;
	next->size -= overlap.repeated;
	uint64_t tsc = next->chunk.reference;
	enum snapshot_restart restart =
		snapshot_overlap_restart(bytes + next->start, next->size, &tsc);
	if (restart == RESTART_TIMED && restarts)
		g_array_append_val(restarts, tsc);
	else if (restart != RESTART_NONE)
		last->hole = HOLE_PAUSE;
}

static void add_snapshot(struct trace_cutter *cutter, struct span span)
{
	const uint8_t *bytes = perfdata_chunk_trace(&span.chunk, cutter->unpacked);
	cutter->trace = NULL;
	if (!bytes) { /* Reading it makes the hole. */
		g_byte_array_set_size(cutter->tail, 0);
		g_array_append_val(cutter->spans, span);
		return;
	}
	if (cutter->spans->len) {
		join_snapshot(last_span(cutter), &span, bytes, cutter->tail, cutter->restarts);
	} else if (span.offset) {
		struct span overwritten = { .hole = HOLE_OVERWRITTEN };
		g_array_append_val(cutter->spans, overwritten);
	}
	snapshot_overlap_extend(cutter->tail, bytes + span.start, span.size);
	if (span.size)
		g_array_append_val(cutter->spans, span);
}

void trace_cutter_add_chunk(struct trace_cutter *cutter, const struct perfdata_chunk *chunk,
			    bool is_snapshot)
{
	struct span span = { *chunk, .size = chunk->size, .offset = chunk->offset };
	if (is_snapshot) {
		add_snapshot(cutter, span);
		return;
	}
	if (cutter->spans->len)
		join_streamed(last_span(cutter), &span);
	g_array_append_val(cutter->spans, span);
}

void trace_cutter_add_loss(struct trace_cutter *cutter, uint64_t offset, enum trace_hole hole)
{
	GArray *losses = cutter->losses;
	struct loss loss = { offset, hole };
	if (!losses->len || g_array_index(losses, struct loss, losses->len - 1).offset < offset)
		g_array_append_val(losses, loss);
}

void trace_cutter_add_end(struct trace_cutter *cutter, enum trace_hole hole)
{
	if (cutter->spans->len)
		last_span(cutter)->hole = hole;
}

static void end_span(struct trace_cutter *cutter, enum trace_hole hole)
{
	if (!cutter->hole)
		cutter->hole = hole;
	cutter->used = 0;
	cutter->trace = NULL;
	cutter->span++;
}

static void read_span(struct trace_cutter *cutter, const struct span *span)
{
	uint64_t size = MIN(READ_STEP, span->size - cutter->used);
	if (cutter->loss < cutter->losses->len) {
		uint64_t here = span->offset + cutter->used;
		const struct loss *loss = &g_array_index(cutter->losses, struct loss, cutter->loss);
		if (loss->offset <= here + size) {
			size = loss->offset > here ? loss->offset - here : 0;
			cutter->loss++;
			cutter->hole = loss->hole;
		}
	}
	if (size)
		g_byte_array_append(cutter->pending, cutter->trace + span->start + cutter->used,
				    (guint)size);
	cutter->reference = span->chunk.reference;
	cutter->used += size;
	if (cutter->used == span->size)
		end_span(cutter, span->hole);
}

static void read_more(struct trace_cutter *cutter)
{
	const struct span *span = &g_array_index(cutter->spans, struct span, cutter->span);
	if (!cutter->trace)
		cutter->trace = perfdata_chunk_trace(&span->chunk, cutter->unpacked);
	if (cutter->trace || !span->size)
		read_span(cutter, span);
	else
		end_span(cutter, HOLE_DAMAGED);
	cutter->is_at_break = cutter->hole || cutter->span == cutter->spans->len;
}

/* The first PSB in `pending` at or after `from`, or the length of `pending` if none comes. */
static size_t find_psb(struct trace_cutter *cutter, size_t from)
{
	const GByteArray *pending = cutter->pending;
	for (;;) {
		if (from < pending->len) {
			size_t psb = from +
				     segment_find_start(pending->data + from, pending->len - from);
			if (psb < pending->len &&
			    (cutter->is_at_break || pending->len - psb >= SEGMENT_LOOKAHEAD))
				return psb;
			/* Look again with more in view: a PSB may straddle the end. */
			from = MAX(from, psb - MIN(psb, 2 * (size_t)PSB_SIZE));
		}
		if (cutter->is_at_break || pending->len >= MAX_SEGMENT)
			return pending->len;
		read_more(cutter);
	}
}

bool trace_cutter_next(struct trace_cutter *cutter, GByteArray *buffer, struct trace_cut *ret)
{
	GByteArray *pending = cutter->pending;
	if (cutter->span == cutter->spans->len && !pending->len)
		return false;

	g_byte_array_remove_range(pending, 0, (guint)find_psb(cutter, 0));
	size_t size = pending->len ? find_psb(cutter, MIN_SEGMENT) : 0;
	size_t lookahead = MIN(pending->len - size, SEGMENT_LOOKAHEAD);
	g_byte_array_set_size(buffer, 0);
	g_byte_array_append(buffer, pending->data, (guint)(size + lookahead));
	g_byte_array_remove_range(pending, 0, (guint)size);

	*ret = (struct trace_cut){ .segment = { buffer->data, size, lookahead,
						cutter->reference } };
	if (!lookahead) {
		ret->hole = cutter->is_at_break ? cutter->hole : HOLE_LOST;
		cutter->is_at_break = false;
		cutter->hole = HOLE_NONE;
	}
	return true;
}

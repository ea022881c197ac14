#include "symbols/partition.h"

enum { MIN_BUCKET_BITS = 6 };

struct partition {
	GArray *extents;
	/* Piece i runs from starts[i] to the next start. The first starts at 0. */
	uint64_t *starts;
	unsigned *owners;
	unsigned piece_count;
	/* The piece at the start of each stretch of 1 << bucket_bits bytes, and one past them. */
	unsigned *buckets;
	unsigned bucket_count, bucket_bits;
};

struct sweep {
	struct partition *partition;
	uint64_t position; /* everything before it has an owner */
	unsigned *open;	   /* a stack of the extents that start at or before `position` */
	unsigned open_count;
};

static void add_piece(struct sweep *sweep, unsigned owner, uint64_t end)
{
	struct partition *partition = sweep->partition;
	partition->starts[partition->piece_count] = sweep->position;
	partition->owners[partition->piece_count++] = owner;
	sweep->position = end;
}

static void sweep_to(struct sweep *sweep, uint64_t limit)
{
	GArray *extents = sweep->partition->extents;
	while (sweep->position < limit && sweep->open_count) {
		unsigned innermost = sweep->open[sweep->open_count - 1];
		uint64_t end = extents_at(extents, innermost)->end;
		if (end > sweep->position)
			add_piece(sweep, innermost, MIN(end, limit));
		else
			sweep->open_count--;
	}
	if (sweep->position < limit) {
		struct extent hole = { .start = sweep->position, .end = limit };
		g_array_append_val(extents, hole);
		add_piece(sweep, extents->len - 1, limit);
	}
}

/* There are no more buckets than pieces, so that a search has few left to choose from. */
static void fill_buckets(struct partition *partition)
{
	uint64_t last_start = partition->starts[partition->piece_count - 1];
	unsigned bits = MIN_BUCKET_BITS;
	while (last_start >> bits >= partition->piece_count && bits < 63)
		bits++;
	partition->bucket_bits = bits;
	partition->bucket_count = (unsigned)(last_start >> bits) + 1;
	partition->buckets = g_new(unsigned, partition->bucket_count + 1);
	unsigned piece = 0;
	for (uint64_t bucket = 0; bucket < partition->bucket_count; bucket++) {
		while (piece + 1 < partition->piece_count &&
		       partition->starts[piece + 1] <= bucket << bits)
			piece++;
		partition->buckets[bucket] = piece;
	}
	partition->buckets[partition->bucket_count] = partition->piece_count - 1;
}

struct partition *partition_create(GArray *extents)
{
	unsigned count = extents->len;
	size_t most_pieces = 2 * (size_t)count + 1;
	struct partition *partition = g_new0(struct partition, 1);
	partition->extents = extents;
	partition->starts = g_new(uint64_t, most_pieces);
	partition->owners = g_new(unsigned, most_pieces);

	g_autofree unsigned *open = g_new(unsigned, count);
	struct sweep sweep = { .partition = partition, .open = open };
	for (unsigned i = 0; i < count; i++) {
		sweep_to(&sweep, extents_at(extents, i)->start);
		open[sweep.open_count++] = i;
	}
	sweep_to(&sweep, UINT64_MAX);
	fill_buckets(partition);
	return partition;
}

void partition_destroy(struct partition *partition)
{
	if (!partition)
		return;
	g_array_unref(partition->extents);
	g_free(partition->starts);
	g_free(partition->owners);
	g_free(partition->buckets);
	g_free(partition);
}

unsigned partition_count(const struct partition *partition)
{
	return partition->extents->len;
}

const struct extent *partition_extent(const struct partition *partition, unsigned number)
{
	return extents_at(partition->extents, number);
}

unsigned partition_find(const struct partition *partition, uint64_t offset)
{
	uint64_t bucket = MIN(offset >> partition->bucket_bits, partition->bucket_count - 1);
	unsigned first = partition->buckets[bucket];
	/* Written so that it compiles to conditional moves: these branches cannot be predicted. */
	for (unsigned count = partition->buckets[bucket + 1] - first + 1; count > 1;
	     count -= count / 2) {
		unsigned middle = first + count / 2;
		first = partition->starts[middle] <= offset ? middle : first;
	}
	return partition->owners[first];
}

#include "symbols/partition.h"

struct partition {
	GArray *extents;
	/* Piece i runs from starts[i] to the next start. The first starts at 0. */
	uint64_t *starts;
	unsigned *owners;
	unsigned piece_count;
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
	return partition;
}

void partition_destroy(struct partition *partition)
{
	if (!partition)
		return;
	g_array_unref(partition->extents);
	g_free(partition->starts);
	g_free(partition->owners);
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
	/* Written so that it compiles to conditional moves: these branches cannot be predicted. */
	unsigned first = 0;
	for (unsigned count = partition->piece_count; count > 1; count -= count / 2) {
		unsigned middle = first + count / 2;
		first = partition->starts[middle] <= offset ? middle : first;
	}
	return partition->owners[first];
}

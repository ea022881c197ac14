#include "symbols/die_ranges.h"

#include "base/compare.h"

/* Any number of entries may share one long list. */
enum { RANGES_MAX = 1 << 22 };

struct range {
	uint64_t start, end; /* first, for compare_u64() */
	void *value;
	/* The latest range before this one that was still open at its start, or NULL. */
	const struct range *outer;
};

GArray *die_ranges_create(void)
{
	return g_array_new(false, false, sizeof(struct range));
}

bool die_ranges_add(GArray *ranges, Dwarf_Die *die, void *value)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (ranges->len == RANGES_MAX)
			return false;
		const struct range range = { start, end, value };
		/* Linkers move the ranges of discarded code to 0 or 1. */
		if (start > 1 && start < end)
			g_array_append_val(ranges, range);
	}
	return !next;
}

static const struct range *covering(const struct range *range, uint64_t address)
{
	while (range && range->end <= address)
		range = range->outer;
	return range;
}

void die_ranges_seal(GArray *ranges)
{
	/* The sort is stable, so inner entries stay behind outer ones. */
	g_array_sort(ranges, compare_u64);
	for (guint i = 1; i < ranges->len; i++) {
		struct range *range = &g_array_index(ranges, struct range, i);
		range->outer = covering(range - 1, range->start);
	}
}

void *die_ranges_find(const GArray *ranges, uint64_t address)
{
	guint low = 0, high = ranges->len;
	while (low < high) {
		guint middle = low + (high - low) / 2;
		if (g_array_index(ranges, struct range, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct range *range =
		low ? covering(&g_array_index(ranges, struct range, low - 1), address) : NULL;
	return range ? range->value : NULL;
}

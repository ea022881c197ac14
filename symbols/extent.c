#include "symbols/extent.h"

#include <string.h>

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };

GArray *extents_create(void)
{
	return g_array_new(false, false, sizeof(struct extent));
}

static void sort_by_digit(const struct extent *from, struct extent *to, unsigned count,
			  unsigned shift)
{
	unsigned places[DIGIT_VALUES + 1] = { 0 };
	for (unsigned i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
	for (unsigned digit = 1; digit < DIGIT_VALUES; digit++)
		places[digit] += places[digit - 1];
	for (unsigned i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

void extents_sort(GArray *extents)
{
	struct extent *items = (struct extent *)extents->data;
	uint64_t used_bits = 0;
	bool sorted = true;
	for (unsigned i = 0; i < extents->len; i++) {
		used_bits |= items[i].start;
		sorted &= !i || items[i - 1].start <= items[i].start;
	}
	if (sorted)
		return;

	g_autofree struct extent *spare = g_new(struct extent, extents->len);
	struct extent *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64 && used_bits >> shift; shift += DIGIT_BITS) {
		sort_by_digit(from, to, extents->len, shift);
		from = to;
		to = from == items ? spare : items;
	}
	if (from != items)
		memcpy(items, from, extents->len * sizeof(*items));
}

unsigned extents_after(const GArray *extents, uint64_t offset)
{
	unsigned low = 0, high = extents->len;
	while (low < high) {
		unsigned middle = low + (high - low) / 2;
		if (extents_at(extents, middle)->start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

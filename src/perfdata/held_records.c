#include "perfdata/held_records.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void held_records_deinit(struct held_records *held)
{
	g_aligned_free(held->at);
}

/* A large round would otherwise spend longer on page faults than on its records. */
static struct timed_record *allocate(size_t count)
{
	size_t size = count * sizeof(struct timed_record);
	bool is_large = size >= HUGE_PAGE;
	void *records = g_aligned_alloc(1, size, is_large ? HUGE_PAGE : sizeof(void *));
	if (is_large)
		madvise(records, size, MADV_HUGEPAGE);
	return records;
}

struct timed_record *held_records_reserve(struct held_records *held, size_t count)
{
	if (held->count + count >= held->capacity) {
		held->capacity = 4 * (held->count + count + 1);
		struct timed_record *larger = allocate(held->capacity);
		if (held->count)
			memcpy(larger, held->at, held->count * sizeof(*larger));
		g_aligned_free(held->at);
		held->at = larger;
	}
	return held->at + held->count;
}

static size_t count_until(const struct timed_record *records, size_t count, uint64_t time)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (records[middle].time <= time)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

size_t held_records_count_until(const struct held_records *held, uint64_t time)
{
	return count_until(held->at, held->count, time);
}

/* Merges two neighbouring runs, and moves only what overlaps. */
static void merge(struct timed_record *to, const struct timed_record *right,
		  const struct timed_record *end, struct held_records *spare)
{
	to += count_until(to, (size_t)(right - to), right->time);
	size_t count = (size_t)(right - to);
	const struct timed_record *left =
		memcpy(held_records_reserve(spare, count), to, count * sizeof(*to));
	const struct timed_record *left_end = left + count;
	while (left < left_end && right < end)
		*to++ = right->time < left->time ? *right++ : *left++;
	memcpy(to, left, (size_t)(left_end - left) * sizeof(*to));
}

void held_records_sort(struct held_records *held)
{
	/* The starts of runs that are yet to be merged. Each is over twice as long as the next. */
	size_t starts[sizeof(size_t) * CHAR_BIT];
	size_t runs = 0;
	struct held_records spare = { 0 };
	struct timed_record *at = held->at;
	for (size_t end = 0; end < held->count;) {
		starts[runs++] = end;
		end = MAX(end + 1, held->sorted);
		while (end < held->count && at[end - 1].time <= at[end].time)
			end++;
		for (; runs > 1; runs--) {
			size_t left = starts[runs - 2];
			size_t right = starts[runs - 1];
			if (end < held->count && right - left > 2 * (end - right))
				break;
			merge(at + left, at + right, at + end, &spare);
		}
	}
	held->sorted = held->count;
	held_records_deinit(&spare);
}

#include "view/report/spread.h"

#include <glib.h>
#include <string.h>

/* Each power of two is split into 16 buckets, so values below 32 are exact. */
enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS };

static uint32_t bucket_of(uint64_t value)
{
	unsigned shift = (unsigned)(63 - STEP_BITS - __builtin_clzll(value | STEPS));
	return shift * STEPS + (uint32_t)(value >> shift);
}

static uint64_t middle_of(uint32_t bucket)
{
	unsigned shift = MAX(bucket / STEPS, 1) - 1;
	return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void widen(struct spread *spread, uint32_t bucket)
{
	uint32_t first = bucket / STEPS * STEPS, end = first + STEPS;
	if (spread->length) {
		first = MIN(first, spread->first);
		end = MAX(end, spread->first + spread->length);
	}
	uint64_t *buckets = g_new0(uint64_t, end - first);
	if (spread->length)
		memcpy(buckets + (spread->first - first), spread->buckets,
		       spread->length * sizeof(*buckets));
	g_free(spread->buckets);
	spread->buckets = buckets;
	spread->first = first;
	spread->length = end - first;
}

void spread_add(struct spread *spread, const struct slowest_call *call)
{
	if (call->duration > spread->slowest.duration)
		spread->slowest = *call;
	spread->unmeasured += call->is_partial;
	if (call->is_partial || !call->duration)
		return;
	spread->least = spread->length ? MIN(spread->least, call->duration) : call->duration;
	spread->most = MAX(spread->most, call->duration);
	uint32_t bucket = bucket_of(call->duration);
	if (G_UNLIKELY(bucket - spread->first >= spread->length))
		widen(spread, bucket);
	spread->buckets[bucket - spread->first]++;
}

uint64_t spread_percentile(const struct spread *spread, uint64_t measured, unsigned percent)
{
	/* Counted from the top, which is where the calls that were added are. */
	uint64_t above = measured - (measured * percent + 99) / 100;
	if (!above)
		return spread->most;
	for (uint32_t i = spread->length; i--; above -= spread->buckets[i]) {
		if (spread->buckets[i] > above)
			return CLAMP(middle_of(spread->first + i), spread->least, spread->most);
	}
	return 0;
}

void spread_deinit(struct spread *spread)
{
	g_free(spread->buckets);
}

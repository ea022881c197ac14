#include "decoder/decoder.h"

#include "decoder/fast.h"
#include "decoder/graph.h"
#include "decoder/reference.h"

#include <glib.h>

/* What one period may yield. Real code gives one or two branches for a byte of trace. */
enum {
	BRANCHES_PER_BYTE = 64,
	BRANCHES_MINIMUM = 4096,
	BRANCHES_MAXIMUM = 1 << 23,
	CROSSINGS_PER_BRANCH = 16,
};

struct decoder {
	struct trace_config config;
	struct site_cache *sites;
	struct reference *reference;
	struct fast *fast; /* NULL for DECODER_LIBIPT */
	struct decoder_counts counts;
};

struct decoder_cache {
	struct graph *graph;
};

struct decoder_cache *decoder_cache_create(void)
{
	struct decoder_cache *cache = g_new(struct decoder_cache, 1);

	cache->graph = graph_create(ptem_64bit);
	return cache;
}

void decoder_cache_destroy(struct decoder_cache *cache)
{
	if (cache)
		graph_destroy(cache->graph);
	g_free(cache);
}

struct decoder *decoder_create(const struct trace_config *config, enum decoder_method method,
			       struct decoder_cache *cache)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->config = *config;
	decoder->sites = site_cache_create();
	decoder->reference = reference_create(config);
	if (method == DECODER_FAST && !config->counts_instructions)
		decoder->fast = fast_create(cache->graph);
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	fast_destroy(decoder->fast);
	reference_destroy(decoder->reference);
	site_cache_destroy(decoder->sites);
	g_free(decoder);
}

static bool try_fast(struct decoder *decoder, const struct period *period, struct report *report)
{
	struct report before = *report;
	size_t count = report->batch->count;

	if (fast_decode(decoder->fast, period, report))
		return true;
	*report = before;
	report->batch->count = count;
	return false;
}

static size_t allowance(const struct decoder *decoder, const struct period *period)
{
	size_t count = BRANCHES_MINIMUM + BRANCHES_PER_BYTE * period->size;

	if (decoder->config.reports_crossings)
		count *= CROSSINGS_PER_BRANCH;
	return MIN(count, BRANCHES_MAXIMUM);
}

static void decode_period(struct decoder *decoder, const struct period *period,
			  struct report *report)
{
	if (!period->header.is_valid) {
		if (!period->is_last || !period->header.is_cut_short)
			report_gap(report, BRANCH_GAP_BAD_PACKET, 0, 0);
		return;
	}
	report->limit = report->batch->count + allowance(decoder, period);
	if (decoder->fast && try_fast(decoder, period, report)) {
		decoder->counts.fast_bytes += period->size;
	} else {
		reference_decode(decoder->reference, period, report);
		decoder->counts.libipt_bytes += period->size;
	}
}

void decoder_decode(struct decoder *decoder, const struct segment *segment,
		    const struct code_source *code, struct branch_batch *batch)
{
	struct report report = {
		.batch = batch,
		.code = code,
		.sites = decoder->sites,
		.mode = ptem_64bit,
		.reports_crossings = decoder->config.reports_crossings,
	};
	struct period period;

	batch->count = 0;
	for (size_t offset = 0; offset < segment->size; offset += period.size) {
		period_open(segment, offset, &decoder->config, &period);
		decode_period(decoder, &period, &report);
	}
}

struct decoder_counts decoder_get_counts(const struct decoder *decoder)
{
	return decoder->counts;
}

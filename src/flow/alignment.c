#include "flow/alignment.h"

enum {
	/* The most unseen calls and returns that are tried, and the most frames compared for each.
	 */
	CHANGES_MAX = 192,
	MATCHES_MAX = 1024,
};

/* A function's cold part counts as another function, but its callees know both. */
static bool is_same_function(const struct frame *frames, uint32_t depth, uint32_t kept,
			     const struct lead *lead)
{
	return (kept && frames[kept - 1].function == lead->function) ||
	       (kept < depth && frames[kept].caller == lead->function);
}

static struct alignment try_fit(const struct frame *frames, uint32_t depth, uint32_t kept,
				const struct lead *lead)
{
	struct alignment fit = { .kept = kept, .joint = lead };
	for (uint32_t level = kept; level && fit.matches < MATCHES_MAX;
	     level--, lead = lead->outer) {
		uint64_t return_address = frames[level - 1].return_address;
		if (level == 1)
			fit.bottom = lead;
		if (!return_address || !lead->return_address)
			break;
		if (return_address != lead->return_address) {
			fit.quality = fit.matches ? ALIGNMENT_PARTIAL : ALIGNMENT_NONE;
			return fit;
		}
		fit.matches++;
	}
	if (fit.matches || (is_same_function(frames, depth, kept, lead) && (kept || !lead->outer)))
		fit.quality = ALIGNMENT_WHOLE;
	return fit;
}

struct alignment alignment_find(const struct frame *frames, uint32_t depth,
				const struct lead *leads)
{
	struct alignment best = { .kept = depth };
	for (uint32_t changes = 0; changes <= CHANGES_MAX; changes++) {
		uint32_t fresh = 0;
		for (const struct lead *lead = leads; lead && fresh <= changes;
		     lead = lead->outer, fresh++) {
			if (changes - fresh > depth)
				continue;
			struct alignment fit =
				try_fit(frames, depth, depth - (changes - fresh), lead);
			fit.fresh = fresh;
			if (fit.quality == ALIGNMENT_WHOLE)
				return fit;
			if (fit.matches > best.matches)
				best = fit;
		}
		if (changes >= depth + fresh)
			break;
	}
	return best;
}

bool alignment_is_exact(const struct frame *frames, uint32_t depth, const struct lead *leads)
{
	return !leads->return_address ||
	       try_fit(frames, depth, depth, leads).quality == ALIGNMENT_WHOLE;
}

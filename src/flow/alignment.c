#include "flow/alignment.h"

/* Limits on the frames tried as closed and as opened, and on those compared for each try. */
enum { CHANGES_MAX = 192, MATCHES_MAX = 1024 };

struct search {
	const struct frame *frames;
	uint32_t depth;
	bool trusts_links;
};

/* A cold part counts as a function of its own, so the callee's `caller` may match instead. */
static bool is_same_function(const struct search *search, uint32_t kept,
			     const struct inferred_frame *frame)
{
	return (kept && search->frames[kept - 1].function == frame->function) ||
	       (kept < search->depth && search->frames[kept].caller == frame->function);
}

static bool is_outermost(const struct search *search, const struct inferred_frame *frame)
{
	return !frame->return_address || (frame->is_linked && !search->trusts_links);
}

/* Compares `frame` and its callers with the outer `kept` frames of the stack. */
static struct alignment try_fit(const struct search *search, uint32_t kept,
				const struct inferred_frame *frame)
{
	struct alignment fit = { .kept = kept, .top = frame };
	for (uint32_t level = kept; level && fit.matches < MATCHES_MAX;
	     level--, frame = frame->outer) {
		uint64_t return_address = search->frames[level - 1].return_address;
		if (level == 1)
			fit.bottom = frame;
		if (!return_address || is_outermost(search, frame))
			break;
		if (return_address != frame->return_address) {
			fit.quality = fit.matches ? ALIGNMENT_PARTIAL : ALIGNMENT_NONE;
			return fit;
		}
		fit.matches++;
	}
	if (fit.matches || (is_same_function(search, kept, frame) && (kept || !frame->outer)))
		fit.quality = ALIGNMENT_WHOLE;
	return fit;
}

static struct alignment run_search(const struct search *search, const struct inferred_frame *frame)
{
	struct alignment best = { .kept = search->depth };
	uint32_t fewest = UINT32_MAX;
	for (uint32_t opened = 0; opened <= CHANGES_MAX; opened++, frame = frame->outer) {
		for (uint32_t closed = 0;
		     closed <= MIN(search->depth, CHANGES_MAX) && opened + closed < fewest;
		     closed++) {
			struct alignment fit = try_fit(search, search->depth - closed, frame);
			fit.opened = opened;
			if (fit.quality == ALIGNMENT_WHOLE) {
				best = fit;
				fewest = opened + closed;
			} else if (best.quality != ALIGNMENT_WHOLE && fit.matches > best.matches) {
				best = fit;
			}
		}
		if (is_outermost(search, frame))
			break;
	}
	return best;
}

struct alignment alignment_find(const struct frame *frames, uint32_t depth,
				const struct inferred_frame *inferred)
{
	struct alignment fit =
		run_search(&(struct search){ frames, depth, .trusts_links = true }, inferred);
	if (fit.quality == ALIGNMENT_WHOLE)
		return fit;
	struct alignment unlinked = run_search(&(struct search){ frames, depth }, inferred);
	return unlinked.quality == ALIGNMENT_WHOLE ? unlinked : fit;
}

bool alignment_is_exact(const struct frame *frames, uint32_t depth,
			const struct inferred_frame *inferred)
{
	const struct search search = { frames, depth };
	return is_outermost(&search, inferred) ||
	       try_fit(&search, depth, inferred).quality == ALIGNMENT_WHOLE;
}

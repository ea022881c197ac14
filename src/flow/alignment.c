#include "flow/alignment.h"

#include <math.h>

enum {
	/* Limits on the frames tried as closed and as opened, and on those compared. */
	CHANGES_MAX = 192,
	MATCHES_MAX = 1024,
	/* About as many calls and returns as an overflow hides. */
	GAP_EVENTS = 64,
};

/* Negative log-likelihood of each frame opened or closed in a gap. Fitted to CPython and cc1. */
static const double change_cost = 0.15;

struct search {
	struct stack_before before;
	struct stack_after after;
	bool trusts_links;
};

/* A cold part counts as a function of its own, so the callee's `caller` may match instead. */
static bool is_same_function(struct stack_before before, uint32_t kept,
			     const struct inferred_frame *frame)
{
	return (kept && before.frames[kept - 1].function == frame->function) ||
	       (kept < before.depth && before.frames[kept].caller == frame->function);
}

static bool is_outermost(const struct search *search, const struct inferred_frame *frame)
{
	return !frame->return_address || (frame->is_linked && !search->trusts_links);
}

static struct alignment try_fit(const struct search *search, uint32_t kept,
				const struct inferred_frame *frame)
{
	struct alignment fit = { .kept = kept, .top = frame };
	for (uint32_t level = kept; level && fit.matches < MATCHES_MAX;
	     level--, frame = frame->outer) {
		uint64_t return_address = search->before.frames[level - 1].return_address;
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
	if (fit.matches ||
	    (is_same_function(search->before, kept, frame) && (kept || !frame->outer)))
		fit.quality = ALIGNMENT_WHOLE;
	return fit;
}

/* Ages and remaining lifetimes are in units of GAP_EVENTS. */
static double age_of(struct stack_before before, uint32_t level)
{
	return 1 + (double)(before.now - before.frames[level - 1].opened_at) / GAP_EVENTS;
}

static double life_of(struct stack_after after, const struct inferred_frame *frame)
{
	return 1 + (double)(frame->end - after.now) / GAP_EVENTS;
}

/*
 * A frame tends to last about as long again as it has lasted. So an old frame seldom ends in a
 * gap, a long-lived one seldom begins in one, and a young one is seldom the one that lives long.
 */
static double lifetime_cost(const struct search *search, const struct alignment *fit,
			    const struct inferred_frame *outermost_opened)
{
	double odds = outermost_opened ? life_of(search->after, outermost_opened) : 1;
	if (fit->kept < search->before.depth)
		odds *= age_of(search->before, fit->kept + 1);
	if (fit->kept) {
		double age = age_of(search->before, fit->kept);
		double life = life_of(search->after, fit->top);
		if (search->before.frames[fit->kept - 1].return_address)
			odds *= (age + life) / age;
		if (!is_outermost(search, fit->top))
			odds *= pow((age + life) / life, 2);
	}
	return log(odds);
}

static struct alignment run_search(const struct search *search)
{
	uint32_t depth = search->before.depth;
	struct alignment best = { .kept = depth };
	double least = INFINITY;
	const struct inferred_frame *inner = NULL;
	const struct inferred_frame *frame = search->after.inferred;
	for (uint32_t opened = 0; opened <= CHANGES_MAX;
	     opened++, inner = frame, frame = frame->outer) {
		for (uint32_t closed = 0; closed <= MIN(depth, CHANGES_MAX); closed++) {
			double cost = change_cost * (opened + closed);
			if (cost >= least)
				break;
			struct alignment fit = try_fit(search, depth - closed, frame);
			fit.opened = opened;
			cost += fit.quality == ALIGNMENT_WHOLE ? lifetime_cost(search, &fit, inner)
							       : INFINITY;
			if (cost < least ||
			    (best.quality != ALIGNMENT_WHOLE && fit.matches > best.matches)) {
				best = fit;
				least = cost;
			}
		}
		if (is_outermost(search, frame))
			break;
	}
	return best;
}

struct alignment alignment_find(struct stack_before before, struct stack_after after)
{
	struct alignment fit = run_search(&(struct search){ before, after, .trusts_links = true });
	if (fit.quality == ALIGNMENT_WHOLE)
		return fit;
	struct alignment near_fit = run_search(&(struct search){ before, after });
	return near_fit.quality == ALIGNMENT_WHOLE ? near_fit : fit;
}

bool alignment_is_exact(const struct frame *frames, uint32_t depth,
			const struct inferred_frame *inferred)
{
	const struct search search = { .before = { frames, depth } };
	return is_outermost(&search, inferred) ||
	       try_fit(&search, depth, inferred).quality == ALIGNMENT_WHOLE;
}

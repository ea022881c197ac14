#include "flow/alignment.h"

#include <math.h>

enum {
	/* The most frames that are tried as closed and as opened, and the most compared for each.
	 */
	CHANGES_MAX = 192,
	MATCHES_MAX = 1024,
	/* About as many calls and returns as an overflow hides. */
	GAP_EVENTS = 64,
};

/* Surprise, in nats, at each frame that a gap has opened or closed. Fitted to CPython and cc1. */
static const double change_surprise = 0.15;

struct search {
	struct past past;
	struct future future;
	bool trusts_links;
};

/* A function's cold part counts as another function, but its callees know both. */
static bool is_same_function(struct past past, uint32_t kept, const struct lead *lead)
{
	return (kept && past.frames[kept - 1].function == lead->function) ||
	       (kept < past.depth && past.frames[kept].caller == lead->function);
}

static bool is_outermost(const struct search *search, const struct lead *lead)
{
	return !lead->return_address || (lead->is_linked && !search->trusts_links);
}

static struct alignment try_fit(const struct search *search, uint32_t kept, const struct lead *lead)
{
	struct alignment fit = { .kept = kept, .joint = lead };
	for (uint32_t level = kept; level && fit.matches < MATCHES_MAX;
	     level--, lead = lead->outer) {
		uint64_t return_address = search->past.frames[level - 1].return_address;
		if (level == 1)
			fit.bottom = lead;
		if (!return_address || is_outermost(search, lead))
			break;
		if (return_address != lead->return_address) {
			fit.quality = fit.matches ? ALIGNMENT_PARTIAL : ALIGNMENT_NONE;
			return fit;
		}
		fit.matches++;
	}
	if (fit.matches || (is_same_function(search->past, kept, lead) && (kept || !lead->outer)))
		fit.quality = ALIGNMENT_WHOLE;
	return fit;
}

/* These two are in lengths of a gap. */
static double age_of(struct past past, uint32_t level)
{
	return 1 + (double)(past.now - past.frames[level - 1].opened_at) / GAP_EVENTS;
}

static double life_of(struct future future, const struct lead *lead)
{
	return 1 + (double)(lead->end - future.now) / GAP_EVENTS;
}

/*
 * A frame tends to last about as long again as it has lasted. So an old frame seldom ends in a
 * gap, a long-lived one seldom begins in one, and a young one is seldom the one that lives long.
 */
static double surprise_at_lifetimes(const struct search *search, const struct alignment *fit,
				    const struct lead *outermost_fresh)
{
	double odds = outermost_fresh ? life_of(search->future, outermost_fresh) : 1;
	if (fit->kept < search->past.depth)
		odds *= age_of(search->past, fit->kept + 1);
	if (fit->kept) {
		double age = age_of(search->past, fit->kept);
		double life = life_of(search->future, fit->joint);
		if (search->past.frames[fit->kept - 1].return_address)
			odds *= (age + life) / age;
		if (!is_outermost(search, fit->joint))
			odds *= pow((age + life) / life, 2);
	}
	return log(odds);
}

static struct alignment run_search(const struct search *search)
{
	uint32_t depth = search->past.depth;
	struct alignment best = { .kept = depth };
	double least = INFINITY;
	const struct lead *inner = NULL;
	const struct lead *lead = search->future.leads;
	for (uint32_t fresh = 0; fresh <= CHANGES_MAX; fresh++, inner = lead, lead = lead->outer) {
		for (uint32_t closed = 0; closed <= MIN(depth, CHANGES_MAX); closed++) {
			double surprise = change_surprise * (fresh + closed);
			if (surprise >= least)
				break;
			struct alignment fit = try_fit(search, depth - closed, lead);
			fit.fresh = fresh;
			surprise += fit.quality == ALIGNMENT_WHOLE
					    ? surprise_at_lifetimes(search, &fit, inner)
					    : INFINITY;
			if (surprise < least ||
			    (best.quality != ALIGNMENT_WHOLE && fit.matches > best.matches)) {
				best = fit;
				least = surprise;
			}
		}
		if (is_outermost(search, lead))
			break;
	}
	return best;
}

struct alignment alignment_find(struct past past, struct future future)
{
	struct alignment fit = run_search(&(struct search){ past, future, .trusts_links = true });
	if (fit.quality == ALIGNMENT_WHOLE)
		return fit;
	struct alignment near_fit = run_search(&(struct search){ past, future });
	return near_fit.quality == ALIGNMENT_WHOLE ? near_fit : fit;
}

bool alignment_is_exact(const struct frame *frames, uint32_t depth, const struct lead *leads)
{
	const struct search search = { .past = { frames, depth } };
	return is_outermost(&search, leads) ||
	       try_fit(&search, depth, leads).quality == ALIGNMENT_WHOLE;
}

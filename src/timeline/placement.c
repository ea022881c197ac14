#include "timeline/placement.h"

/* Bounds the work for a stretch, in a trace that has hardly any timing packets. */
enum { MAX_SLICES_AHEAD = 64 };
/* A restarted syscall runs its instruction again. */
enum { SYSCALL_SIZE = 2 };

/* How well a thread's last stop explains where a stretch starts, from worst to best. */
enum claim {
	CLAIM_NONE,
	/* It stopped elsewhere, so this would take a signal. */
	CLAIM_ELSEWHERE,
	CLAIM_UNKNOWN,
	/* It is new, and its first stretch is due. */
	CLAIM_FIRST,
	CLAIM_RESUMES,
};

static const struct time_slice *slice_at(const GArray *slices, guint index)
{
	return &g_array_index(slices, struct time_slice, index);
}

static bool starts_by(const GArray *slices, guint first, guint index, uint64_t time)
{
	return index < slices->len && index - first <= MAX_SLICES_AHEAD &&
	       slice_at(slices, index)->start <= time;
}

static bool has_mapped(const struct time_slice *slice, uint64_t time, uint64_t address)
{
	struct mapping mapping;
	return slice->tid && slice->process &&
	       address_space_find_soon(time_slice_space(slice, time), address, &mapping);
}

static enum claim claim_of(const struct time_slice *slice, const struct branch *enable,
			   bool is_mapped_somewhere, const struct witnesses *witnesses)
{
	if (!slice->process)
		return CLAIM_UNKNOWN;
	if (!slice->tid || (is_mapped_somewhere && !has_mapped(slice, enable->time, enable->to)))
		return CLAIM_NONE;
	if (slice->migration_time > witnesses->now)
		return CLAIM_UNKNOWN;
	const struct recorded_thread *thread = threads_find(witnesses->threads, slice->tid);
	if (!thread || (thread->is_leaving_clone && !thread->has_trace))
		return CLAIM_FIRST;
	if (thread->resume_time > slice->end)
		return CLAIM_NONE;
	if (thread->running_on || !thread->resume_address)
		return CLAIM_UNKNOWN;
	uint64_t back = thread->resume_address - enable->to;
	return !back || back == SYSCALL_SIZE ? CLAIM_RESUMES : CLAIM_ELSEWHERE;
}

static bool has_syscall_to_make(const struct time_slice *slice, const struct witnesses *witnesses)
{
	return witnesses->syscalls &&
	       sideband_has_unclaimed_syscall(witnesses->syscalls, slice->tid, slice->start,
					      slice->end);
}

/* What speaks for the slices after the first. */
struct rivals {
	bool has_candidate;
	/* These leave out the first slice's own thread, unless it runs elsewhere in between. */
	enum claim best;
	bool has_unknown, has_syscall_to_make;
};

static struct rivals find_rivals(const struct stretch *stretch, const GArray *slices, guint index,
				 bool is_mapped_somewhere, const struct witnesses *witnesses)
{
	struct rivals rivals = { 0 };
	for (guint i = index + 1; starts_by(slices, index, i, stretch->latest); i++) {
		const struct time_slice *slice = slice_at(slices, i);
		enum claim claim = claim_of(slice, stretch->enable, is_mapped_somewhere, witnesses);
		rivals.has_candidate |= claim != CLAIM_NONE;
		bool is_sequel =
			slice->tid == slice_at(slices, index)->tid && !slice->migration_time;
		if (claim == CLAIM_NONE || is_sequel)
			continue;
		rivals.best = MAX(rivals.best, claim);
		rivals.has_unknown |= claim == CLAIM_UNKNOWN;
		rivals.has_syscall_to_make =
			rivals.has_syscall_to_make || has_syscall_to_make(slice, witnesses);
	}
	return rivals;
}

static const struct time_slice *find_mapped(const GArray *slices, guint index, uint64_t time,
					    uint64_t latest, uint64_t address)
{
	for (guint i = index; i == index || starts_by(slices, index, i, latest); i++) {
		if (has_mapped(slice_at(slices, i), time, address))
			return slice_at(slices, i);
	}
	return NULL;
}

/* Threads often stop at one address, as in a futex, so a match must also be the only one. */
static enum placement weigh_claims(enum claim claim, const struct rivals *rivals,
				   bool may_be_handler, const struct witnesses *witnesses)
{
	bool is_contested = rivals->best == CLAIM_RESUMES || rivals->has_unknown;
	switch (claim) {
	case CLAIM_RESUMES:
		return !is_contested || !witnesses->slice_has_run ? PLACEMENT_HERE
								  : PLACEMENT_UNKNOWN;
	case CLAIM_ELSEWHERE:
		/* Only its record tells a sigreturn, which goes on elsewhere, from other calls. */
		return rivals->best >= CLAIM_FIRST ||
				       (is_contested && !may_be_handler && witnesses->syscalls)
			       ? PLACEMENT_LATER
			       : PLACEMENT_UNKNOWN;
	case CLAIM_FIRST:
		return rivals->best == CLAIM_RESUMES ? PLACEMENT_UNKNOWN : PLACEMENT_HERE;
	default:
		return rivals->best == CLAIM_ELSEWHERE && !may_be_handler ? PLACEMENT_HERE
									  : PLACEMENT_UNKNOWN;
	}
}

enum placement placement_judge(const struct stretch *stretch, const GArray *slices, guint index,
			       const struct witnesses *witnesses)
{
	const struct time_slice *slice = slice_at(slices, index);
	const struct branch *enable = stretch->enable;
	if (!starts_by(slices, index, index + 1, stretch->latest))
		return PLACEMENT_HERE;
	if (!stretch->last)
		return PLACEMENT_LATER;
	if (!slice->process)
		return PLACEMENT_HERE;

	bool is_mapped = find_mapped(slices, index, enable->time, stretch->latest, enable->to);
	enum claim claim = claim_of(slice, enable, is_mapped, witnesses);
	struct rivals rivals = find_rivals(stretch, slices, index, is_mapped, witnesses);
	if (!rivals.has_candidate)
		return PLACEMENT_HERE;
	/* Tid 0 is the idle task, but also any task outside the recorder's pid namespace. */
	if (!slice->tid && !is_mapped && rivals.best != CLAIM_RESUMES)
		return PLACEMENT_UNKNOWN;
	if (claim == CLAIM_NONE)
		return PLACEMENT_LATER;
	if (rivals.best == CLAIM_NONE || has_syscall_to_make(slice, witnesses))
		return PLACEMENT_HERE;
	if (stretch->last->kind == BRANCH_SYSCALL && rivals.has_syscall_to_make &&
	    witnesses->slice_has_run)
		return PLACEMENT_LATER;
	return weigh_claims(claim, &rivals, enable->flags & BRANCH_TO_ENTRY, witnesses);
}

const struct time_slice *placement_find_code(const GArray *slices, uint64_t time, uint64_t tick,
					     uint64_t address)
{
	guint index = time_slices_find(slices, time);
	const struct time_slice *slice = slice_at(slices, index);
	uint64_t latest = tick ? time + tick : UINT64_MAX;
	if (!starts_by(slices, index, index + 1, latest))
		return slice;
	return find_mapped(slices, index, time, latest, address) ?: slice;
}

static struct code_mapping code_at(const struct time_slice *slice, uint64_t time, uint64_t address)
{
	struct code_mapping code;
	if (!address_space_code(time_slice_space(slice, time), address, &code))
		return (struct code_mapping){ 0 };
	return (struct code_mapping){ .offset = code.offset + (address - code.start),
				      .file = code.file };
}

bool placement_shares_code(const struct time_slice *first, const struct time_slice *second,
			   uint64_t time, uint64_t address)
{
	if (first->process == second->process)
		return true;
	struct code_mapping a = code_at(first, time, address), b = code_at(second, time, address);
	return a.file == b.file && a.offset == b.offset;
}

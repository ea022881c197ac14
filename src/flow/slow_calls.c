#include "flow/slow_calls.h"

enum {
	SAMPLE_SIZE = 1023,
	/* Beyond this, a new path counts towards its caller. */
	MAX_PLACES = 1 << 18,
	/* A cause has at least this fraction of the call's extra time. */
	LEAST_SHARE = 10,
	/* It is put down to a callee that has all but this fraction of it. */
	REST_SHARE = 4,
};

/* One call's costs. Counted by g_rc_box. */
struct profile {
	struct slow_call call;
	GHashTable *costs; /* struct slow_cost, by place */
};

struct open_frame {
	const struct slow_place *place;
	/* The time of its callees and syscalls, which stands in if its own is not known. */
	uint64_t inside;
};

/* A thread that is inside a `from` call. */
struct open_call {
	struct profile *profile;
	struct open_frame frames[SLOW_MAX_DEPTH];
	/* How many of `frames` are open, and how many more frames above those. */
	uint32_t depth, excess;
	uint64_t first_entry, last_exit;
	bool has_partial_syscall;
};

struct search {
	struct slow_calls *result;
	const struct timeline_facts *facts;
	uint64_t wanted;
	const struct slow_place *root;
	GHashTable *open; /* by thread_key() */
	GPtrArray *slowest, *sample;
	GRand *random;
};

static guint hash_place(const void *data)
{
	const struct slow_place *place = data;
	return (guint)(((uintptr_t)place->parent >> 4) * 31 + ((uintptr_t)place->function >> 4) +
		       (uint64_t)place->nr * 7 + place->kind);
}

static gboolean are_same_place(const void *first, const void *second)
{
	const struct slow_place *a = first;
	const struct slow_place *b = second;
	return a->parent == b->parent && a->kind == b->kind && a->function == b->function &&
	       a->abi == b->abi && a->nr == b->nr;
}

/* NULL if there are too many. */
static const struct slow_place *intern(struct search *search, struct slow_place wanted)
{
	GHashTable *places = search->result->places;
	struct slow_place *place = g_hash_table_lookup(places, &wanted);
	if (!place && g_hash_table_size(places) < MAX_PLACES) {
		place = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(places, place);
	}
	return place;
}

static void clear_profile(void *profile)
{
	g_hash_table_unref(((struct profile *)profile)->costs);
}

static void release_profile(void *profile)
{
	g_rc_box_release_full(profile, clear_profile);
}

static void destroy_open_call(void *open)
{
	release_profile(((struct open_call *)open)->profile);
	g_free(open);
}

static struct slow_cost *charge(struct profile *profile, const struct slow_place *place,
				uint64_t time)
{
	struct slow_cost *cost = g_hash_table_lookup(profile->costs, place);
	if (!cost) {
		cost = g_new0(struct slow_cost, 1);
		g_hash_table_insert(profile->costs, (void *)place, cost);
	}
	cost->time += time;
	cost->calls++;
	return cost;
}

static int compare_slowest_first(const void *first, const void *second)
{
	const struct slow_call *a = &(*(struct profile *const *)first)->call;
	const struct slow_call *b = &(*(struct profile *const *)second)->call;
	if (a->duration != b->duration)
		return a->duration > b->duration ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

static void keep_slowest(struct search *search)
{
	g_ptr_array_sort(search->slowest, compare_slowest_first);
	g_ptr_array_set_size(search->slowest, (int)MIN(search->slowest->len, search->wanted));
}

static void add_profile(struct search *search, struct profile *profile)
{
	g_ptr_array_add(search->slowest, g_rc_box_acquire(profile));
	if (search->slowest->len / 2 > search->wanted)
		keep_slowest(search);
	/* Every call so far has the same chance of being in the sample. */
	uint64_t slot = (uint64_t)(g_rand_double(search->random) * (double)++search->result->timed);
	if (search->sample->len < SAMPLE_SIZE) {
		g_ptr_array_add(search->sample, g_rc_box_acquire(profile));
	} else if (slot < SAMPLE_SIZE) {
		release_profile(search->sample->pdata[slot]);
		search->sample->pdata[slot] = g_rc_box_acquire(profile);
	}
}

static void begin_call(struct search *search, const struct flow_event *event)
{
	struct open_call *open = g_new(struct open_call, 1);
	*open = (struct open_call){ g_rc_box_new(struct profile), { { search->root } }, 1 };
	*open->profile = (struct profile){
		{ event->serial, event->function, event->thread, event->time,
		  .depth = event->depth },
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	g_hash_table_insert(search->open, thread_key(event->thread), open);
}

static void end_call(struct search *search, struct open_call *open, const struct flow_event *event)
{
	uint64_t duration = event->duration;
	if (!search->facts->has_branches && open->last_exit && !open->has_partial_syscall)
		duration = open->last_exit - open->first_entry;
	if (duration == FLOW_NO_DURATION) {
		search->result->untimed++;
	} else {
		open->profile->call.duration = duration;
		charge(open->profile, search->root, duration);
		add_profile(search, open->profile);
	}
	g_hash_table_remove(search->open, thread_key(event->thread));
}

static void take_call(struct search *search, struct open_call *open, const struct flow_event *event)
{
	const struct slow_place wanted = { open->frames[open->depth - 1].place, SLOW_FUNCTION,
					   event->function };
	const struct slow_place *place =
		open->excess || open->depth == SLOW_MAX_DEPTH ? NULL : intern(search, wanted);
	if (place)
		open->frames[open->depth++] = (struct open_frame){ place };
	else
		open->excess++;
}

static void take_return(struct search *search, struct open_call *open,
			const struct flow_event *event)
{
	if (open->excess) {
		open->excess--;
	} else if (open->depth == 1) {
		end_call(search, open, event);
	} else {
		struct open_frame *frame = &open->frames[--open->depth];
		uint64_t time =
			event->duration == FLOW_NO_DURATION ? frame->inside : event->duration;
		charge(open->profile, frame->place, time);
		frame[-1].inside += time;
	}
}

/* For a syscall, or a stretch off the processor. */
static void add_leaf(struct search *search, struct open_call *open, struct slow_place wanted,
		     struct slow_cost cost)
{
	struct open_frame *top = &open->frames[open->depth - 1];
	wanted.parent = top->place;
	top->inside += cost.time;
	const struct slow_place *place = open->excess ? NULL : intern(search, wanted);
	if (!place)
		return;
	struct off_cpu *sum = &charge(open->profile, place, cost.time)->off_cpu;
	sum->blocked += cost.off_cpu.blocked;
	sum->preempted += cost.off_cpu.preempted;
}

static void take_syscall(struct search *search, struct open_call *open,
			 const struct syscall_record *syscall)
{
	uint64_t time;
	if (!syscall_record_duration(syscall, &time)) {
		open->has_partial_syscall = true;
		return;
	}
	open->first_entry = open->first_entry ?: syscall->enter_time;
	open->last_exit = MAX(open->first_entry, MAX(open->last_exit, syscall->exit_time));
	if (!search->facts->counts_instructions)
		add_leaf(search, open,
			 (struct slow_place){ .kind = SLOW_SYSCALL,
					      .abi = syscall->call.abi,
					      .nr = syscall->call.nr },
			 (struct slow_cost){ time, 1, syscall_record_off_cpu(syscall) });
}

static void take_event(struct search *search, const struct flow_event *event)
{
	struct open_call *open = g_hash_table_lookup(search->open, thread_key(event->thread));
	if (!open) {
		if (event->type == FLOW_CALL && event->is_numbered)
			begin_call(search, event);
	} else if (event->type == FLOW_CALL) {
		take_call(search, open, event);
	} else if (event->type == FLOW_RETURN) {
		take_return(search, open, event);
	} else if (event->type == FLOW_SYSCALL && event->syscall) {
		take_syscall(search, open, event->syscall);
	} else if (event->type == FLOW_GAP) {
		open->profile->call.has_gap = true;
	} else if (event->type == FLOW_OFF_CPU && search->facts->has_branches) {
		/* Without a trace, the open frames are only those of the last syscall. */
		const struct slow_place place = { .kind = event->is_preempted ? SLOW_PREEMPTED
									      : SLOW_BLOCKED };
		add_leaf(search, open, place, (struct slow_cost){ event->duration });
	}
}

static struct slow_cost cost_at(const struct profile *profile, const struct slow_place *place)
{
	const struct slow_cost *cost = g_hash_table_lookup(profile->costs, place);
	return cost ? *cost : (struct slow_cost){ 0 };
}

static uint64_t self_time(const struct profile *profile, const struct slow_place *place)
{
	uint64_t time = cost_at(profile, place).time;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, profile->costs);
	for (void *child, *cost; g_hash_table_iter_next(&iterator, &child, &cost);) {
		if (((const struct slow_place *)child)->parent == place)
			time -= MIN(time, ((const struct slow_cost *)cost)->time);
	}
	return time;
}

static uint64_t extra_of(const struct slow_cause *cause)
{
	return cause->cost.time - MIN(cause->cost.time, cause->typical.time);
}

static const char *name_of(const struct slow_cause *cause)
{
	return cause->place->function && !cause->is_self ? cause->place->function->name : NULL;
}

/* Ties go by name, since the order of a hash table differs from run to run. */
static int compare_largest_first(const void *first, const void *second)
{
	const struct slow_cause *a = first;
	const struct slow_cause *b = second;
	if (extra_of(a) != extra_of(b))
		return extra_of(a) > extra_of(b) ? -1 : 1;
	return g_strcmp0(name_of(a), name_of(b))
		       ?: (a->place->nr > b->place->nr) - (a->place->nr < b->place->nr);
}

/* The place's children and its own code, as struct slow_cause, largest first. */
static GArray *split(const struct profile *slow, const struct profile *typical,
		     const struct slow_place *place)
{
	GArray *parts = g_array_new(false, false, sizeof(struct slow_cause));
	struct slow_cause part = { place, true, cost_at(slow, place), cost_at(typical, place) };
	part.cost.time = self_time(slow, place);
	part.typical.time = self_time(typical, place);
	g_array_append_val(parts, part);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, slow->costs);
	for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
		const struct slow_place *child = key;
		if (child->parent != place)
			continue;
		part = (struct slow_cause){ child, false, cost_at(slow, child),
					    cost_at(typical, child) };
		g_array_append_val(parts, part);
	}
	g_array_sort(parts, compare_largest_first);
	return parts;
}

/* Follows a cause down for as long as one callee has most of it. */
static struct slow_cause narrow(const struct profile *slow, const struct profile *typical,
				struct slow_cause cause)
{
	uint64_t least = extra_of(&cause) - extra_of(&cause) / REST_SHARE;
	while (!cause.is_self && cause.place->kind == SLOW_FUNCTION) {
		/* That it was called more often is the explanation. */
		if (cause.cost.calls > 1 && cause.cost.calls / 2 >= cause.typical.calls)
			break;
		g_autoptr(GArray) parts = split(slow, typical, cause.place);
		const struct slow_cause *largest = &g_array_index(parts, struct slow_cause, 0);
		if (largest->is_self || extra_of(largest) < least ||
		    (largest->place->function && largest->place->function == cause.place->function))
			break;
		cause = *largest;
	}
	return cause;
}

static void explain(struct search *search, const struct profile *slow,
		    const struct profile *typical)
{
	struct slow_call call = slow->call;
	uint64_t extra = call.duration - MIN(call.duration, typical->call.duration);
	g_autoptr(GArray) parts = split(slow, typical, search->root);
	for (guint i = 0; extra && i < MIN(parts->len, SLOW_MAX_CAUSES); i++) {
		const struct slow_cause *part = &g_array_index(parts, struct slow_cause, i);
		if (extra_of(part) && (!i || extra_of(part) >= extra / LEAST_SHARE))
			call.causes[call.cause_count++] = narrow(slow, typical, *part);
	}
	g_array_sort(g_array_append_vals(g_array_set_size(parts, 0), call.causes,
					 (guint)call.cause_count),
		     compare_largest_first);
	memcpy(call.causes, parts->data, call.cause_count * sizeof(*call.causes));
	g_array_append_val(search->result->slowest, call);
}

struct slow_calls *slow_calls_find(struct flow *flow, const struct timeline_facts *facts,
				   uint64_t count)
{
	struct slow_calls *result = g_new(struct slow_calls, 1);
	*result = (struct slow_calls){
		.slowest = g_array_new(false, false, sizeof(struct slow_call)),
		.places = g_hash_table_new_full(hash_place, are_same_place, g_free, NULL),
	};
	g_autoptr(GHashTable) open = g_hash_table_new_full(NULL, NULL, NULL, destroy_open_call);
	g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(release_profile);
	g_autoptr(GPtrArray) sample = g_ptr_array_new_with_free_func(release_profile);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct search search = { result, facts, count, NULL, open, slowest, sample, random };
	search.root = intern(&search, (struct slow_place){ 0 });

	struct flow_batch batch = { 0 };
	while (flow_next(flow, &batch)) {
		for (size_t i = 0; i < batch.count; i++)
			take_event(&search, &batch.events[i]);
	}
	flow_batch_deinit(&batch);
	result->untimed += g_hash_table_size(open);
	if (!sample->len)
		return result;

	keep_slowest(&search);
	g_ptr_array_sort(sample, compare_slowest_first);
	const struct profile *typical = sample->pdata[sample->len / 2];
	result->typical = typical->call.duration;
	for (guint i = 0; i < slowest->len; i++) {
		const struct profile *slow = slowest->pdata[i];
		if (slow->call.duration)
			explain(&search, slow, typical);
	}
	return result;
}

void slow_calls_destroy(struct slow_calls *calls)
{
	if (!calls)
		return;
	g_array_unref(calls->slowest);
	g_hash_table_unref(calls->places);
	g_free(calls);
}

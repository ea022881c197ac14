#include "flow/tail_calls.h"

/* Bounds the search for loops. Once a chain is this long, its tail calls replace their callers. */
enum { MAX_CHAIN = 256 };
enum { ROOM_STEP = 32 };

/* A function that has left by a tail call, while its real frame lasts. */
struct tail_caller {
	const struct function *function;
	uint64_t duration; /* so far */
	/* Of the real frame; `serial` only in the last of a chain. */
	uint32_t depth, serial;
	/* False once a loop has ended it. */
	bool is_open;
	bool is_inlined, had_overhead;
};

struct thread_chains {
	struct tail_caller *callers; /* outermost first */
	uint32_t count, capacity;
	/* The open callers, if they count towards depths. */
	uint32_t added_depth;
};

struct tail_calls {
	bool keeps_real_frames;
	GHashTable *threads; /* by thread_key() */
	const struct thread_identity *identity;
	struct thread_chains *thread; /* of `identity` */
	/* By serial: the chains (GArray) of frames that a fiber or a forked child will reopen. */
	GHashTable *saved;
	/* It is rewritten in place: the results so far end at or before the next event to take. */
	struct flow_batch *batch;
	size_t written, read;
};

static void destroy_thread(void *thread)
{
	g_free(((struct thread_chains *)thread)->callers);
	g_free(thread);
}

struct tail_calls *tail_calls_create(bool keeps_real_frames)
{
	struct tail_calls *stage = g_new(struct tail_calls, 1);
	*stage = (struct tail_calls){
		.keeps_real_frames = keeps_real_frames,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
		.saved = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
	return stage;
}

void tail_calls_destroy(struct tail_calls *stage)
{
	if (!stage)
		return;
	g_hash_table_unref(stage->threads);
	g_hash_table_unref(stage->saved);
	g_free(stage);
}

static struct thread_chains *chains_of(struct tail_calls *stage,
				       const struct thread_identity *identity)
{
	struct thread_chains *thread = g_hash_table_lookup(stage->threads, thread_key(identity));
	if (!thread) {
		thread = g_new0(struct thread_chains, 1);
		g_hash_table_insert(stage->threads, thread_key(identity), thread);
	}
	return thread;
}

/* Where the chain at `depth` starts among the first `end` callers; `end` if there is none. */
static uint32_t find_chain(const struct thread_chains *thread, uint32_t end, uint32_t depth)
{
	while (end && thread->callers[end - 1].depth >= depth)
		end--;
	return end;
}

/* The first caller from `start` on that is `function`; `count` if there is none. */
static uint32_t find_caller(const struct thread_chains *thread, uint32_t start,
			    const struct function *function)
{
	while (start < thread->count && thread->callers[start].function != function)
		start++;
	return start;
}

static void add_caller(struct tail_calls *stage, struct tail_caller caller)
{
	struct thread_chains *thread = stage->thread;
	if (thread->count == thread->capacity) {
		thread->capacity = MAX(2 * thread->capacity, 8);
		thread->callers = g_renew(struct tail_caller, thread->callers, thread->capacity);
	}
	thread->callers[thread->count++] = caller;
	thread->added_depth += caller.is_open && !stage->keeps_real_frames;
}

static void make_room(struct tail_calls *stage)
{
	struct flow_batch *batch = stage->batch;
	if (batch->count + ROOM_STEP > batch->capacity)
		flow_batch_grow(batch);
	struct flow_event *unread = batch->events + stage->read;
	memmove(unread + ROOM_STEP, unread, (batch->count - stage->read) * sizeof(*unread));
	batch->count += ROOM_STEP;
	stage->read += ROOM_STEP;
}

/* May move the batch's events, so `event` must not be one of them. */
static inline struct flow_event *pass_on(struct tail_calls *stage, const struct flow_event *event)
{
	if (G_UNLIKELY(stage->written == stage->read))
		make_room(stage);
	struct flow_event *copy = &stage->batch->events[stage->written++];
	*copy = *event;
	copy->depth += stage->thread->added_depth;
	return copy;
}

/* A call or return of `caller` that goes with `cause`, the same event of its real frame. */
static struct flow_event *imply(struct tail_calls *stage, const struct tail_caller *caller,
				const struct flow_event *cause)
{
	struct flow_event *event = pass_on(stage, cause);
	event->function = caller->function;
	event->is_implied = stage->keeps_real_frames;
	if (caller->is_inlined) {
		event->is_inferred_inline = flow_event_is_inferred(cause);
		event->kind = FRAME_INLINE;
	} else if (event->kind == FRAME_INSTRUCTION) {
		event->kind = FRAME_TAIL;
	}
	return event;
}

/* The callers from `start` on have been open for as long as the function that `end` ends. */
static void add_time(struct thread_chains *thread, uint32_t start, const struct flow_event *end)
{
	for (uint32_t i = start; i < thread->count; i++) {
		struct tail_caller *caller = &thread->callers[i];
		bool is_known =
			caller->duration != FLOW_NO_DURATION && end->duration != FLOW_NO_DURATION;
		caller->duration = is_known ? caller->duration + end->duration : FLOW_NO_DURATION;
		caller->had_overhead |= end->had_overhead;
	}
}

static void close_callers(struct tail_calls *stage, uint32_t start, const struct flow_event *end)
{
	struct thread_chains *thread = stage->thread;
	for (uint32_t i = thread->count; i > start; i--) {
		struct tail_caller *caller = &thread->callers[i - 1];
		if (!caller->is_open)
			continue;
		caller->is_open = false;
		thread->added_depth -= !stage->keeps_real_frames;
		struct flow_event *event = imply(stage, caller, end);
		event->duration = caller->duration;
		event->had_overhead = caller->had_overhead;
	}
}

static struct tail_caller caller_ended_by(const struct flow_event *end, uint32_t depth)
{
	return (struct tail_caller){ .function = end->function,
				     .duration = end->duration,
				     .depth = depth,
				     .is_open = true,
				     .is_inlined = end->kind == FRAME_INLINE,
				     .had_overhead = end->had_overhead };
}

/* The inlined functions that hold the jump stay open too, so their returns are taken back. */
static void keep_open(struct tail_calls *stage, const struct flow_event *jump)
{
	add_caller(stage, caller_ended_by(jump, jump->depth));
	if (stage->keeps_real_frames) {
		pass_on(stage, jump)->type = FLOW_TAIL_JUMP;
		return;
	}
	for (; stage->written; stage->written--) {
		const struct flow_event *last = &stage->batch->events[stage->written - 1];
		if (last->type != FLOW_RETURN || last->kind != FRAME_INLINE ||
		    last->thread != jump->thread || last->from != jump->from)
			break;
		add_caller(stage, caller_ended_by(last, jump->depth));
	}
}

static void take_tail_call(struct tail_calls *stage, const struct flow_event *jump,
			   const struct function *callee, uint32_t serial)
{
	struct thread_chains *thread = stage->thread;
	uint32_t start = find_chain(thread, thread->count, jump->depth);
	uint32_t target = find_caller(thread, start, callee);
	bool has_room = thread->count - start < MAX_CHAIN;
	add_time(thread, start, jump);
	if (target == thread->count && has_room && callee != jump->function) {
		keep_open(stage, jump);
	} else {
		pass_on(stage, jump);
		if (target < thread->count && thread->callers[target].is_open)
			close_callers(stage, target + 1, jump);
		if (has_room && find_caller(thread, start, jump->function) == thread->count)
			add_caller(stage, (struct tail_caller){ .function = jump->function,
								.depth = jump->depth });
	}
	thread->callers[thread->count - 1].serial = serial;
}

static void save_chain(struct tail_calls *stage, const struct tail_caller *first, uint32_t count)
{
	GArray *chain = g_array_sized_new(false, false, sizeof(*first), count);
	g_hash_table_insert(stage->saved, GUINT_TO_POINTER(first[count - 1].serial),
			    g_array_append_vals(chain, first, count));
}

static void save_for_child(struct tail_calls *stage, const struct thread_chains *parent)
{
	for (uint32_t end = parent->count, start; end; end = start) {
		start = find_chain(parent, end, parent->callers[end - 1].depth);
		save_chain(stage, &parent->callers[start], end - start);
	}
}

static void reopen_chain(struct tail_calls *stage, const struct flow_event *call)
{
	const GArray *chain = g_hash_table_lookup(stage->saved, GUINT_TO_POINTER(call->serial));
	for (guint i = 0; chain && i < chain->len; i++) {
		struct tail_caller caller = g_array_index(chain, struct tail_caller, i);
		caller.depth = call->depth;
		caller.duration = call->kind == FRAME_INFERRED ? FLOW_NO_DURATION : 0;
		caller.had_overhead = false;
		if (caller.is_open)
			imply(stage, &caller, call);
		add_caller(stage, caller);
	}
	g_hash_table_remove(stage->saved, GUINT_TO_POINTER(call->serial));
}

static void end_chain(struct tail_calls *stage, const struct flow_event *end)
{
	struct thread_chains *thread = stage->thread;
	uint32_t start = find_chain(thread, thread->count, end->depth);
	if (end->kind == FRAME_FIBER)
		save_chain(stage, &thread->callers[start], thread->count - start);
	add_time(thread, start, end);
	close_callers(stage, start, end);
	thread->count = start;
}

static void take_other(struct tail_calls *stage, const struct flow_event *event)
{
	if (event->type == FLOW_CALL &&
	    (event->kind == FRAME_FIBER || event->kind == FRAME_INFERRED))
		reopen_chain(stage, event);
	else if (event->type == FLOW_FORK && event->parent->pid != event->thread->pid)
		save_for_child(stage, chains_of(stage, event->parent));
	pass_on(stage, event);
	if (event->type == FLOW_EXIT) {
		g_hash_table_remove(stage->threads, thread_key(event->thread));
		stage->identity = NULL;
	}
}

static inline bool precedes_tail_call(const struct flow_event *event, const struct flow_event *end)
{
	return event + 1 < end && event[1].kind == FRAME_TAIL && event[1].type == FLOW_CALL;
}

/* The returns below this depth end a chain. */
static uint32_t depth_past_chains(const struct thread_chains *thread)
{
	return thread->count ? thread->callers[thread->count - 1].depth + 1 : 0;
}

/* Takes the thread's calls and returns up to one that changes a chain. Most need no copy. */
static void pass_on_ordinary(struct tail_calls *stage)
{
	struct flow_event *events = stage->batch->events, *end = events + stage->batch->count;
	struct flow_event *event = events + stage->read, *out = events + stage->written;
	const struct thread_identity *identity = stage->identity;
	uint32_t added_depth = stage->thread->added_depth;
	uint32_t least_depth = depth_past_chains(stage->thread);
	for (; event < end && event->thread == identity; event++, out++) {
		if (event->type > FLOW_RETURN || event->kind > FRAME_TAIL ||
		    event->depth + (event->type == FLOW_CALL) < least_depth ||
		    precedes_tail_call(event, end))
			break;
		if (out != event)
			*out = *event;
		out->depth += added_depth;
	}
	stage->read = (size_t)(event - events);
	stage->written = (size_t)(out - events);
}

static void take_next(struct tail_calls *stage)
{
	const struct flow_event *events = stage->batch->events;
	bool jumps = precedes_tail_call(events + stage->read, events + stage->batch->count);
	const struct flow_event event = events[stage->read++];
	if (!stage->identity || event.thread != stage->identity) {
		stage->identity = event.thread;
		stage->thread = chains_of(stage, event.thread);
	}
	if (event.type != FLOW_RETURN) {
		take_other(stage, &event);
	} else if (jumps) {
		take_tail_call(stage, &event, events[stage->read].function,
			       events[stage->read].serial);
	} else {
		pass_on(stage, &event);
		if (event.depth < depth_past_chains(stage->thread))
			end_chain(stage, &event);
	}
}

void tail_calls_nest(struct tail_calls *stage, struct flow_batch *batch)
{
	stage->batch = batch;
	stage->read = stage->written = 0;
	while (stage->read < batch->count) {
		take_next(stage);
		if (stage->identity)
			pass_on_ordinary(stage);
	}
	batch->count = stage->written;
}

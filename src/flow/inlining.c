#include "flow/inlining.h"

enum { FIRST_CAPACITY = 256 };

/* When a thread changes scope. FLOW_NO_DURATION stands for an unknown value. */
struct timestamp {
	uint64_t clock;	    /* see call_stack_clock() */
	uint64_t frame_age; /* the same, counted from the start of the real frame */
};

static const struct timestamp unseen = { FLOW_NO_DURATION, FLOW_NO_DURATION };

/* What the events of a change of scope have in common. */
struct cause {
	uint64_t time, overhead;
	const struct thread_identity *thread;
	uint64_t from, to;
	int16_t cpu;
	bool is_uncertain, is_inferred;
};

struct scope_change {
	size_t position; /* the index of the event that follows */
	const struct inline_scope *scope;
	struct timestamp when;
	struct cause cause;
};

struct open_frame {
	const struct inline_scope *scope; /* NULL for a real frame */
	struct timestamp start;
	uint64_t overhead; /* of the thread, at the start */
};

struct thread_frames {
	struct open_frame *frames; /* outermost first */
	uint32_t depth, capacity;
	const struct thread_identity *identity;
	uint64_t overhead; /* at its last event */
	GList link;
};

struct inlining {
	bool counts_instructions, lacks_brief_scopes;
	struct scope_change *notes;
	size_t note_count, note_capacity;
	GHashTable *by_tid;
	GQueue threads; /* the same, in order of appearance */
	struct thread_frames *last;
	/* Only its events are used; they change places with a batch's. */
	struct flow_batch out;
};

static void destroy_frames(void *thread)
{
	g_free(((struct thread_frames *)thread)->frames);
	g_free(thread);
}

struct inlining *inlining_create(bool counts_instructions, bool lacks_brief_scopes)
{
	struct inlining *inlining = g_new(struct inlining, 1);
	*inlining = (struct inlining){
		.counts_instructions = counts_instructions,
		.lacks_brief_scopes = lacks_brief_scopes,
		.by_tid = g_hash_table_new_full(NULL, NULL, NULL, destroy_frames),
	};
	return inlining;
}

void inlining_destroy(struct inlining *inlining)
{
	if (!inlining)
		return;
	g_free(inlining->notes);
	g_hash_table_unref(inlining->by_tid);
	flow_batch_deinit(&inlining->out);
	g_free(inlining);
}

static uint64_t elapsed(uint64_t start, uint64_t end)
{
	return start == FLOW_NO_DURATION || end == FLOW_NO_DURATION ? FLOW_NO_DURATION
								    : end - start;
}

/* The sigreturn trampoline has no frame, and is not part of the interrupted one. */
static bool awaits_sigreturn(const struct call_stack *stack)
{
	const GArray *all = stack->sigreturns;
	return all && all->len &&
	       g_array_index(all, struct pending_sigreturn, all->len - 1).depth == stack->depth;
}

void inlining_note(struct inlining *inlining, const struct call_stack *stack,
		   const struct branch *branch, const struct inline_scope *scope, bool is_inferred)
{
	if (awaits_sigreturn(stack))
		return;
	const struct frame *top = call_stack_top(stack);
	uint64_t clock = is_inferred ? FLOW_NO_DURATION : call_stack_clock(stack, branch);
	if (inlining->note_count == inlining->note_capacity) {
		inlining->note_capacity = MAX(2 * inlining->note_capacity, FIRST_CAPACITY);
		inlining->notes =
			g_renew(struct scope_change, inlining->notes, inlining->note_capacity);
	}
	inlining->notes[inlining->note_count++] = (struct scope_change){
		.position = stack->output->batch->count,
		.scope = scope,
		.when = { clock, elapsed(top ? top->enter_time : FLOW_NO_DURATION, clock) },
		.cause = { .time = branch->time,
			   .overhead = stack->overhead,
			   .thread = stack->thread->identity,
			   .from = is_inferred ? 0 : branch->from,
			   .to = is_inferred ? 0 : branch->to,
			   .cpu = stack->cpu,
			   .is_inferred = is_inferred },
	};
}

size_t inlining_pending(const struct inlining *inlining)
{
	return inlining->note_count;
}

static void switch_thread(struct inlining *inlining, const struct thread_identity *identity)
{
	void *key = GINT_TO_POINTER(identity->tid);
	struct thread_frames *thread = g_hash_table_lookup(inlining->by_tid, key);
	if (!thread) {
		thread = g_new(struct thread_frames, 1);
		*thread = (struct thread_frames){ .link.data = thread };
		g_hash_table_insert(inlining->by_tid, key, thread);
		g_queue_push_tail_link(&inlining->threads, &thread->link);
	}
	thread->identity = identity;
	inlining->last = thread;
}

static inline struct thread_frames *
visit_thread(struct inlining *inlining, const struct thread_identity *identity, uint64_t overhead)
{
	if (G_UNLIKELY(!inlining->last || inlining->last->identity != identity))
		switch_thread(inlining, identity);
	inlining->last->overhead = overhead;
	return inlining->last;
}

static inline const struct inline_scope *innermost_scope(const struct thread_frames *thread)
{
	return thread->depth ? thread->frames[thread->depth - 1].scope : NULL;
}

static inline void reserve_frames(struct thread_frames *thread, uint32_t extra)
{
	if (G_LIKELY(thread->capacity - thread->depth >= extra))
		return;
	thread->capacity = 2 * (thread->depth + extra);
	thread->frames = g_renew(struct open_frame, thread->frames, thread->capacity);
}

static inline struct flow_event *emit(struct inlining *inlining, const struct cause *cause,
				      enum flow_type type, const struct inline_scope *scope,
				      uint32_t depth)
{
	/* Copied, since compilers clear a structure of this size with a slow string instruction. */
	static const struct flow_event blank = { .kind = FRAME_INLINE };
	struct flow_event *event = memcpy(flow_batch_add(&inlining->out), &blank, sizeof(blank));
	event->time = cause->time;
	event->overhead = cause->overhead;
	event->thread = cause->thread;
	event->function = scope->function;
	event->from = cause->from;
	event->to = cause->to;
	event->depth = depth;
	event->cpu = cause->cpu;
	event->type = (uint8_t)type;
	event->is_uncertain = cause->is_uncertain;
	event->is_inferred_inline = cause->is_inferred;
	return event;
}

/* Closes and opens inlined frames until the thread's innermost real frame is in `target`. */
static void change_scope(struct inlining *inlining, struct thread_frames *thread,
			 const struct cause *cause, const struct inline_scope *target,
			 struct timestamp now)
{
	const struct inline_scope *common = inline_scope_common(innermost_scope(thread), target);
	while (innermost_scope(thread) != common) {
		const struct open_frame *frame = &thread->frames[--thread->depth];
		struct flow_event *event =
			emit(inlining, cause, FLOW_RETURN, frame->scope, thread->depth);
		event->duration = now.clock != FLOW_NO_DURATION
					  ? elapsed(frame->start.clock, now.clock)
					  : elapsed(frame->start.frame_age, now.frame_age);
		event->had_overhead = cause->overhead != frame->overhead;
	}
	uint32_t count = inline_scope_depth(target) - inline_scope_depth(common);
	reserve_frames(thread, count);
	for (uint32_t i = count; i && target; i--, target = target->call.scope)
		thread->frames[thread->depth + i - 1] =
			(struct open_frame){ target, now, cause->overhead };
	for (; count; count--, thread->depth++) {
		const struct inline_scope *scope = thread->frames[thread->depth].scope;
		emit(inlining, cause, FLOW_CALL, scope, thread->depth)->site = &scope->call;
	}
}

static struct cause cause_of(const struct flow_event *event, bool is_inferred)
{
	return (struct cause){
		.time = event->time,
		.overhead = event->overhead,
		.thread = event->thread,
		.from = is_inferred ? 0 : event->from,
		.to = is_inferred ? 0 : event->to,
		.cpu = event->cpu,
		.is_uncertain = event->is_uncertain,
		.is_inferred = is_inferred,
	};
}

static inline void infer_scope(struct inlining *inlining, struct thread_frames *thread,
			       const struct flow_event *event, const struct inline_scope *target)
{
	if (G_LIKELY(innermost_scope(thread) == target))
		return;
	const struct cause cause = cause_of(event, true);
	change_scope(inlining, thread, &cause, target, unseen);
}

static void leave_real_frame(struct inlining *inlining, struct thread_frames *thread,
			     const struct flow_event *event)
{
	if (event->kind == FRAME_INFERRED) {
		infer_scope(inlining, thread, event, NULL);
	} else if (innermost_scope(thread)) {
		const struct cause cause = cause_of(event, false);
		uint64_t clock =
			inlining->counts_instructions ? FLOW_NO_DURATION : flow_event_clock(event);
		change_scope(inlining, thread, &cause, NULL,
			     (struct timestamp){ clock, event->duration });
	}
	thread->depth -= thread->depth > 0;
}

/* The site of a tail call lies in the frame that has just been left. */
static bool site_tells_scope(const struct inlining *inlining, const struct flow_event *call)
{
	return call->site && call->kind != FRAME_TAIL &&
	       !(inlining->lacks_brief_scopes && call->kind == FRAME_INSTRUCTION);
}

static void take_event(struct inlining *inlining, const struct flow_event *event)
{
	struct thread_frames *thread = visit_thread(inlining, event->thread, event->overhead);
	if (event->type == FLOW_CALL && site_tells_scope(inlining, event))
		infer_scope(inlining, thread, event, event->site->scope);
	else if (event->type == FLOW_RETURN)
		leave_real_frame(inlining, thread, event);
	else if (event->type == FLOW_EXEC || event->type == FLOW_EXIT)
		infer_scope(inlining, thread, event, NULL);
	struct flow_event *copy = flow_batch_add(&inlining->out);
	*copy = *event;
	copy->depth = thread->depth;
	if (event->type == FLOW_CALL) {
		reserve_frames(thread, 1);
		thread->frames[thread->depth++].scope = NULL;
	} else if (event->type == FLOW_EXIT) {
		g_queue_unlink(&inlining->threads, &thread->link);
		g_hash_table_remove(inlining->by_tid, GINT_TO_POINTER(event->thread->tid));
		inlining->last = NULL;
	}
}

void inlining_apply(struct inlining *inlining, struct flow_batch *batch)
{
	size_t next = 0;
	inlining->out.count = 0;
	for (size_t i = 0; i < inlining->note_count; i++) {
		const struct scope_change *note = &inlining->notes[i];
		while (next < note->position)
			take_event(inlining, &batch->events[next++]);
		struct thread_frames *thread =
			visit_thread(inlining, note->cause.thread, note->cause.overhead);
		if (innermost_scope(thread) != note->scope)
			change_scope(inlining, thread, &note->cause, note->scope, note->when);
	}
	while (next < batch->count)
		take_event(inlining, &batch->events[next++]);
	inlining->note_count = 0;
	flow_batch_swap_events(batch, &inlining->out);
}

void inlining_finish(struct inlining *inlining, struct flow_batch *batch, uint64_t time)
{
	flow_batch_swap_events(batch, &inlining->out);
	for (const GList *link = inlining->threads.head; link; link = link->next) {
		struct thread_frames *thread = link->data;
		const struct flow_event end = { .time = time,
						.overhead = thread->overhead,
						.thread = thread->identity };
		infer_scope(inlining, thread, &end, NULL);
	}
	flow_batch_swap_events(batch, &inlining->out);
}

#include "flow/inlining.h"

/* When a thread changes scope. FLOW_NO_DURATION stands for an unknown value. */
struct timestamp {
	uint64_t clock;	    /* see call_stack_clock() */
	uint64_t frame_age; /* the same, counted from the start of the real frame */
};

static const struct timestamp unseen = { FLOW_NO_DURATION, FLOW_NO_DURATION };

struct scope_change {
	size_t position; /* the index of the event that follows */
	const struct inline_scope *scope;
	struct timestamp when;
	struct flow_event event; /* gives the thread, the time and the addresses */
};

struct open_frame {
	const struct inline_scope *scope; /* NULL for a real frame */
	struct timestamp start;
	uint64_t overhead; /* of the thread, at the start */
};

struct thread_frames {
	GArray *frames; /* of struct open_frame, outermost first */
	const struct thread_identity *identity;
	uint64_t overhead; /* at its last event */
	GList link;
};

struct inlining {
	bool counts_instructions;
	GArray *notes;
	GHashTable *by_tid;
	GQueue threads; /* the same, in order of appearance */
	struct thread_frames *last;
	/* Only its events are used; they change places with a batch's. */
	struct flow_batch out;
};

static void destroy_frames(void *thread)
{
	g_array_unref(((struct thread_frames *)thread)->frames);
	g_free(thread);
}

struct inlining *inlining_create(bool counts_instructions)
{
	struct inlining *inlining = g_new(struct inlining, 1);
	*inlining = (struct inlining){
		.counts_instructions = counts_instructions,
		.notes = g_array_new(false, false, sizeof(struct scope_change)),
		.by_tid = g_hash_table_new_full(NULL, NULL, NULL, destroy_frames),
	};
	return inlining;
}

void inlining_destroy(struct inlining *inlining)
{
	if (!inlining)
		return;
	g_array_unref(inlining->notes);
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
	const struct scope_change note = {
		.position = stack->output->batch->count,
		.scope = scope,
		.when = { clock, elapsed(top ? top->enter_time : FLOW_NO_DURATION, clock) },
		.event = { .time = branch->time,
			   .overhead = stack->overhead,
			   .thread = stack->thread->identity,
			   .from = branch->from,
			   .to = branch->to,
			   .cpu = stack->cpu,
			   .is_inferred_inline = is_inferred },
	};
	g_array_append_val(inlining->notes, note);
}

size_t inlining_pending(const struct inlining *inlining)
{
	return inlining->notes->len;
}

static GArray *frames_of(struct inlining *inlining, const struct thread_identity *identity)
{
	if (inlining->last && inlining->last->identity == identity)
		return inlining->last->frames;
	void *key = GINT_TO_POINTER(identity->tid);
	struct thread_frames *thread = g_hash_table_lookup(inlining->by_tid, key);
	if (!thread) {
		thread = g_new(struct thread_frames, 1);
		thread->frames = g_array_new(false, false, sizeof(struct open_frame));
		g_hash_table_insert(inlining->by_tid, key, thread);
		thread->link = (GList){ .data = thread };
		g_queue_push_tail_link(&inlining->threads, &thread->link);
	}
	thread->identity = identity;
	inlining->last = thread;
	return thread->frames;
}

static const struct inline_scope *innermost_scope(const GArray *frames)
{
	return frames->len ? g_array_index(frames, struct open_frame, frames->len - 1).scope : NULL;
}

static uint32_t depth_of(const struct inline_scope *scope)
{
	return scope ? scope->depth : 0;
}

static const struct inline_scope *ancestor_at(const struct inline_scope *scope, uint32_t depth)
{
	while (scope && scope->depth > depth)
		scope = scope->call.scope;
	return scope;
}

static struct flow_event *emit(struct inlining *inlining, const struct flow_event *cause,
			       enum flow_type type, const struct inline_scope *scope,
			       uint32_t depth)
{
	struct flow_event *event = flow_batch_add(&inlining->out);
	*event = (struct flow_event){
		.time = cause->time,
		.overhead = cause->overhead,
		.thread = cause->thread,
		.function = scope->function,
		.from = cause->is_inferred_inline ? 0 : cause->from,
		.to = cause->is_inferred_inline ? 0 : cause->to,
		.depth = depth,
		.cpu = cause->cpu,
		.type = (uint8_t)type,
		.kind = FRAME_INLINE,
		.is_uncertain = cause->is_uncertain,
		.is_inferred_inline = cause->is_inferred_inline,
	};
	return event;
}

/* Closes and opens inlined frames until the thread's innermost real frame is in `target`. */
static void change_scope(struct inlining *inlining, const struct flow_event *cause,
			 const struct inline_scope *target, struct timestamp now)
{
	GArray *frames = frames_of(inlining, cause->thread);
	inlining->last->overhead = cause->overhead;
	const struct inline_scope *scope;
	while ((scope = innermost_scope(frames)) && scope != ancestor_at(target, scope->depth)) {
		const struct open_frame frame =
			g_array_index(frames, struct open_frame, frames->len - 1);
		g_array_set_size(frames, frames->len - 1);
		struct flow_event *event = emit(inlining, cause, FLOW_RETURN, scope, frames->len);
		event->duration = now.clock != FLOW_NO_DURATION
					  ? elapsed(frame.start.clock, now.clock)
					  : elapsed(frame.start.frame_age, now.frame_age);
		event->had_overhead = cause->overhead != frame.overhead;
	}
	while (target && scope != target) {
		uint32_t depth = depth_of(scope) + 1;
		for (scope = target; scope->call.scope && scope->depth > depth;)
			scope = scope->call.scope;
		const struct open_frame frame = { scope, now, cause->overhead };
		emit(inlining, cause, FLOW_CALL, frame.scope, frames->len)->site =
			&frame.scope->call;
		g_array_append_val(frames, frame);
	}
}

static void infer_scope(struct inlining *inlining, struct flow_event cause,
			const struct inline_scope *target)
{
	cause.is_inferred_inline = true;
	change_scope(inlining, &cause, target, unseen);
}

static void leave_real_frame(struct inlining *inlining, const struct flow_event *event)
{
	const struct timestamp now = { inlining->counts_instructions ? FLOW_NO_DURATION
								     : flow_event_clock(event),
				       event->duration };
	if (event->kind == FRAME_INFERRED)
		infer_scope(inlining, *event, NULL);
	else
		change_scope(inlining, event, NULL, now);
}

static void take_event(struct inlining *inlining, const struct flow_event *event)
{
	GArray *frames = frames_of(inlining, event->thread);
	inlining->last->overhead = event->overhead;
	/* The site of a tail call lies in the frame that has just been left. */
	if (event->type == FLOW_CALL && event->site && event->kind != FRAME_TAIL) {
		infer_scope(inlining, *event, event->site->scope);
	} else if (event->type == FLOW_RETURN) {
		leave_real_frame(inlining, event);
		g_array_set_size(frames, frames->len - (frames->len > 0));
	} else if (event->type == FLOW_EXEC || event->type == FLOW_EXIT) {
		infer_scope(inlining, *event, NULL);
	}
	struct flow_event *copy = flow_batch_add(&inlining->out);
	*copy = *event;
	copy->depth = frames->len;
	if (event->type == FLOW_CALL)
		g_array_append_val(frames, (struct open_frame){ 0 });
	if (event->type == FLOW_EXIT) {
		g_queue_unlink(&inlining->threads, &inlining->last->link);
		g_hash_table_remove(inlining->by_tid, GINT_TO_POINTER(event->thread->tid));
		inlining->last = NULL;
	}
}

void inlining_apply(struct inlining *inlining, struct flow_batch *batch)
{
	size_t next = 0;
	inlining->out.count = 0;
	for (guint i = 0; i < inlining->notes->len; i++) {
		const struct scope_change *note =
			&g_array_index(inlining->notes, struct scope_change, i);
		while (next < note->position)
			take_event(inlining, &batch->events[next++]);
		change_scope(inlining, &note->event, note->scope, note->when);
	}
	while (next < batch->count)
		take_event(inlining, &batch->events[next++]);
	g_array_set_size(inlining->notes, 0);
	flow_batch_swap_events(batch, &inlining->out);
}

void inlining_finish(struct inlining *inlining, struct flow_batch *batch, uint64_t time)
{
	flow_batch_swap_events(batch, &inlining->out);
	for (const GList *link = inlining->threads.head; link; link = link->next) {
		const struct thread_frames *thread = link->data;
		infer_scope(inlining,
			    (struct flow_event){ .time = time,
						 .overhead = thread->overhead,
						 .thread = thread->identity },
			    NULL);
	}
	flow_batch_swap_events(batch, &inlining->out);
}

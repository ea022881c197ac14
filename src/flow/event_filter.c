#include "flow/event_filter.h"

#include "flow/name_set.h"
#include "flow/origin.h"
#include "flow/path_filter.h"

struct filtered_frame {
	/* Only of a frame that is held back. */
	struct flow_event call;
	/* A reference that keeps the values of `call`, or NULL. */
	struct call_values *held_values;
	/* It passes the filters on frames, and is shown now or once something in it is. */
	bool is_eligible, is_shown;
	/* It is an outermost call of a `from` function, or of a `hidden` one. */
	bool is_from_call, starts_hiding;
	/* It is a `from` call inside a hidden one. */
	bool suspends_hiding;
	/* It lies outside the `from` calls, and becomes eligible if it makes one. */
	bool is_caller;
	bool is_in_library;
	/* It has left by a FLOW_TAIL_JUMP while held back. */
	bool has_jumped;
	/* Eligible frames that count towards the filter's depth, this one included. */
	uint32_t filter_depth;
};

struct thread_filter_state {
	/* The identity that `is_selected` was computed for. */
	const struct thread_identity *identity;
	bool is_selected, is_hiding, showed_syscall;
	struct filtered_frame *frames;
	uint32_t depth, capacity;
	/* By depth: the jumps (struct flow_event) of frames that `has_jumped`; or NULL. */
	GArray *jumps;
	/* How many open frames are shown; the depth below which none is held back. */
	uint32_t shown_depth, first_held;
	/* The number of the `from` call that the thread is in, or 0. */
	uint64_t from_call;
	/* That call is not one of `picked_calls`. */
	bool is_passed_over;
	/* It was forked inside this `from` call of `creator`, and is shown while that lasts. */
	uint64_t creator_call;
	struct thread_filter_state *creator;
	/* Another thread's `creator` points to it, so it outlives its own. */
	bool is_creator;
};

struct event_filter {
	const struct flow_filter *filter;
	bool holds_back, times_frames;
	struct name_set *from, *hidden, *skipped;
	struct origins *origins;
	struct descriptors *paths;
	/* With `libraries`: the set of the names of the binaries seen. */
	GHashTable *binary_names;
	uint64_t from_calls;
	/* Some process ran where the recorder could not look for `from`. */
	bool has_untranslated;
	/* By thread_key(). */
	GHashTable *threads;
	struct thread_filter_state *recent;
	/* The binary last asked about, and the answers. */
	const struct binary *binary;
	bool binary_is_wanted, binary_is_library;
	struct flow_batch out;
	/* The batch at hand. */
	struct flow_batch *batch;
};

static void destroy_thread(void *data)
{
	struct thread_filter_state *thread = data;
	for (uint32_t i = 0; i < thread->depth; i++)
		g_clear_pointer(&thread->frames[i].held_values, call_values_unref);
	g_free(thread->frames);
	g_clear_pointer(&thread->jumps, g_array_unref);
	g_free(thread);
}

struct event_filter *event_filter_create(const struct flow_filter *filter, bool times_frames)
{
	if (!flow_filter_is_selective(filter) && !filter->hex_strings)
		return NULL;
	struct event_filter *stage = g_new(struct event_filter, 1);
	*stage = (struct event_filter){
		.filter = filter,
		.holds_back = filter->slower || flow_filter_seeks_syscalls(filter),
		.times_frames = times_frames && !flow_filter_seeks_syscalls(filter),
		.from = name_set_create(filter->from),
		.hidden = name_set_create(filter->hidden),
		.skipped = name_set_create(filter->skipped),
		.origins = origins_create(filter->sources),
		.paths = filter->paths ? descriptors_create() : NULL,
		.binary_names = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
		.binary_is_wanted = !filter->libraries,
	};
	return stage;
}

void event_filter_destroy(struct event_filter *stage)
{
	if (!stage)
		return;
	name_set_destroy(stage->from);
	name_set_destroy(stage->hidden);
	name_set_destroy(stage->skipped);
	origins_destroy(stage->origins);
	descriptors_destroy(stage->paths);
	g_hash_table_unref(stage->binary_names);
	g_hash_table_unref(stage->threads);
	flow_batch_deinit(&stage->out);
	g_free(stage);
}

static struct thread_filter_state *thread_of(struct event_filter *stage,
					     const struct thread_identity *identity)
{
	if (G_LIKELY(stage->recent && stage->recent->identity == identity))
		return stage->recent;
	struct thread_filter_state *thread =
		g_hash_table_lookup(stage->threads, thread_key(identity));
	if (!thread) {
		thread = g_new0(struct thread_filter_state, 1);
		g_hash_table_insert(stage->threads, thread_key(identity), thread);
	}
	if (thread->identity != identity)
		thread->is_selected = flow_filter_has_thread(stage->filter, identity);
	thread->identity = identity;
	return stage->recent = thread;
}

static bool is_in_scope(const struct event_filter *stage, const struct thread_filter_state *thread)
{
	bool is_all_wanted = stage->filter->keeps_callers && !stage->filter->trims_recording &&
			     !stage->filter->picked_calls;
	return thread->is_selected && !thread->is_hiding && !thread->is_passed_over &&
	       (!stage->from || is_all_wanted || thread->from_call ||
		(thread->creator && thread->creator->from_call == thread->creator_call &&
		 !thread->creator->is_passed_over));
}

static void show(struct event_filter *stage, const struct thread_filter_state *thread,
		 const struct flow_event *event)
{
	if (event->is_implied)
		return;
	struct flow_event *shown = flow_batch_add(&stage->out);
	*shown = *event;
	if (stage->filter->renumbers)
		shown->depth = thread->shown_depth;
}

static void show_frame(struct event_filter *stage, struct thread_filter_state *thread,
		       struct filtered_frame *frame, const struct flow_event *call)
{
	show(stage, thread, call);
	flow_batch_keep_values(stage->batch, call);
	frame->is_shown = true;
	thread->shown_depth++;
}

static void show_held_frames(struct event_filter *stage, struct thread_filter_state *thread)
{
	for (; stage->holds_back && thread->first_held < thread->depth; thread->first_held++) {
		struct filtered_frame *frame = &thread->frames[thread->first_held];
		if (frame->is_eligible && !frame->is_shown)
			show_frame(stage, thread, frame, &frame->call);
		if (frame->has_jumped)
			show(stage, thread,
			     &g_array_index(thread->jumps, struct flow_event, thread->first_held));
	}
}

static void classify_binary(struct event_filter *stage, const struct function *function)
{
	const struct binary *binary = function ? function->binary : NULL;
	if (binary == stage->binary)
		return;
	stage->binary = binary;
	if (binary && stage->filter->libraries)
		g_hash_table_add(stage->binary_names, (void *)binary_name(binary));
	stage->binary_is_wanted = flow_filter_has_library(stage->filter, binary);
	stage->binary_is_library = binary && (strstr(binary_name(binary), ".so") ||
					      g_str_equal(binary_name(binary), "[vdso]"));
}

/* Applies the filters that go by the function alone, and sets the frame's `is_in_library`. */
static bool wants_function(struct event_filter *stage, struct filtered_frame *frame,
			   const struct function *function)
{
	const struct flow_filter *filter = stage->filter;
	if (filter->libraries || filter->hides_library_internals)
		classify_binary(stage, function);
	frame->is_in_library =
		filter->hides_library_internals &&
		(stage->binary_is_library || origins_is_standard(stage->origins, function));
	bool is_skipped = stage->skipped && name_set_has(stage->skipped, function);
	bool has_source = !filter->sources || origins_has_source(stage->origins, function);
	return stage->binary_is_wanted && has_source && !is_skipped;
}

static void enter_scopes(struct event_filter *stage, struct thread_filter_state *thread,
			 struct filtered_frame *frame, const struct flow_event *call)
{
	const struct function *function = call->function;
	bool was_matched = stage->filter->trims_recording && call->is_from_call;
	uint64_t count = stage->filter->from_count;
	bool is_hidden = stage->hidden && name_set_has(stage->hidden, function);
	frame->starts_hiding = is_hidden && !thread->is_hiding;
	if (thread->from_call)
		name_set_notice(stage->from, function);
	frame->is_from_call = stage->from && !thread->from_call &&
			      (was_matched || name_set_has(stage->from, function)) &&
			      thread->is_selected && !is_hidden &&
			      (!count || stage->from_calls < count);
	frame->suspends_hiding = frame->is_from_call && thread->is_hiding;
	thread->is_hiding = (thread->is_hiding || is_hidden) && !frame->is_from_call;
	if (!frame->is_from_call)
		return;
	thread->from_call = ++stage->from_calls;
	GHashTable *picked = stage->filter->picked_calls;
	thread->is_passed_over =
		picked && !g_hash_table_contains(picked, GUINT_TO_POINTER(thread->from_call));
}

static void admit_callers(struct event_filter *stage, struct thread_filter_state *thread)
{
	for (uint32_t i = 0; i + 1 < thread->depth; i++) {
		struct filtered_frame *frame = &thread->frames[i];
		if (!frame->is_caller)
			continue;
		frame->is_caller = false;
		frame->is_eligible = true;
		thread->first_held = MIN(thread->first_held, i);
		if (!stage->holds_back)
			show_frame(stage, thread, frame, &frame->call);
	}
}

static void take_call(struct event_filter *stage, struct thread_filter_state *thread,
		      const struct flow_event *event)
{
	const struct flow_filter *filter = stage->filter;
	if (thread->depth == thread->capacity) {
		thread->capacity = MAX(2 * thread->capacity, 16);
		thread->frames = g_renew(struct filtered_frame, thread->frames, thread->capacity);
	}
	struct filtered_frame *frame = &thread->frames[thread->depth++];
	const struct filtered_frame *caller = thread->depth > 1 ? frame - 1 : NULL;
	enter_scopes(stage, thread, frame, event);
	struct flow_event numbered;
	if (frame->is_from_call) {
		numbered = *event;
		numbered.is_numbered = true;
		numbered.serial = (uint32_t)thread->from_call;
		event = &numbered;
	}
	if (frame->is_from_call && filter->trims_recording && !thread->is_passed_over)
		admit_callers(stage, thread);
	bool is_wanted = wants_function(stage, frame, event->function);

	uint32_t filter_depth = caller && !frame->is_from_call ? caller->filter_depth : 0;
	bool is_above_from =
		filter->keeps_callers && !thread->from_call && flow_event_is_inferred(event);
	bool is_internal = frame->is_in_library && !frame->is_from_call &&
			   ((caller && caller->is_in_library) ||
			    origins_is_boilerplate(stage->origins, event->function));
	frame->is_shown = frame->has_jumped = false;
	frame->is_eligible = is_in_scope(stage, thread) && is_wanted && !is_internal &&
			     (!filter->depth || filter_depth < filter->depth);
	frame->filter_depth = filter_depth + (frame->is_eligible && !is_above_from);
	frame->is_caller = filter->trims_recording && thread->is_selected && !thread->is_hiding &&
			   !is_in_scope(stage, thread) && is_wanted && !is_internal;
	frame->held_values = event->has_values ? call_values_ref(event->values) : NULL;
	if (frame->is_caller || (frame->is_eligible && stage->holds_back))
		frame->call = *event;
	else if (frame->is_eligible)
		show_frame(stage, thread, frame, event);
}

/* How long a frame was open, in the unit of `slower`. */
static uint64_t measure(const struct flow_filter *filter, const struct flow_event *call,
			const struct flow_event *end)
{
	if (filter->slower_counts_instructions)
		return end->duration == FLOW_NO_DURATION ? 0 : end->duration;
	return flow_event_clock(end) - flow_event_clock(call);
}

static void take_return(struct event_filter *stage, struct thread_filter_state *thread,
			const struct flow_event *event)
{
	if (!thread->depth)
		return;
	struct filtered_frame *frame = &thread->frames[thread->depth - 1];
	if (stage->filter->slower && stage->times_frames && frame->is_eligible &&
	    measure(stage->filter, &frame->call, event) >= stage->filter->slower)
		show_held_frames(stage, thread);
	g_clear_pointer(&frame->held_values, call_values_unref);
	thread->depth--;
	thread->first_held = MIN(thread->first_held, thread->depth);
	if (frame->is_from_call) {
		thread->from_call = 0;
		thread->is_passed_over = false;
	}
	if (frame->starts_hiding || frame->suspends_hiding)
		thread->is_hiding = frame->suspends_hiding;
	if (frame->is_shown) {
		thread->shown_depth--;
		show(stage, thread, event);
	}
}

/* The frame stays open for the filters, but is shown as having returned. */
static void take_tail_jump(struct event_filter *stage, struct thread_filter_state *thread,
			   struct flow_event jump)
{
	struct filtered_frame *frame = &thread->frames[thread->depth - 1];
	jump.type = FLOW_RETURN;
	frame->is_caller = false;
	if (frame->is_shown) {
		show(stage, thread, &jump);
	} else if (frame->is_eligible) {
		if (!thread->jumps)
			thread->jumps = g_array_new(false, false, sizeof(jump));
		g_array_set_size(thread->jumps, thread->depth);
		g_array_index(thread->jumps, struct flow_event, thread->depth - 1) = jump;
		frame->has_jumped = true;
	}
}

static void take_syscall(struct event_filter *stage, struct thread_filter_state *thread,
			 const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	bool is_entry = event->type == FLOW_SYSCALL;
	bool is_wanted = !is_entry && thread->showed_syscall;
	if (is_entry || syscall->is_resumed) {
		bool has_path =
			!stage->paths ||
			(syscall && path_filter_matches(stage->filter->paths, stage->paths,
							event->thread->pid, &syscall->call));
		is_wanted |= has_path && is_in_scope(stage, thread) &&
			     flow_filter_has_syscall(stage->filter, syscall);
	}
	thread->showed_syscall = is_entry && is_wanted;
	if (!is_wanted)
		return;
	show_held_frames(stage, thread);
	if (!stage->filter->hides_syscalls)
		show(stage, thread, event);
}

static void take_fork(struct event_filter *stage, struct thread_filter_state *thread,
		      const struct flow_event *event)
{
	struct thread_filter_state *parent = thread_of(stage, event->parent);
	/* The child returns from its parent's syscall. */
	thread->showed_syscall =
		parent->showed_syscall && thread->is_selected && !stage->holds_back;
	parent->is_creator |= parent->from_call != 0;
	thread->creator = parent->from_call ? parent : parent->creator;
	thread->creator_call = parent->from_call ? parent->from_call : parent->creator_call;
	if (stage->paths)
		descriptors_fork(stage->paths, event->parent->pid, event->thread->pid);
}

static bool shows_other(const struct event_filter *stage, const struct thread_filter_state *thread,
			const struct flow_event *event)
{
	const struct flow_filter *filter = stage->filter;
	if (event->type == FLOW_GAP || event->type == FLOW_SNAPSHOT)
		return true;
	if (!is_in_scope(stage, thread))
		return false;
	if (event->type == FLOW_OFF_CPU)
		return !flow_filter_seeks_syscalls(filter) && event->duration >= filter->slower;
	if (event->type == FLOW_RAW_BRANCH)
		return !stage->holds_back &&
		       (!thread->depth || thread->frames[thread->depth - 1].is_shown);
	if (event->type == FLOW_SIGNAL && (unsigned)event->signal->number - 1 < 64 &&
	    filter->hidden_signals >> (event->signal->number - 1) & 1)
		return false;
	/* A program's bad end is a failure too. */
	if (event->type == FLOW_EXIT && filter->wants_failures && event->wait_status > 0)
		return true;
	return !filter->wants_failures && !filter->paths && !filter->slower;
}

static void take_other(struct event_filter *stage, struct thread_filter_state *thread,
		       const struct flow_event *event)
{
	if (event->type == FLOW_FORK)
		take_fork(stage, thread, event);
	else if (event->type == FLOW_EXEC && stage->paths)
		descriptors_exec(stage->paths, event->thread->pid);
	else if (event->type == FLOW_GAP)
		stage->has_untranslated |= event->gap->reason == GAP_UNTRANSLATED;
	if (!shows_other(stage, thread, event))
		return;
	if (event->type == FLOW_SNAPSHOT || event->type == FLOW_FOUND ||
	    event->type == FLOW_OFF_CPU)
		show_held_frames(stage, thread);
	show(stage, thread, event);
}

/* The timeline's own records must not change, so events get copies. */
static void restyle_syscalls(const struct flow_filter *filter, struct flow_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct flow_event *event = &batch->events[i];
		if ((event->type != FLOW_SYSCALL && event->type != FLOW_SYSCALL_EXIT) ||
		    !event->syscall)
			continue;
		struct syscall_record *copy =
			filter->hides_descriptor_paths
				? syscall_record_copy_without_paths(event->syscall)
				: syscall_record_copy(event->syscall);
		copy->call.hex_strings = filter->hex_strings;
		event->syscall = flow_batch_keep_syscall(batch, copy);
		syscall_record_unref(copy);
	}
}

void event_filter_apply(struct event_filter *stage, struct flow_batch *batch)
{
	stage->out.count = 0;
	stage->batch = batch;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct thread_filter_state *thread = thread_of(stage, event->thread);
		if (event->type == FLOW_CALL)
			take_call(stage, thread, event);
		else if (event->type == FLOW_RETURN)
			take_return(stage, thread, event);
		else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT)
			take_syscall(stage, thread, event);
		else if (event->type == FLOW_TAIL_JUMP)
			take_tail_jump(stage, thread, *event);
		else
			take_other(stage, thread, event);
		if (event->type == FLOW_EXIT && !thread->is_creator) {
			g_hash_table_remove(stage->threads, thread_key(event->thread));
			stage->recent = NULL;
		}
	}
	flow_batch_swap_events(batch, &stage->out);
	if (stage->filter->hides_descriptor_paths || stage->filter->hex_strings)
		restyle_syscalls(stage->filter, batch);
}

char *event_filter_explain_miss(const struct event_filter *stage)
{
	if (!stage || !stage->from)
		return NULL;
	bool recorder_has_judged =
		stage->filter->keeps_callers && (stage->from_calls || !stage->has_untranslated);
	return recorder_has_judged ? NULL : name_set_explain_miss(stage->from);
}

void event_filter_list_misses(const struct event_filter *stage, GPtrArray *lines)
{
	if (!stage)
		return;
	g_autofree char *failure = event_filter_explain_miss(stage);
	if (!failure && !stage->filter->keeps_callers)
		name_set_list_misses(stage->from, "--from", lines);
	name_set_list_misses(stage->hidden, "--hide", lines);
	name_set_list_misses(stage->skipped, "--skip", lines);
	origins_list_misses(stage->origins, lines);
	flow_filter_list_library_misses(stage->filter, stage->binary_names, lines);
}

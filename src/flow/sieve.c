#include "flow/sieve.h"

#include "flow/name_set.h"
#include "flow/path_watch.h"

struct sieved_frame {
	/* Only of a frame that is held back. */
	struct flow_event call;
	/* It passes the filters on frames, and is shown now or once something in it is. */
	bool is_eligible, is_shown;
	/* It is a call of `from`, or of `hidden`, and under no other. */
	bool is_origin, starts_hiding;
	bool is_in_library;
	/* Eligible frames that count towards the filter's depth, this one included. */
	uint32_t rank;
};

struct sieved_thread {
	/* Whom `is_selected` was worked out for. */
	const struct thread_identity *identity;
	bool is_selected, is_hiding, showed_syscall;
	struct sieved_frame *frames;
	uint32_t depth, capacity;
	/* Frames that are shown, and the outer ones of which none is held back. */
	uint32_t level, settled;
	/* The number of the call of `from` that it is in, and of the one that started it; or 0. */
	uint64_t call, birth_call;
	struct sieved_thread *host;
};

struct sieve {
	const struct flow_filter *filter;
	bool holds_back, times_frames;
	struct name_set *from, *hidden;
	struct path_watch *paths;
	uint64_t calls;
	/* By thread_key(). A thread stays after its exit, since others may have it as their host.
	 */
	GHashTable *threads;
	struct sieved_thread *recent;
	/* The binary last asked about, and the answers. */
	const struct binary *binary;
	bool binary_is_wanted, binary_is_library;
	struct flow_batch out;
};

static void destroy_thread(void *thread)
{
	g_free(((struct sieved_thread *)thread)->frames);
	g_free(thread);
}

struct sieve *sieve_create(const struct flow_filter *filter, bool times_frames)
{
	if (!flow_filter_is_selective(filter))
		return NULL;
	struct sieve *sieve = g_new(struct sieve, 1);
	*sieve = (struct sieve){
		.filter = filter,
		.holds_back = filter->slower || flow_filter_seeks_syscalls(filter),
		.times_frames = times_frames && !flow_filter_seeks_syscalls(filter),
		.from = name_set_create(filter->from),
		.hidden = name_set_create(filter->hidden),
		.paths = filter->paths ? path_watch_create(filter->paths) : NULL,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
		.binary_is_wanted = !filter->libraries,
	};
	return sieve;
}

void sieve_destroy(struct sieve *sieve)
{
	if (!sieve)
		return;
	name_set_destroy(sieve->from);
	name_set_destroy(sieve->hidden);
	path_watch_destroy(sieve->paths);
	g_hash_table_unref(sieve->threads);
	flow_batch_deinit(&sieve->out);
	g_free(sieve);
}

static struct sieved_thread *thread_of(struct sieve *sieve, const struct thread_identity *identity)
{
	if (G_LIKELY(sieve->recent && sieve->recent->identity == identity))
		return sieve->recent;
	struct sieved_thread *thread = g_hash_table_lookup(sieve->threads, thread_key(identity));
	if (!thread) {
		thread = g_new0(struct sieved_thread, 1);
		g_hash_table_insert(sieve->threads, thread_key(identity), thread);
	}
	if (thread->identity != identity)
		thread->is_selected = flow_filter_has_thread(sieve->filter, identity);
	thread->identity = identity;
	return sieve->recent = thread;
}

static bool is_in_scope(const struct sieve *sieve, const struct sieved_thread *thread)
{
	return thread->is_selected && !thread->is_hiding &&
	       (!sieve->from || sieve->filter->keeps_callers || thread->call ||
		(thread->host && thread->host->call == thread->birth_call));
}

static void show(struct sieve *sieve, const struct sieved_thread *thread,
		 const struct flow_event *event)
{
	struct flow_event *shown = flow_batch_add(&sieve->out);
	*shown = *event;
	if (sieve->filter->renumbers)
		shown->depth = thread->level;
}

static void show_frame(struct sieve *sieve, struct sieved_thread *thread,
		       struct sieved_frame *frame, const struct flow_event *call)
{
	show(sieve, thread, call);
	frame->is_shown = true;
	thread->level++;
}

static void show_held_frames(struct sieve *sieve, struct sieved_thread *thread)
{
	for (; sieve->holds_back && thread->settled < thread->depth; thread->settled++) {
		struct sieved_frame *frame = &thread->frames[thread->settled];
		if (frame->is_eligible)
			show_frame(sieve, thread, frame, &frame->call);
	}
}

static void look_at_binary(struct sieve *sieve, const struct function *function)
{
	const struct binary *binary = function ? function->binary : NULL;
	if (binary == sieve->binary)
		return;
	sieve->binary = binary;
	sieve->binary_is_wanted = flow_filter_has_library(sieve->filter, binary);
	sieve->binary_is_library = binary && (strstr(binary_name(binary), ".so") ||
					      g_str_equal(binary_name(binary), "[vdso]"));
}

static void enter_scopes(struct sieve *sieve, struct sieved_thread *thread,
			 struct sieved_frame *frame, const struct function *function)
{
	uint64_t count = sieve->filter->from_count;
	frame->starts_hiding =
		sieve->hidden && !thread->is_hiding && name_set_has(sieve->hidden, function);
	thread->is_hiding |= frame->starts_hiding;
	frame->is_origin = sieve->from && !thread->call && name_set_has(sieve->from, function) &&
			   thread->is_selected && !thread->is_hiding &&
			   (!count || sieve->calls < count);
	if (frame->is_origin)
		thread->call = ++sieve->calls;
}

static void take_call(struct sieve *sieve, struct sieved_thread *thread,
		      const struct flow_event *event)
{
	const struct flow_filter *filter = sieve->filter;
	if (thread->depth == thread->capacity) {
		thread->capacity = MAX(2 * thread->capacity, 16);
		thread->frames = g_renew(struct sieved_frame, thread->frames, thread->capacity);
	}
	struct sieved_frame *frame = &thread->frames[thread->depth++];
	const struct sieved_frame *caller = thread->depth > 1 ? frame - 1 : NULL;
	enter_scopes(sieve, thread, frame, event->function);
	if (filter->libraries || filter->hides_library_internals)
		look_at_binary(sieve, event->function);

	uint32_t rank = caller && !frame->is_origin ? caller->rank : 0;
	bool is_above_origin =
		filter->keeps_callers && !thread->call && flow_event_is_inferred(event);
	bool is_internal = filter->hides_library_internals && sieve->binary_is_library && caller &&
			   caller->is_in_library && !frame->is_origin;
	frame->is_in_library = sieve->binary_is_library;
	frame->is_shown = false;
	frame->is_eligible = is_in_scope(sieve, thread) && sieve->binary_is_wanted &&
			     !is_internal && (!filter->depth || rank < filter->depth);
	frame->rank = rank + (frame->is_eligible && !is_above_origin);
	if (frame->is_eligible && sieve->holds_back)
		frame->call = *event;
	else if (frame->is_eligible)
		show_frame(sieve, thread, frame, event);
}

static void take_return(struct sieve *sieve, struct sieved_thread *thread,
			const struct flow_event *event)
{
	if (!thread->depth)
		return;
	const struct sieved_frame *frame = &thread->frames[thread->depth - 1];
	if (sieve->filter->slower && sieve->times_frames && frame->is_eligible &&
	    event->time - frame->call.time >= sieve->filter->slower)
		show_held_frames(sieve, thread);
	thread->depth--;
	thread->settled = MIN(thread->settled, thread->depth);
	if (frame->is_origin)
		thread->call = 0;
	if (frame->starts_hiding)
		thread->is_hiding = false;
	if (frame->is_shown) {
		thread->level--;
		show(sieve, thread, event);
	}
}

static void take_syscall(struct sieve *sieve, struct sieved_thread *thread,
			 const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	bool is_entry = event->type == FLOW_SYSCALL;
	bool is_wanted = !is_entry && thread->showed_syscall;
	if (is_entry || syscall->is_resumed) {
		bool has_path = !sieve->paths ||
				(syscall && path_watch_takes(sieve->paths, event->thread->pid,
							     &syscall->call));
		is_wanted |= has_path && is_in_scope(sieve, thread) &&
			     flow_filter_has_syscall(sieve->filter, syscall);
	}
	thread->showed_syscall = is_entry && is_wanted;
	if (!is_wanted)
		return;
	show_held_frames(sieve, thread);
	show(sieve, thread, event);
}

static void take_fork(struct sieve *sieve, struct sieved_thread *thread,
		      const struct flow_event *event)
{
	struct sieved_thread *parent = thread_of(sieve, event->parent);
	thread->host = parent->call ? parent : parent->host;
	thread->birth_call = parent->call ? parent->call : parent->birth_call;
	if (sieve->paths)
		path_watch_fork(sieve->paths, event->parent->pid, event->thread->pid);
}

static bool shows_remark(const struct sieve *sieve, const struct sieved_thread *thread,
			 const struct flow_event *event)
{
	const struct flow_filter *filter = sieve->filter;
	if (event->type == FLOW_GAP || event->type == FLOW_SNAPSHOT)
		return true;
	if (!is_in_scope(sieve, thread))
		return false;
	if (event->type == FLOW_RAW_BRANCH)
		return !sieve->holds_back &&
		       (!thread->depth || thread->frames[thread->depth - 1].is_shown);
	return !filter->wants_failures && !filter->paths && !filter->slower;
}

static void take_remark(struct sieve *sieve, struct sieved_thread *thread,
			const struct flow_event *event)
{
	if (event->type == FLOW_FORK)
		take_fork(sieve, thread, event);
	else if (event->type == FLOW_EXEC && sieve->paths)
		path_watch_exec(sieve->paths, event->thread->pid);
	if (!shows_remark(sieve, thread, event))
		return;
	if (event->type == FLOW_SNAPSHOT)
		show_held_frames(sieve, thread);
	show(sieve, thread, event);
}

void sieve_apply(struct sieve *sieve, struct flow_batch *batch)
{
	sieve->out.count = 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct sieved_thread *thread = thread_of(sieve, event->thread);
		if (event->type == FLOW_CALL)
			take_call(sieve, thread, event);
		else if (event->type == FLOW_RETURN)
			take_return(sieve, thread, event);
		else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT)
			take_syscall(sieve, thread, event);
		else
			take_remark(sieve, thread, event);
	}
	flow_batch_swap_events(batch, &sieve->out);
}

char *sieve_explain_miss(const struct sieve *sieve)
{
	return sieve && sieve->from && !sieve->filter->keeps_callers
		       ? name_set_explain_miss(sieve->from)
		       : NULL;
}

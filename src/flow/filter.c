#include "flow/filter.h"

#include "flow/name_set.h"

struct sieved_frame {
	bool is_shown;
	/* It is a call of `from`, and under no other. */
	bool is_origin;
};

struct sieved_thread {
	/* Whom `is_selected` was worked out for. */
	const struct thread_identity *identity;
	bool is_selected;
	GArray *frames;
	/* Those of them that are shown. */
	uint32_t level;
	/* The number of the call of `from` that it is in, and of the one that started it; or 0. */
	uint64_t call, birth_call;
	struct sieved_thread *host;
};

struct sieve {
	struct flow_filter filter;
	struct name_set *from;
	uint64_t calls;
	/* By tid. A thread stays after its exit, since others may have it as their host. */
	GHashTable *threads;
	struct sieved_thread *recent;
	struct flow_batch out;
};

static void destroy_thread(void *pointer)
{
	struct sieved_thread *thread = pointer;
	g_array_unref(thread->frames);
	g_free(thread);
}

struct sieve *sieve_create(const struct flow_filter *filter)
{
	if (!filter->cgroups && !filter->from)
		return NULL;
	struct sieve *sieve = g_new(struct sieve, 1);
	*sieve = (struct sieve){
		.filter = *filter,
		.from = name_set_create(filter->from),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
	};
	return sieve;
}

void sieve_destroy(struct sieve *sieve)
{
	if (!sieve)
		return;
	name_set_destroy(sieve->from);
	g_hash_table_unref(sieve->threads);
	flow_batch_deinit(&sieve->out);
	g_free(sieve);
}

static bool is_within(const char *path, const char *ancestor)
{
	path += strspn(path, "/");
	ancestor += strspn(ancestor, "/");
	size_t length = strlen(ancestor);
	while (length && ancestor[length - 1] == '/')
		length--;
	return !strncmp(path, ancestor, length) &&
	       (!length || !path[length] || path[length] == '/');
}

static bool selects_thread(const struct flow_filter *filter, const struct thread_identity *thread)
{
	for (char **cgroup = filter->cgroups; cgroup && thread->cgroup && *cgroup; cgroup++) {
		if (is_within(thread->cgroup, *cgroup))
			return true;
	}
	return !filter->cgroups;
}

static struct sieved_thread *thread_of(struct sieve *sieve, const struct thread_identity *identity)
{
	if (G_LIKELY(sieve->recent && sieve->recent->identity == identity))
		return sieve->recent;
	struct sieved_thread *thread =
		g_hash_table_lookup(sieve->threads, GINT_TO_POINTER(identity->tid));
	if (!thread) {
		thread = g_new0(struct sieved_thread, 1);
		thread->frames = g_array_new(false, false, sizeof(struct sieved_frame));
		g_hash_table_insert(sieve->threads, GINT_TO_POINTER(identity->tid), thread);
	}
	if (thread->identity != identity)
		thread->is_selected = selects_thread(&sieve->filter, identity);
	thread->identity = identity;
	return sieve->recent = thread;
}

static bool is_under_from(const struct sieved_thread *thread)
{
	return thread->call || (thread->host && thread->host->call == thread->birth_call);
}

static bool is_in_scope(const struct sieve *sieve, const struct sieved_thread *thread)
{
	return thread->is_selected &&
	       (!sieve->from || sieve->filter.keeps_callers || is_under_from(thread));
}

static void show(struct sieve *sieve, const struct sieved_thread *thread,
		 const struct flow_event *event)
{
	struct flow_event *shown = flow_batch_add(&sieve->out);
	*shown = *event;
	if (sieve->filter.renumbers)
		shown->depth = thread->level;
}

static void take_call(struct sieve *sieve, struct sieved_thread *thread,
		      const struct flow_event *event)
{
	const struct flow_filter *filter = &sieve->filter;
	struct sieved_frame frame = {
		.is_origin = !thread->call && name_set_has(sieve->from, event->function) &&
			     (!filter->from_count || sieve->calls < filter->from_count),
	};
	if (frame.is_origin)
		thread->call = ++sieve->calls;
	frame.is_shown = is_in_scope(sieve, thread);
	if (frame.is_shown) {
		show(sieve, thread, event);
		thread->level++;
	}
	g_array_append_val(thread->frames, frame);
}

static void take_return(struct sieve *sieve, struct sieved_thread *thread,
			const struct flow_event *event)
{
	if (!thread->frames->len)
		return;
	struct sieved_frame frame =
		g_array_index(thread->frames, struct sieved_frame, thread->frames->len - 1);
	g_array_set_size(thread->frames, thread->frames->len - 1);
	if (frame.is_origin)
		thread->call = 0;
	if (frame.is_shown) {
		thread->level--;
		show(sieve, thread, event);
	}
}

static void take_fork(struct sieve *sieve, struct sieved_thread *thread,
		      const struct flow_event *event)
{
	struct sieved_thread *parent = thread_of(sieve, event->parent);
	thread->host = parent->call ? parent : parent->host;
	thread->birth_call = parent->call ? parent->call : parent->birth_call;
}

void sieve_apply(struct sieve *sieve, struct flow_batch *batch)
{
	sieve->out.count = 0;
	for (const struct flow_event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		struct sieved_thread *thread = thread_of(sieve, event->thread);
		if (event->type == FLOW_FORK)
			take_fork(sieve, thread, event);
		if (event->type == FLOW_CALL)
			take_call(sieve, thread, event);
		else if (event->type == FLOW_RETURN)
			take_return(sieve, thread, event);
		else if (event->type == FLOW_GAP || is_in_scope(sieve, thread))
			show(sieve, thread, event);
	}
	flow_batch_swap_events(batch, &sieve->out);
}

char *sieve_explain_miss(const struct sieve *sieve)
{
	return sieve && sieve->from && !sieve->filter.keeps_callers
		       ? name_set_explain_miss(sieve->from)
		       : NULL;
}

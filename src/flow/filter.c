#include "flow/filter.h"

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

static bool shows_thread(const struct flow_filter *filter, const struct thread_identity *thread)
{
	for (char **cgroup = filter->cgroups; thread->cgroup && *cgroup; cgroup++) {
		if (is_within(thread->cgroup, *cgroup))
			return true;
	}
	return false;
}

void flow_filter_apply(const struct flow_filter *filter, struct flow_batch *batch)
{
	if (!filter->cgroups)
		return;
	const struct thread_identity *thread = NULL;
	bool is_shown = false;
	size_t kept = 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (event->thread != thread) {
			thread = event->thread;
			is_shown = shows_thread(filter, thread);
		}
		if (is_shown || event->type == FLOW_GAP)
			batch->events[kept++] = *event;
	}
	batch->count = kept;
}

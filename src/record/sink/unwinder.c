#include "record/sink/unwinder.h"

#include "perfdata/sample_tail.h"
#include "record/sink/known_tasks.h"
#include "record/sink/moved_code.h"
#include "record/sink/stack_walker.h"

enum { STACK_EVENT_FRAMES_MAX = 4000 };

/* A walk that stops in unknown code is tried again if /proc shows that code. */
static void walk_stack(struct sink *sink, const struct observation *observation)
{
	struct call_path *path = &sink->path;
	do
		stack_walk(sink_code_map(sink, observation->pid, observation->tid),
			   observation->user, STACK_WALK_FROM_SYSCALL, path);
	while (known_tasks_seek_code(sink->known_tasks, observation, path) ||
	       moved_code_check_path(sink, observation, path));
}

static void take_address(struct sink *sink, const struct observation *observation)
{
	struct call_path *path = &sink->path;
	path->is_complete = true;
	if (!observation->user)
		return;
	path->addresses[path->count++] = observation->user->registers[USER_IP];
	known_tasks_seek_code(sink->known_tasks, observation, path);
}

const struct call_path *unwinder_walk_syscall(struct sink *sink,
					      const struct observation *observation)
{
	sink->path.count = 0;
	sink->path.is_complete = false;
	if (observation->is_pathless)
		take_address(sink, observation);
	else if (!observation->is_exit && observation->user)
		walk_stack(sink, observation);
	return &sink->path;
}

const struct call_path *unwinder_add_frames(struct sink *sink, enum backlog_kind kind,
					    struct extension_event event,
					    const struct user_state *user)
{
	struct call_path *path = &sink->path;
	stack_walk(sink_code_map(sink, event.pid, event.tid), user, STACK_WALK_FROM_INSTRUCTION,
		   path);
	/* An event is ordered by its time only if it fits in one record. */
	size_t count = MIN(path->count, STACK_EVENT_FRAMES_MAX);
	if (count && path->addresses[count - 1] == PERF_CONTEXT_USER)
		count--;
	event.value = count;
	event.code |= (user->is_32_bit ? SAMPLE_TAIL_I386 : 0) |
		      (count < path->count || !path->is_complete ? SAMPLE_TAIL_STACK_CUT : 0);
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)&event, sizeof(event));
	g_byte_array_append(payload, (const uint8_t *)path->addresses, count * sizeof(uint64_t));
	store_event(&sink->store, kind, EXTENSION_EVENT_STACK, (const void *)payload->data,
		    payload->len);
	return path;
}

#include "timeline/side_items.h"

bool side_event_stands_for_call(struct recorded_thread *thread, const struct side_event *event)
{
	const struct syscall_call *call = &event->syscall->call;
	/* A new thread starts with an exit from clone or fork, which is shown in its parent. */
	bool is_birth = thread->is_leaving_clone && !call->result;
	thread->is_leaving_clone = false;
	return event->type == SIDE_SYSCALL || (!call->has_args && !is_birth);
}

bool side_event_to_item(struct threads *threads, const struct sideband *sideband,
			const struct side_event *event, uint64_t time, struct timeline_item *ret)
{
	struct recorded_thread *thread = threads_apply(threads, event);
	if (event->type == SIDE_SYSCALL || event->type == SIDE_SYSCALL_EXIT) {
		if (event->type == SIDE_SYSCALL && event->syscall->cgroup)
			threads_set_cgroup(threads, thread,
					   sideband_cgroup_name(sideband, event->syscall->cgroup));
		/* Syscalls are too many for clearing the whole item. */
		ret->type = side_event_stands_for_call(thread, event) ? TIMELINE_SYSCALL
								      : TIMELINE_SYSCALL_EXIT;
		ret->cpu = event->cpu;
		ret->thread = thread;
		ret->time = time;
		ret->follows_skipped_trace = ret->may_precede_values = false;
		ret->syscall = event->syscall;
		return true;
	}
	*ret = (struct timeline_item){ .thread = thread, .cpu = event->cpu, .time = time };
	switch (event->type) {
	case SIDE_CGROUP:
		threads_set_cgroup(threads, thread, sideband_cgroup_name(sideband, event->cgroup));
		return false;
	case SIDE_STACK:
		ret->type = TIMELINE_STACK;
		ret->stack = event->stack;
		thread->resume_address = 0;
		return true;
	case SIDE_FOUND:
		ret->type = TIMELINE_FOUND;
		ret->found = event->found;
		return true;
	case SIDE_SIGNAL:
		ret->type = TIMELINE_SIGNAL;
		ret->signal = event->signal;
		ret->signal.space = process_space(thread->process);
		return true;
	case SIDE_OVERHEAD:
		ret->type = TIMELINE_OVERHEAD;
		ret->overhead = event->overhead;
		return true;
	case SIDE_OFF_CPU:
		ret->type = TIMELINE_OFF_CPU;
		ret->off_cpu = event->off_cpu;
		return !thread->has_exited;
	case SIDE_STACK_MOVE:
		ret->type = TIMELINE_STACK_MOVE;
		ret->move = event->move;
		return true;
	case SIDE_VALUES:
		ret->type = TIMELINE_VALUES;
		ret->values = event->values;
		return true;
	case SIDE_SNAPSHOT:
		ret->type = TIMELINE_SNAPSHOT;
		ret->cause = event->cause;
		return true;
	case SIDE_UNSAVED:
		ret->type = TIMELINE_GAP;
		ret->gap = (struct gap){
			.reason = GAP_SNAPSHOT,
			.extent = event->lacks_trace ? GAP_IN_TRACE : GAP_IN_THREAD_RECORDS,
		};
		return true;
	case SIDE_UNTRANSLATED:
		ret->type = TIMELINE_GAP;
		ret->gap =
			(struct gap){ GAP_UNTRANSLATED, GAP_IN_TRACE, .problem = event->problem };
		return true;
	case SIDE_LIMIT:
		ret->type = TIMELINE_GAP;
		ret->gap = (struct gap){ GAP_LIMIT, GAP_IN_TRACE, .problem = event->problem };
		return true;
	case SIDE_FORK:
		ret->type = TIMELINE_FORK;
		ret->parent = threads_find(threads, event->parent.tid);
		return thread->is_leaving_clone && ret->parent;
	case SIDE_EXEC:
		ret->type = TIMELINE_EXEC;
		ret->parent = event->name.former_tid == event->tid
				      ? NULL
				      : threads_find(threads, event->name.former_tid);
		return true;
	case SIDE_EXIT:
		ret->type = TIMELINE_EXIT;
		return true;
	case SIDE_LOST:
	case SIDE_THREAD_LOST:
		ret->type = TIMELINE_GAP;
		ret->gap = (struct gap){
			.reason = GAP_LOST,
			.extent = event->type == SIDE_LOST ? GAP_IN_RECORDS : GAP_IN_THREAD_RECORDS,
			.records = event->lost,
		};
		return true;
	case SIDE_TRACE_PARTIAL:
		ret->type = TIMELINE_GAP;
		ret->gap = (struct gap){ .reason = GAP_VMX, .extent = GAP_IN_TRACE };
		return true;
	default:
		return false;
	}
}

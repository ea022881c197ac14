#include "record/synth/syscall_log.h"

bool syscall_log_selects(const struct syscall_log *log, const struct syscall_call *call)
{
	return call->has_args &&
	       (!log->selection || syscall_selection_has(log->selection, call->abi, call->nr));
}

struct observation syscall_log_observe(struct syscall_log *log, struct task_event at,
				       const struct syscall_call *call,
				       const struct capture_source *source)
{
	struct observation observation = {
		at.time, at.pid, at.tid, at.cpu, call->has_result, *call
	};
	observation.call.has_args = !call->has_result;
	if (source) {
		captures_take(&log->captures, call, syscall_capture_plan(call->abi, call->nr),
			      source);
		observation.call.captures = log->captures.items;
		observation.call.capture_count = log->captures.count;
	}
	return observation;
}

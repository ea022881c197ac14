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
	if (!source)
		return observation;
	captures_begin(&log->captures, call, source);
	while (captures_take(&log->captures, source, &observation.captures) && log->sink) {
		sink_add_captures(log->sink, &observation);
		observation.earlier_batches++;
	}
	return observation;
}

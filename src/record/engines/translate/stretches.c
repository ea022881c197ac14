#include "record/engines/translate/stretches.h"

#include "record/engines/translate/position.h"
#include "record/sink/unwinder.h"

#include <sys/syscall.h>

enum { SYSCALL_SIZE = 2, PAGE = 4096 };

uint32_t stretches_checkpoint_period(const struct sink *sink)
{
	const struct snapshots *snapshots = sink->store.snapshots;
	return snapshots ? (uint32_t)backlog_stretch_size(snapshots->backlog) : 0;
}

/* The thread is in the runtime, which has saved the program's registers. */
static void add_frames(struct thread_log *log, uint64_t pc, uint64_t time, enum backlog_kind kind)
{
	const struct virtual_cpu *cpu = log->cpu;
	struct stop_log *stops = &log->output->stops;
	struct user_regs_struct registers = { 0 };
	position_restore_saved(log->state, pc, &registers);
	struct user_state user = tracee_memory_user_state(
		stops->memory, &(struct tracee){ .tid = cpu->tid }, &registers);
	user.is_32_bit = false;
	unwinder_add_frames(stops->sink, kind,
			    (struct extension_event){ time, cpu->pid, cpu->tid, -1 }, &user);
}

/*
 * A thread may stay blocked until all its trace is dropped. Should it wake meanwhile, it waits at a
 * checkpoint, and so leaves its stack as it is.
 */
static void add_blocked_frames(struct thread_log *log)
{
	if (!log->is_in_syscall || !log->entry_time)
		return;
	__atomic_store_n(&log->state->wants_checkpoint, true, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&log->state->head, __ATOMIC_SEQ_CST) != log->tail)
		return;
	add_frames(log, log->return_address - SYSCALL_SIZE, log->entry_time - 1,
		   BACKLOG_BLOCKED_FRAMES);
	log->entry_time = 0;
}

void stretches_end_if_full(struct trace_output *output, struct thread_log *const *logs,
			   size_t count)
{
	const struct snapshots *snapshots = output->stops.sink->store.snapshots;
	if (!snapshots || backlog_untraced_size(snapshots->backlog) + output->stretch_trace <
				  backlog_stretch_size(snapshots->backlog))
		return;
	for (size_t i = 0; i < count; i++)
		add_blocked_frames(logs[i]);
	virtual_cpus_write_all(output->cpus);
	output->stretch_trace = 0;
}

void stretches_ask_for_checkpoint(struct thread_log *log)
{
	if (log->cpu->wants_checkpoint)
		__atomic_store_n(&log->state->wants_checkpoint, true, __ATOMIC_RELAXED);
}

void stretches_add_checkpoint(struct thread_log *log)
{
	log->state->wants_checkpoint = false;
	if (log->is_damaged || pt_stream_is_enabled(log->cpu->stream) ||
	    !log->output->stops.sink->store.snapshots)
		return;
	add_frames(log, log->state->pc, virtual_cpus_now(log->output->cpus), BACKLOG_CHECKPOINT);
	virtual_cpu_mark_checkpoint(log->cpu);
}

void stretches_follow_unmapping(const struct thread_log *log)
{
	const struct syscall_call *call = &log->call;
	struct sink *sink = log->output->stops.sink;
	if (call->nr != SYS_munmap || call->abi != SYSCALL_ABI_X86_64 || call->result ||
	    !sink->store.snapshots)
		return;
	struct perfdata_writer_trailer trailer = thread_log_trailer(log);
	sink_forget_code(sink, &trailer, call->args[0],
			 call->args[0] + (call->args[1] + PAGE - 1) / PAGE * PAGE);
}

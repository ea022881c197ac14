#include "runtime/window.h"

#include "runtime/process.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"
#include "runtime/threads.h"

static void report(struct runtime_thread *thread, enum ring_record_type type)
{
	ring_commit(thread, ring_reserve(thread, type, 0), 0);
}

/* The tracer unwinds the callers, from a copy of the stack if it is known how much that takes. */
static void unmute(struct runtime_thread *thread, bool starts_call)
{
	uint64_t sp = thread->registers[RSP], size = LOAD(thread->window.stack_top) - sp;
	size = size <= STACK_COPY_MAX ? size : 0;
	struct ring_record *record =
		ring_reserve(thread, RING_UNMUTE, sizeof(struct ring_unmute) + size);
	struct ring_unmute *payload = (void *)(record + 1);
	memcpy(payload->registers, thread->registers, sizeof(payload->registers));
	payload->starts_call = starts_call;
	if (program_memory_read(thread, sp, payload + 1, size, false) < size)
		size = 0;
	record->size = (uint32_t)(sizeof(*payload) + size);
	thread->window.is_muted = false;
	thread->staged_size = thread->bytes_since_sync = thread->return_top = 0;
	ring_commit(thread, record, read_tsc());
	if (!size)
		ring_request(thread, REQUEST_READ);
}

bool window_open(struct runtime_thread *thread)
{
	struct thread_window *window = &thread->window;
	if (window->call_sp || LOAD(window->has_enough))
		return false;
	window->call_sp = thread->registers[RSP];
	if (window->is_muted)
		unmute(thread, true);
	report(thread, RING_CALL_BEGINS);
	return true;
}

void window_close(struct runtime_thread *thread, const struct open_call *call, bool has_returned)
{
	if (!call->is_suspended) {
		thread->window.call_sp = 0;
	} else if (has_returned) {
		thread->window.suspended_calls--;
		__atomic_fetch_sub(&process()->suspended_calls, 1, __ATOMIC_RELEASE);
	} else {
		/* Go moves stacks, so it may not be over. */
		return;
	}
	report(thread, RING_CALL_ENDS);
}

/* longjmp and exceptions copy the stack pointer from a register, and stay on their stack. */
void window_take_move(struct runtime_thread *thread, struct open_call *call, enum stack_move move)
{
	struct thread_window *window = &thread->window;
	uint64_t sp = thread->registers[RSP];
	if (move == STACK_MOVE_COPY && sp >= call->sp && sp <= LOAD(window->stack_top)) {
		window_close(thread, call, false);
		call->tag.is_from = false;
		window->is_leaving = true;
		return;
	}
	call->is_suspended = true;
	window->call_sp = 0;
	window->suspended_calls++;
	if (__atomic_fetch_add(&process()->suspended_calls, 1, __ATOMIC_SEQ_CST))
		return;
	lock_take(thread);
	threads_interrupt(thread);
	lock_release(thread);
}

void window_update(struct runtime_thread *thread)
{
	struct thread_window *window = &thread->window;
	bool is_wanted = window->call_sp || window->is_leaving || LOAD(window->follows_call) ||
			 LOAD(process()->suspended_calls);
	if (is_wanted && window->is_muted) {
		unmute(thread, false);
	} else if (!is_wanted && !window->is_muted) {
		ring_flush(thread, RING_STOP);
		report(thread, RING_MUTE);
		window->is_muted = true;
	}
}

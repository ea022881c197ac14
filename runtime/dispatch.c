/* Takes a thread that has left translated code, and finds where it goes on. */
#include "runtime/cache.h"
#include "runtime/entry.h"
#include "runtime/process.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"
#include "runtime/sites.h"
#include "runtime/syscalls.h"
#include "runtime/window.h"

#include <linux/mman.h>
#include <linux/rseq.h>
#include <signal.h>

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

enum { HUGE_PAGE = 2 << 20 };

static void start_process(void)
{
	uint32_t count = setup()->first_slot_count;
	for (uint32_t slot = 0; slot < count; slot++)
		process()->slots[slot] = (void *)((uintptr_t)setup()->control + slot_offset(slot));
	process()->slot_count = count;
	SYSTEM_CALL(madvise, RUNTIME_BASE, RUNTIME_END - RUNTIME_BASE, MADV_DONTDUMP);
	/* A small program is spared the clearing of huge pages. */
	const uint32_t areas[] = { RUNTIME_MARKS, RUNTIME_EXITS, RUNTIME_CODE, RUNTIME_END };
	for (size_t i = 0; i < 3; i++)
		SYSTEM_CALL(madvise, areas[i] + HUGE_PAGE, areas[i + 1] - areas[i] - HUGE_PAGE,
			    MADV_HUGEPAGE);
	SYSTEM_CALL(madvise, (uintptr_t)setup()->control, slot_offset(count), MADV_DONTDUMP);
	STORE(process()->has_started, true);
}

/* After an attach many threads start at once, and some by returning from a syscall. */
static void start_thread(struct runtime_thread *thread)
{
	thread->returns[0] = address_of(runtime_other_return);
	if (LOAD(process()->has_started))
		return;
	lock_take(thread);
	if (!process()->has_started)
		start_process();
	lock_release(thread);
}

/* Its trace is about to start, so it will see all code that is on record by now. */
static void join_epoch(struct runtime_thread *thread, uint32_t epoch)
{
	if (thread->epoch != epoch)
		memset(thread->recent_targets, 0, sizeof(thread->recent_targets));
	thread->epoch = epoch;
}

static void resume(struct runtime_thread *thread)
{
	syscalls_resume(thread);
	join_epoch(thread, LOAD(process()->epoch));
	ring_start(thread);
}

static void stage_target(struct runtime_thread *thread)
{
	uint64_t pc = thread->pc;
	bool is_canonical = (uint64_t)((int64_t)(pc << 16) >> 16) == pc;
	uint8_t *packet = thread->staged + thread->staged_size;
	*packet = is_canonical ? PACKET_TIP : PACKET_FULL_TIP;
	__builtin_memcpy(packet + 1, &pc, sizeof(pc));
	STORE(thread->staged_size, thread->staged_size + PACKET_TIP_SIZE + (is_canonical ? 0 : 2));
}

/* Decoders differ on what such a return does to their stacks, so no older call is trusted again. */
static void take_other_return(struct runtime_thread *thread)
{
	uint8_t *last = &thread->staged[thread->staged_size - 1];
	*last = *last >> 2 << 1;
	thread->staged_size -= *last == 2;
	/* A branch has the time of the stamp before its packet. */
	if (sites_is_timed_return(thread))
		ring_flush(thread, RING_BEFORE_BRANCH);
	stage_target(thread);
	thread->return_top = 0;
	sites_take_return(thread);
}

/* The kernel emulates these three functions, and their return. */
static void call_vsyscall(struct runtime_thread *thread)
{
	uint64_t *registers = thread->registers;
	uint64_t (*function)(uint64_t, uint64_t, uint64_t) = (typeof(function))thread->pc;
	uint64_t result = function(registers[RDI], registers[RSI], registers[RDX]);
	uint64_t return_address = *(const uint64_t *)registers[RSP];
	ring_flush(thread, RING_STOP);
	registers[RAX] = result;
	registers[RSP] += sizeof(return_address);
	thread->pc = return_address;
	ring_start(thread);
}

/*
 * The kernel restarts a critical section by its addresses, which those in the cache are not. A
 * section's first run ends in the runtime, before any link lets it run again.
 */
static void check_rseq(struct runtime_thread *thread)
{
	uint64_t address = 0;
	struct rseq_cs section;
	program_memory_read(thread, thread->rseq + offsetof(struct rseq, rseq_cs), &address,
			    sizeof(address), false);
	if (!address)
		return;
	thread->leave_cause = LEAVE_RSEQ;
	if (program_memory_read(thread, address, &section, sizeof(section), false) ==
		    sizeof(section) &&
	    thread->pc - section.start_ip < section.post_commit_offset) {
		ring_flush(thread, RING_STOP);
		thread->pc = section.abort_ip;
	}
}

/* False if the epoch has changed meanwhile. */
static bool try_to_enter_cache(struct runtime_thread *thread, struct arrival arrival)
{
	uint32_t epoch = LOAD(process()->epoch);
	if (epoch != thread->epoch) {
		join_epoch(thread, epoch);
		ring_flush(thread, RING_STOP);
		ring_start(thread);
	}
	if (setup()->has_from)
		window_update(thread);
	thread->target = cache_find(thread, arrival);
	/* Where there is no code, the jump itself raises the right signal. */
	if (!thread->target) {
		thread->target = thread->pc;
		return true;
	}
	if (thread->staged_size >= STAGED_LIMIT)
		ring_flush(thread, ring_sync_if_due(thread));
	__builtin_memset(thread->room, 1, STAGED_LIMIT / 256);
	EXCHANGE(thread->is_in_cache, true);
	if (LOAD(process()->epoch) != epoch) {
		STORE(thread->is_in_cache, false);
		return false;
	}
	if (thread->sites.is_at_site)
		sites_pass(thread);
	/* The trace stops after the jump. */
	if (thread->window.is_leaving)
		__builtin_memset(thread->room, 0, STAGED_LIMIT / 256);
	thread->window.is_leaving = false;
	return true;
}

static void go_on(struct runtime_thread *thread, struct arrival arrival)
{
	if (thread->rseq && (arrival.exit || arrival.is_indirect))
		check_rseq(thread);
	while (page_of(thread->pc) == VSYSCALL_PAGE) {
		call_vsyscall(thread);
		arrival = (struct arrival){ 0 };
	}
	ring_checkpoint_if_due(thread);
	while (!thread->leave_cause && !try_to_enter_cache(thread, arrival))
		arrival = (struct arrival){ 0 };
	if (!thread->leave_cause)
		return;
	ring_request(thread, REQUEST_LEAVE);
	thread->target = thread->pc;
}

static void log_stack_move(struct runtime_thread *thread, unsigned kind)
{
	const struct ring_stack_move move = { kind, thread->earlier_stack_pointer,
					      thread->registers[RSP] };
	ring_flush(thread, RING_UNTIMED);
	struct ring_record *record = ring_reserve(thread, RING_STACK_MOVE, sizeof(move));
	record->flags = (uint16_t)ring_sync_if_due(thread);
	__builtin_memcpy(record + 1, &move, sizeof(move));
	ring_commit(thread, record, read_tsc());
}

/* Returns where the thread must jump, or 0 if it goes on at its `pc` in the cache. */
static uint64_t take_exit(struct runtime_thread *thread, const struct exit *exit,
			  struct arrival *arrival)
{
	if (exit->kind != EXIT_RETURN) {
		thread->pc = exit->pc;
	} else if (thread->pc != exit->pc) {
		take_other_return(thread);
		arrival->exit = NULL;
	}
	ring_stage(thread, packets_of_conditions(exit->pending, exit->kind == EXIT_TAKEN));
	if (exit->kind > EXIT_RETURN)
		arrival->exit = NULL;
	if (tracer_is_gone())
		return thread->pc;
	switch (exit->kind) {
	case EXIT_CHANGED:
		cache_discard(thread, exit->pc - exit->link);
		return 0;
	case EXIT_DISCARDED:
		arrival->is_stale = true;
		return 0;
	case EXIT_SYSCALL:
	case EXIT_INT_80:
		return (uintptr_t)syscalls_begin(
			thread, exit->kind == EXIT_SYSCALL ? SYSCALL_ABI_X86_64 : SYSCALL_ABI_I386,
			exit->detail);
	case EXIT_TRAP:
		return thread->pc;
	case EXIT_STACK_MOVE:
		log_stack_move(thread, exit->detail);
		sites_take_stack_move(thread, exit->detail);
		return 0;
	case EXIT_SITE:
		sites_arrive(thread, (union site_word){ .bits = exit->link }.tag);
		return 0;
	case EXIT_LEAVE:
		thread->leave_cause = exit->detail;
		return 0;
	default:
		return 0;
	}
}

/* Nobody is left to take a stop, or to give a child a slot. */
static void go_untraced(struct runtime_thread *thread)
{
	if (thread->holds_lock)
		lock_release(thread);
	if (thread->way_out != (uintptr_t)runtime_go)
		SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, (uintptr_t)&thread->signal_mask, 0,
			    sizeof(thread->signal_mask));
	thread->way_out = (uintptr_t)runtime_go;
	thread->target = thread->pc;
}

void runtime_dispatch(struct runtime_thread *thread)
{
	struct arrival arrival = { .generation = LOAD(process()->generation) };
	struct exit exit = { 0 };
	sites_take_entry(thread);
	if (thread->exit == ENTERED_TO_STOP) {
		runtime_stop();
		if (tracer_is_gone())
			go_untraced(thread);
		return;
	}
	/* The cache may be emptied as soon as the thread is known to be out of it. */
	if (thread->exit >= RUNTIME_EXITS) {
		arrival.exit = (struct exit *)(uintptr_t)thread->exit;
		exit = *arrival.exit;
	}
	STORE(thread->is_in_cache, false);

	if (!thread->returns[0])
		start_thread(thread);
	thread->target = 0;
	switch (thread->exit) {
	case ENTERED_TO_RESUME:
		resume(thread);
		break;
	case ENTERED_AFTER_SYSCALL:
		syscalls_end(thread);
		break;
	case ENTERED_TO_LOOK_UP:
		/* Again, in case the address needs the long form. */
		thread->staged_size -= PACKET_TIP_SIZE;
		stage_target(thread);
		arrival.is_indirect = true;
		break;
	case ENTERED_BY_OTHER_RETURN:
		take_other_return(thread);
		break;
	default:
		thread->target = take_exit(thread, &exit, &arrival);
		break;
	}
	if (!thread->target && !tracer_is_gone())
		go_on(thread, arrival);
	if (tracer_is_gone())
		go_untraced(thread);
}

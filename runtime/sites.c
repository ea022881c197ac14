#include "runtime/sites.h"

#include "runtime/cache.h"
#include "runtime/goroutine_calls.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"
#include "runtime/system.h"
#include "runtime/values.h"
#include "runtime/window.h"

enum { JMP = 0xe9, JUMP_SIZE = 5 };

static const struct site_table *table(void)
{
	return (const struct site_table *)RUNTIME_SITES;
}

union site_word sites_find(uint64_t pc)
{
	for (uint32_t low = 0, high = table()->count; low < high;) {
		uint32_t middle = (low + high) / 2;
		if (table()->sites[middle].pc == pc)
			return table()->sites[middle].wanted;
		if (table()->sites[middle].pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return (union site_word){ .bits = 0 };
}

bool sites_outdate_cache(void)
{
	uint32_t *flag = &((struct site_table *)RUNTIME_SITES)->outdates_cache;
	return *flag && EXCHANGE(*flag, 0);
}

uint64_t sites_clock(const struct runtime_thread *thread)
{
	return read_tsc() - thread->sites.past_overhead - thread->overhead;
}

/* The function becomes a site, though it may have run already under another name. */
static void report_choice(struct runtime_thread *thread, uint64_t resolver)
{
	uint64_t function = thread->registers[RAX];
	lock_take(thread);
	thread->region = (struct code_region){ resolver, function };
	ring_request(thread, REQUEST_CHOICE);
	cache_forget(thread, page_of(function), page_of(function) + PAGE);
	lock_release(thread);
}

static void fire(struct runtime_thread *thread, unsigned number)
{
	ring_flush(thread, RING_STOP);
	thread->sites.fired = number;
	ring_request(thread, REQUEST_TRIGGER);
	ring_start(thread);
}

static bool is_slow(const struct runtime_thread *thread, const struct open_call *call)
{
	unsigned number = call->tag.timed_trigger;
	return number && (int64_t)(sites_clock(thread) - call->start) >=
				 (int64_t)setup()->trigger_ticks[number];
}

/* The thread is at the site. Returns what of the tag wants to see the call end. */
static struct site_tag begin(struct runtime_thread *thread, struct site_tag tag)
{
	tag.is_from = tag.is_from && window_open(thread);
	if (tag.values && !values_record_arguments(thread, tag.values))
		tag.values = 0;
	if (tag.trigger)
		fire(thread, tag.trigger);
	tag.trigger = 0;
	if (tag.timed_trigger && goroutine_calls_begin(thread, tag.timed_trigger))
		tag.timed_trigger = 0;
	return tag;
}

/* With `has_returned` the thread is just past the return. Otherwise the end was not seen. */
static void end(struct runtime_thread *thread, const struct open_call *call, bool has_returned)
{
	if (call->tag.values && has_returned)
		values_record_results(thread, call);
	if (call->tag.is_resolver && has_returned)
		report_choice(thread, call->pc);
	if (has_returned && is_slow(thread, call))
		fire(thread, call->tag.timed_trigger);
	if (call->tag.is_from)
		window_close(thread, call, has_returned);
}

static void remove_call(struct runtime_thread *thread, uint32_t index, bool has_returned)
{
	const struct open_call call = thread->open_calls[index];
	uint32_t later = --thread->sites.call_count - index;
	if (later)
		memcpy(&thread->open_calls[index], &thread->open_calls[index + 1],
		       later * sizeof(call));
	end(thread, &call, has_returned);
}

static uint64_t read_word(struct runtime_thread *thread, uint64_t address)
{
	uint64_t word = 0;
	program_memory_read(thread, address, &word, sizeof(word), false);
	return word;
}

static bool is_intact(struct runtime_thread *thread, const struct open_call *call)
{
	return read_word(thread, call->sp) == call->return_address;
}

/*
 * Drops the calls that a new one at `sp` shows to be over. False if it is no new call: a loop or a
 * signal has led back to the first instruction of one that is open.
 */
static bool make_way(struct runtime_thread *thread, uint64_t sp)
{
	for (uint32_t i = thread->sites.call_count; i-- > 0;) {
		const struct open_call *call = &thread->open_calls[i];
		if (call->sp > sp && !call->may_be_left)
			break;
		if ((call->sp == sp && call->may_be_left) || !is_intact(thread, call))
			remove_call(thread, i, false);
		else if (call->sp == sp && call->pc == thread->pc)
			return false;
		else if (call->sp > sp)
			break;
	}
	return true;
}

/* The outermost calls matter most, so the older half of the rest gives way. */
static void make_room(struct runtime_thread *thread)
{
	enum { FIRST = OPEN_CALLS_MAX / 4, DROPPED = OPEN_CALLS_MAX / 2 };
	struct open_call *calls = thread->open_calls;
	if (thread->sites.call_count < OPEN_CALLS_MAX)
		return;
	for (uint32_t i = FIRST; i < FIRST + DROPPED; i++)
		end(thread, &calls[i], false);
	thread->sites.call_count -= DROPPED;
	memcpy(&calls[FIRST], &calls[FIRST + DROPPED],
	       (thread->sites.call_count - FIRST) * sizeof(*calls));
}

void sites_arrive(struct runtime_thread *thread, struct site_tag tag)
{
	struct thread_sites *sites = &thread->sites;
	uint64_t sp = thread->registers[RSP];
	sites->is_at_site = true;
	if (sites->interrupted_pc == thread->pc && sites->interrupted_sp == sp) {
		sites->interrupted_pc = 0;
		return;
	}
	if (!make_way(thread, sp))
		return;
	union site_word awaited = { begin(thread, tag) };
	if (!awaited.bits)
		return;
	make_room(thread);
	thread->open_calls[sites->call_count++] =
		(struct open_call){ thread->pc, sp, read_word(thread, sp), sites_clock(thread),
				    awaited.tag };
	thread->return_top = 0;
}

bool sites_is_timed_return(const struct runtime_thread *thread)
{
	for (uint32_t i = thread->sites.call_count; i-- > 0;) {
		const struct open_call *call = &thread->open_calls[i];
		if (call->sp + sizeof(uint64_t) > thread->registers[RSP])
			break;
		if (call->tag.is_from)
			return true;
	}
	return false;
}

/* A handler or a fiber may run on a higher stack, so the stack pointer alone ends no call. */
void sites_take_return(struct runtime_thread *thread)
{
	int64_t ticks = 0;
	unsigned trigger = goroutine_calls_end(thread, &ticks);
	if (trigger && ticks >= (int64_t)setup()->trigger_ticks[trigger])
		fire(thread, trigger);
	uint64_t sp = thread->registers[RSP];
	for (uint32_t i = thread->sites.call_count; i-- > 0;) {
		const struct open_call *call = &thread->open_calls[i];
		if (call->sp + sizeof(uint64_t) == sp && call->return_address == thread->pc)
			remove_call(thread, i, true);
		else if (call->sp >= sp && !call->may_be_left)
			break;
		else if (call->sp + sizeof(uint64_t) == sp || !is_intact(thread, call))
			remove_call(thread, i, false);
	}
}

void sites_take_stack_move(struct runtime_thread *thread, unsigned kind)
{
	uint64_t before = thread->earlier_stack_pointer, after = thread->registers[RSP];
	if (!thread->sites.call_count || (kind != STACK_MOVE_LOAD && kind != STACK_MOVE_COPY))
		return;
	/* Its entries may be another fiber's, and so foresee the return of an open call. */
	thread->return_top = 0;
	for (uint32_t i = thread->sites.call_count; i-- > 0;) {
		struct open_call *call = &thread->open_calls[i];
		/* An unwinder pops its target from where the return address was. */
		if (before <= after && after < call->sp)
			continue;
		/* An exception may end it here. */
		if (!call->may_be_left && is_slow(thread, call)) {
			fire(thread, call->tag.timed_trigger);
			call->tag.timed_trigger = 0;
		}
		call->may_be_left = true;
		if (call->tag.is_from && !call->is_suspended)
			window_take_move(thread, call, kind);
	}
}

void sites_take_entry(struct runtime_thread *thread)
{
	struct thread_sites *sites = &thread->sites;
	if (sites->is_at_site && thread->exit == ENTERED_TO_STOP) {
		sites->interrupted_pc = thread->pc;
		sites->interrupted_sp = thread->registers[RSP];
	}
	sites->is_at_site = false;
}

static uint64_t jump_target(uint64_t code)
{
	int32_t offset = 0;
	__builtin_memcpy(&offset, (const void *)(code + 1), sizeof(offset));
	return *(const uint8_t *)code == JMP ? code + JUMP_SIZE + (uint64_t)(int64_t)offset : 0;
}

/* A fragment's first translation jumps on to its latest. */
void sites_pass(struct runtime_thread *thread)
{
	uint64_t entry = thread->target, next = jump_target(entry);
	if (next >= RUNTIME_CODE) {
		entry = next;
		next = jump_target(entry);
	}
	if (next < RUNTIME_EXITS || next >= RUNTIME_CODE)
		return;
	const struct exit *exit = (const struct exit *)(next + EXIT_CODE_SIZE);
	if (exit->kind == EXIT_SITE && exit->pc == thread->pc)
		thread->target = entry + JUMP_SIZE;
}

#include "runtime/goroutine_calls.h"

#include "runtime/process.h"
#include "runtime/program_memory.h"
#include "runtime/sites.h"

enum { R14 = 14, HEAP_SPAN_BITS = 38, WAYS = 4 };

/* 0 unless r14 points at the bounds of a stack that holds `sp`, as a goroutine begins with them. */
static uint32_t depth_of(struct runtime_thread *thread, uint64_t sp)
{
	uint64_t goroutine = thread->registers[R14], bounds[2];
	/* Both lie in Go's heap. That spares other programs most reads. */
	if ((MAX(goroutine, sp) - MIN(goroutine, sp)) >> HEAP_SPAN_BITS ||
	    program_memory_read(thread, goroutine, bounds, sizeof(bounds), false) < sizeof(bounds))
		return 0;
	uint64_t size = bounds[1] - bounds[0];
	return sp - bounds[0] < size && size <= INT32_MAX && !(size & (size - 1))
		       ? (uint32_t)(bounds[1] - sp)
		       : 0;
}

/* The WAYS entries where such a call may be. */
static struct goroutine_call *find_set(uint64_t goroutine, uint32_t depth)
{
	uint32_t hash = hash_address(goroutine ^ (uint64_t)depth << 40, 32);
	return &process()->goroutine_calls[(size_t)(hash / (UINT32_MAX / GOROUTINE_CALLS_MAX + 1)) /
					   WAYS * WAYS];
}

static struct goroutine_call *find(uint64_t goroutine, uint32_t depth)
{
	struct goroutine_call *set = find_set(goroutine, depth);
	for (size_t i = 0; i < WAYS; i++)
		if (LOAD(set[i].goroutine) == goroutine && set[i].depth == depth)
			return &set[i];
	return NULL;
}

/* If the set is full its oldest call gives way, since a panic leaves calls behind. */
static struct goroutine_call *claim(uint64_t goroutine, uint32_t depth)
{
	struct goroutine_call *set = find_set(goroutine, depth), *oldest = set;
	for (size_t i = 0; i < WAYS; i++) {
		uint64_t none = 0;
		if (__atomic_compare_exchange_n(&set[i].goroutine, &none, goroutine, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			return &set[i];
		oldest = set[i].tsc < oldest->tsc ? &set[i] : oldest;
	}
	return oldest;
}

bool goroutine_calls_begin(struct runtime_thread *thread, unsigned trigger)
{
	uint64_t goroutine = thread->registers[R14], sp = thread->registers[RSP];
	uint32_t depth = depth_of(thread, sp);
	if (!depth)
		return false;
	uint64_t return_address = 0;
	program_memory_read(thread, sp, &return_address, sizeof(return_address), false);
	*(find(goroutine, depth) ?: claim(goroutine, depth)) = (struct goroutine_call){
		goroutine, depth, trigger, return_address, thread, read_tsc(), sites_clock(thread)
	};
	if (!LOAD(process()->has_goroutines))
		STORE(process()->has_goroutines, true);
	thread->return_top = 0;
	return true;
}

unsigned goroutine_calls_end(struct runtime_thread *thread, int64_t *ticks_ret)
{
	if (!LOAD(process()->has_goroutines))
		return 0;
	uint32_t depth = depth_of(thread, thread->registers[RSP] - sizeof(uint64_t));
	struct goroutine_call *call = depth ? find(thread->registers[R14], depth) : NULL;
	if (!call || call->return_address != thread->pc)
		return 0;
	/* Each thread has its own clock, so the time of a call that changed threads has overhead.
	 */
	*ticks_ret = (int64_t)(call->thread == thread ? sites_clock(thread) - call->start
						      : read_tsc() - call->tsc);
	unsigned trigger = call->trigger;
	STORE(call->goroutine, 0);
	return trigger;
}

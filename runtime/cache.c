#include "runtime/cache.h"

#include "runtime/entry.h"
#include "runtime/fragments.h"
#include "runtime/regions.h"
#include "runtime/saved_code.h"
#include "runtime/sites.h"
#include "runtime/threads.h"
#include "runtime/translator.h"
#include "runtime/x86.h"

#include <linux/mman.h>

enum {
	/* What discarding a fragment takes. It must be there for all of them. */
	EXIT_SIZE = 32,
	MARKS_MAX = (RUNTIME_EXITS - RUNTIME_MARKS - FRAGMENT_OUTPUT_MAX) / sizeof(struct mark),
};

static bool is_full(void)
{
	const struct process *all = process();
	return address_of(all->emitter.code) > RUNTIME_END - FRAGMENT_OUTPUT_MAX ||
	       address_of(all->emitter.exits) + all->fragment_count * EXIT_SIZE >
		       RUNTIME_CODE - FRAGMENT_OUTPUT_MAX ||
	       setup()->mark_count > MARKS_MAX || all->fragment_count == FRAGMENTS_MAX ||
	       all->page_count + 2 > SAVED_PAGES_MAX || all->region_count + 4 > REGIONS_MAX;
}

static void make_room(struct runtime_thread *thread)
{
	struct process *all = process();
	if (all->emitter.code && !is_full() && !sites_outdate_cache())
		return;
	if (all->emitter.code) {
		threads_stop(thread);
		uint32_t start = address_of(all->indirect_table);
		SYSTEM_CALL(madvise, start, RUNTIME_END - start, MADV_DONTNEED);
		all->generation++;
	}
	all->fragment_count = all->index_bits = all->page_count = all->region_count = 0;
	setup()->mark_count = 0;
	all->emitter = (struct emitter){ (uint8_t *)RUNTIME_CODE, (uint8_t *)RUNTIME_EXITS };
}

static bool is_code(struct runtime_thread *thread, struct code_region region)
{
	if (region.kind == REGION_UNREADABLE)
		thread->leave_cause = LEAVE_UNREADABLE_CODE;
	return region.kind >= REGION_FILE;
}

/* Changeable code is copied to `buffer`, so that it is the same to all who look. */
static bool find_source(struct runtime_thread *thread, uint8_t buffer[FRAGMENT_SOURCE_MAX],
			struct fragment_source *ret)
{
	uint64_t pc = thread->pc;
	struct code_region region = regions_find(thread, pc);
	if (!is_code(thread, region))
		return false;
	/* The next page may lie past the end of a file, so it is read only if the code goes there.
	 */
	uint64_t end = page_of(pc) + PAGE;
	*ret = (struct fragment_source){ pc, (const uint8_t *)pc,
					 MIN(end - pc, FRAGMENT_SOURCE_MAX),
					 region.kind == REGION_CHANGEABLE,
					 thread->flags & FLAG_ALIGNMENT_CHECK };
	if (ret->size < X86_SIZE_MAX && x86_decode(ret->bytes, ret->size).kind == X86_CUT) {
		region = regions_find(thread, end);
		if (!is_code(thread, region))
			return false;
		ret->size = X86_SIZE_MAX;
		ret->is_changeable |= region.kind == REGION_CHANGEABLE;
	}
	if (ret->is_changeable)
		ret->bytes = memcpy(buffer, ret->bytes, ret->size);
	return true;
}

/* Emits its code next. `fragment` is NULL, or one that was discarded. */
static struct fragment *make_fragment(struct runtime_thread *thread, struct fragment *fragment,
				      const struct fragment_source *source)
{
	struct emitter *emitter = &process()->emitter;
	emit_align_for_patch(emitter, 5);
	uint32_t entry = address_of(emitter->code);
	size_t size = translate(emitter, source, process()->indirect_table);
	fragment = fragment ?: fragments_add(source->pc, 0, entry);
	if (source->is_changeable)
		saved_code_add(thread, fragment, source->bytes, size);
	fragment->size = (uint16_t)size;
	fragment->is_changeable = source->is_changeable;
	if (fragment->entry != entry)
		fragment_redirect(fragment, entry);
	return fragment;
}

static uint32_t *table_entry(uint64_t pc)
{
	return &process()->indirect_table[pc % INDIRECT_TABLE_SIZE];
}

/* Emits what a link runs on its way to the fragment. Returns where that begins, or 0 for nothing.
 */
static uint32_t emit_approach(struct arrival arrival, uint64_t pc)
{
	struct emitter *emitter = &process()->emitter;
	uint32_t start = address_of(emitter->code);
	const struct exit *exit = arrival.exit;
	if (arrival.is_indirect)
		emit_target_test(emitter, pc, address_of(runtime_look_up) + *table_entry(pc));
	else if (exit && exit->kind == EXIT_RETURN)
		emit_target_test(emitter, pc, address_of(runtime_other_return));
	else if (exit && exit->kind == EXIT_TAKEN)
		return emit_taken_branch(emitter, packets_of_conditions(exit->pending, true),
					 exit->detail, pc);
	else
		return 0;
	return start;
}

static void link_arrival(struct arrival arrival, struct fragment *fragment, uint32_t address)
{
	struct exit *exit = arrival.exit;
	if (arrival.is_indirect) {
		fragment->is_in_table = true;
		STORE(*table_entry(fragment->pc), address - address_of(runtime_look_up));
	} else if (exit) {
		patch_bytes(exit->link,
			    exit->kind == EXIT_RETURN ? address : address - exit->link - 4, 4);
		exit->link = 0;
	}
}

static bool closes_loop(const struct exit *exit)
{
	return exit && exit->kind == EXIT_TAKEN && exit->detail == REACH_LOOP;
}

/* A backward branch gets a copy of its target that it runs straight into, which saves a jump. */
static void link_loop(struct runtime_thread *thread, struct arrival arrival,
		      const struct fragment *original)
{
	struct emitter *emitter = &process()->emitter;
	unsigned variant = arrival.exit->pending + 1U;
	struct fragment *copy = fragments_find(thread->pc, variant);
	if (!copy || !copy->size) {
		const struct fragment_source source = { thread->pc, (const uint8_t *)thread->pc,
							original->size };
		uint32_t approach = emit_approach(arrival, thread->pc);
		emit_align_for_patch(emitter, 5);
		copy = copy ?: fragments_add(thread->pc, variant, 0);
		copy->approach = approach;
		copy->entry = address_of(emitter->code);
		copy->size = (uint16_t)translate(emitter, &source, process()->indirect_table);
	}
	link_arrival(arrival, copy, copy->approach);
}

static uint32_t find_and_link(struct runtime_thread *thread, struct arrival arrival)
{
	make_room(thread);
	struct fragment *fragment = fragments_find(thread->pc, 0);
	uint8_t buffer[FRAGMENT_SOURCE_MAX];
	struct fragment_source source;
	if (!fragment || !fragment->size) {
		if (!find_source(thread, buffer, &source))
			return 0;
		if (fragment)
			make_fragment(thread, fragment, &source);
	}
	/* Another thread may have come the same way first. */
	if (arrival.exit && (arrival.generation != process()->generation || !arrival.exit->link))
		arrival.exit = NULL;
	arrival.is_indirect &= !fragment || !fragment->is_in_table;

	if (fragment && !fragment->is_changeable && closes_loop(arrival.exit)) {
		link_loop(thread, arrival, fragment);
		return fragment->entry;
	}
	uint32_t approach = emit_approach(arrival, thread->pc);
	if (!fragment)
		fragment = make_fragment(thread, NULL, &source);
	else if (approach)
		emit_jump(&process()->emitter, fragment->entry);
	link_arrival(arrival, fragment, approach ?: fragment->entry);
	return fragment->entry;
}

uint32_t cache_find(struct runtime_thread *thread, struct arrival arrival)
{
	typeof(*thread->recent_targets) *recent =
		&thread->recent_targets[hash_address(thread->pc, 32) % RECENT_TARGETS];
	bool is_linked = !arrival.exit && (!arrival.is_indirect || recent->is_in_table);
	if (recent->pc == thread->pc && recent->entry && is_linked && !arrival.is_stale)
		return recent->entry;

	uint64_t start = read_tsc() - thread->overhead;
	lock_take(thread);
	uint32_t entry = find_and_link(thread, arrival);
	lock_release(thread);
	thread->overhead = read_tsc() - start;
	if (!arrival.exit)
		*recent = (typeof(*recent)){ thread->pc, entry, arrival.is_indirect };
	return entry;
}

void cache_discard(struct runtime_thread *thread, uint64_t pc)
{
	lock_take(thread);
	struct fragment *fragment = fragments_find(pc, 0);
	if (fragment && fragment->size && fragment->is_changeable)
		fragment_discard(fragment);
	lock_release(thread);
}

void cache_forget(struct runtime_thread *thread, uint64_t start, uint64_t end)
{
	make_room(thread);
	unsigned kinds = regions_forget(start, end);
	if (!kinds)
		return;
	saved_code_forget(start, end);
	if (!(kinds & 1U << REGION_FILE)) {
		threads_interrupt(thread);
		return;
	}
	threads_stop(thread);
	for (uint32_t i = 0; i < process()->fragment_count; i++)
		if (fragment_overlaps(&process()->fragments[i], start, end))
			fragment_discard(&process()->fragments[i]);
}

#include "runtime/saved_code.h"

#include "runtime/fragments.h"
#include "runtime/ring.h"
#include "runtime/threads.h"

static uint16_t *index_entry(uint64_t address)
{
	struct process *all = process();
	uint32_t at = hash_address(address, 32) % (2 * SAVED_PAGES_MAX);
	while (all->page_index[at] && all->pages[all->page_index[at] - 1].address != address)
		at = (at + 1) % (2 * SAVED_PAGES_MAX);
	return &all->page_index[at];
}

static struct saved_page *find_page(uint64_t address)
{
	uint16_t number = *index_entry(address);
	return number ? &process()->pages[number - 1] : NULL;
}

static struct saved_page *get_page(uint64_t address)
{
	uint16_t *entry = index_entry(address);
	if (!*entry) {
		process()->pages[process()->page_count] = (struct saved_page){ address };
		*entry = (uint16_t)++process()->page_count;
	}
	return &process()->pages[*entry - 1];
}

static uint8_t *bytes_of(const struct saved_page *page)
{
	return process()->page_bytes[page - process()->pages];
}

/* Whether the page has other bytes where it overlaps `size` bytes at `address`. */
static bool differs(const struct saved_page *page, uint64_t address, const uint8_t *bytes,
		    size_t size)
{
	uint64_t start = MAX(address, page->address),
		 end = MIN(address + size, page->address + PAGE);
	return !page->is_current ||
	       memcmp(bytes_of(page) + start % PAGE, bytes + (start - address), end - start) != 0;
}

/* Discards the fragments that depend on what `bytes` change in a page; all if that is NULL. */
static void discard_changed(const struct saved_page *page, const uint8_t *bytes)
{
	const struct saved_page *homes[] = { find_page(page->address - PAGE), page };
	for (size_t i = 0; i < 2; i++) {
		for (uint32_t next = homes[i] ? homes[i]->first_fragment : 0; next;) {
			struct fragment *fragment = &process()->fragments[next - 1];
			next = fragment->next;
			if (!fragment->is_changeable ||
			    !fragment_overlaps(fragment, page->address, page->address + PAGE))
				continue;
			uint64_t start = MAX((uint64_t)fragment->pc, page->address);
			if (!bytes || differs(page, start, bytes + start % PAGE,
					      fragment->pc + fragment->size - start))
				fragment_discard(fragment);
		}
	}
}

static void save_pages(struct runtime_thread *thread, uint64_t pc, const uint8_t *bytes,
		       size_t size)
{
	uint64_t start = page_of(pc);
	size_t length = page_of(pc + size - 1) + PAGE - start;
	struct ring_record *record = ring_reserve(thread, RING_CODE, length);
	uint8_t *copy = memcpy(record + 1, (const void *)start, length);
	/* Another thread may have rewritten them since. */
	memcpy(copy + pc % PAGE, bytes, size);
	for (size_t offset = 0; offset < length; offset += PAGE) {
		struct saved_page *page = get_page(start + offset);
		discard_changed(page, copy + offset);
		memcpy(bytes_of(page), copy + offset, PAGE);
		page->is_current = true;
	}
	record->pc = start;
	ring_commit(thread, record, read_tsc());
	threads_interrupt(thread);
}

void saved_code_add(struct runtime_thread *thread, struct fragment *fragment, const uint8_t *bytes,
		    size_t size)
{
	uint64_t pc = fragment->pc;
	struct saved_page *home = get_page(page_of(pc));
	if (differs(home, pc, bytes, size) ||
	    differs(get_page(page_of(pc + size - 1)), pc, bytes, size))
		save_pages(thread, pc, bytes, size);
	if (fragment->is_in_page)
		return;
	fragment->is_in_page = true;
	fragment->next = home->first_fragment;
	home->first_fragment = (uint32_t)(fragment - process()->fragments) + 1;
}

void saved_code_forget(uint64_t start, uint64_t end)
{
	for (uint32_t i = 0; i < process()->page_count; i++) {
		struct saved_page *page = &process()->pages[i];
		if (page->is_current && page->address >= start && page->address < end) {
			discard_changed(page, NULL);
			page->is_current = false;
		}
	}
}

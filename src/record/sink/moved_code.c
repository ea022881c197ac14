#include "record/sink/moved_code.h"

#include "base/proc_maps.h"
#include "record/sink/code/process_maps.h"
#include "record/sink/sample_events.h"

#include <sys/uio.h>

enum { PAGE = MOVED_CODE_PAGE };

/* The first covered part of a file between the two addresses, cut to them. */
static bool find_covered(const struct sink *sink, uint32_t pid, uint64_t start, uint64_t end,
			 struct code_range *ret)
{
	const struct code_map *covered = process_maps_covered(sink->maps, pid);
	const struct code_range *range = covered ? code_map_next(covered, start) : NULL;
	while (range && !range->file && range->end < end)
		range = code_map_next(covered, range->end);
	if (!range || !range->file || range->start >= end || start >= end ||
	    !code_file_is_current(range->file))
		return false;
	start = MAX(start, range->start);
	*ret = (struct code_range){ start, MIN(end, range->end),
				    range->offset + (start - range->start), range->file };
	return true;
}

static bool holds(const struct code_range *range, uint64_t address, const void *bytes, size_t size)
{
	const struct image *image = code_file_image(range->file);
	uint64_t offset = range->offset + (address - range->start);
	return offset < image->size && size <= image->size - offset &&
	       !memcmp(image->bytes + offset, bytes, size);
}

static void restore(struct sink *sink, const struct perfdata_writer_trailer *thread,
		    const struct code_range *range, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	const struct mmap2_record *original = code_file_mapping(range->file);
	const struct proc_mapping mapping = { .start = start,
					      .size = end - start,
					      .offset = range->offset + (start - range->start),
					      .protection = PROT_READ | PROT_EXEC,
					      .flags = MAP_PRIVATE | MAP_ANONYMOUS,
					      .path = (char *)original->path };
	union perfdata_built_record record;
	perfdata_build_mmap(&mapping, thread, &record);
	record.header.misc = original->header.misc;
	memcpy(record.bytes + offsetof(struct mmap2_record, identity), &original->identity,
	       sizeof(original->identity));
	sink_add_record(sink, &record.header);
}

bool moved_code_offer(struct sink *sink, const struct perfdata_writer_trailer *thread,
		      uint64_t address, const void *bytes, size_t size)
{
	struct code_range range;
	if (!find_covered(sink, thread->pid, address, address + size, &range) ||
	    range.end - range.start != size || !holds(&range, address, bytes, size))
		return false;
	restore(sink, thread, &range, range.start, range.end);
	return true;
}

static bool read_page(uint32_t tid, uint64_t address, void *ret)
{
	const struct iovec ours = { ret, PAGE }, theirs = { GSIZE_TO_POINTER(address), PAGE };
	return process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0) == PAGE;
}

/* Returns whether any page was the file's. */
static bool restore_equal_pages(struct sink *sink, const struct perfdata_writer_trailer *thread,
				const struct code_range *range)
{
	uint8_t page[PAGE];
	uint64_t run = range->start, at = run;
	bool found = false;
	for (; at + PAGE <= range->end && read_page(thread->tid, at, page); at += PAGE) {
		if (holds(range, at, page, PAGE)) {
			found = true;
			continue;
		}
		restore(sink, thread, range, run, at);
		run = at + PAGE;
	}
	restore(sink, thread, range, run, at);
	return found;
}

void moved_code_check_range(struct sink *sink, const struct perfdata_writer_trailer *thread,
			    uint64_t start, uint64_t end)
{
	for (struct code_range range; find_covered(sink, thread->pid, start, end, &range);
	     start = range.end)
		restore_equal_pages(sink, thread, &range);
}

bool moved_code_check_path(struct sink *sink, const struct observation *observation,
			   const struct call_path *path)
{
	const struct perfdata_writer_trailer thread = { (uint32_t)observation->pid,
							(uint32_t)observation->tid,
							observation->time - (observation->time > 0),
							(uint32_t)observation->cpu,
							.id = SAMPLE_EVENTS_ENTER_ID };
	if (!process_maps_covered(sink->maps, thread.pid))
		return false;
	for (size_t i = 0; i < path->count; i++) {
		uint64_t page = (path->addresses[i] - 1) / PAGE * PAGE;
		const struct code_range *now =
			code_map_find(sink_code_map(sink, thread.pid, thread.tid), page);
		struct code_range range;
		if (!now || now->file || now->is_doubted ||
		    !find_covered(sink, thread.pid, page, page + PAGE, &range))
			continue;
		bool is_restored = restore_equal_pages(sink, &thread, &range);
		/* The page has run, so it is complete, and one look is enough. */
		process_maps_forget_covered(sink->maps, thread.pid, page, page + PAGE);
		if (is_restored)
			return true;
	}
	return false;
}

/* A segment goes on in the file where the one below it ends, or shares that one's last page. */
static void try_file_below(struct sink *sink, const struct perfdata_writer_trailer *thread,
			   const struct proc_mapping *code, const struct proc_mapping *below)
{
	for (uint64_t shared = 0; shared <= PAGE; shared += PAGE) {
		struct proc_mapping guess = *below;
		guess.start = code->start;
		guess.size = code->size;
		guess.offset = below->offset + below->size - shared;
		union perfdata_built_record record;
		process_maps_suppose_covered(sink->maps, mmap2_record_from(perfdata_build_mmap(
								 &guess, thread, &record)));
		moved_code_check_range(sink, thread, code->start, code->start + code->size);
	}
}

void moved_code_survey(struct sink *sink, const struct perfdata_writer_trailer *thread,
		       const GArray *code)
{
	g_autoptr(GArray) all = NULL;
	for (unsigned i = 0; i < code->len; i++) {
		const struct proc_mapping *mapping = &g_array_index(code, struct proc_mapping, i);
		const struct code_range *range = code_map_find(
			sink_code_map(sink, thread->pid, thread->tid), mapping->start);
		if (!range || code_file_is_elf(range->file) || mapping->path[0] != '/')
			continue;
		if (!all)
			all = proc_maps_read((pid_t)thread->tid, PROT_NONE);
		const struct proc_mapping *below = proc_maps_find(all, mapping->start - 1);
		if (below && below->inode && !(below->protection & PROT_WRITE))
			try_file_below(sink, thread, mapping, below);
	}
}

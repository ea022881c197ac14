#include "record/engines/translate/mappings.h"

#include "record/sink/code/code_map.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	/* A region reaches no further than this many pages to either side. */
	REACH_PAGES = 4096,
};

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

/* Only this part of it: a whole mapping would cover the code that was saved in the rest. */
static void describe(struct sink *sink, const struct perfdata_writer_trailer *thread,
		     struct proc_mapping mapping, uint64_t start, uint64_t end)
{
	start = MAX(start, mapping.start);
	end = MIN(end, mapping.start + mapping.size);
	if (start >= end)
		return;
	mapping.offset += start - mapping.start;
	mapping.start = start;
	mapping.size = end - start;
	union perfdata_built_record record;
	sink_add_record(sink, perfdata_build_mmap(&mapping, thread, &record));
}

void mappings_follow_syscall(struct sink *sink, const struct perfdata_writer_trailer *thread,
			     const struct syscall_call *call)
{
	bool protects = call->nr == SYS_mprotect || call->nr == SYS_pkey_mprotect;
	uint64_t start = protects ? call->args[0] : (uint64_t)call->result;
	uint64_t size = (call->args[call->nr == SYS_mremap ? 2 : 1] + PAGE - 1) / PAGE * PAGE;
	g_autoptr(GArray) mappings = proc_maps_read_range((pid_t)thread->tid, PROT_EXEC, start,
							  call->nr == SYS_shmat ? 1 : size);
	const struct proc_mapping *first = proc_maps_find(mappings, start);
	if (call->nr == SYS_shmat)
		size = first ? first->size : 0;
	for (unsigned i = 0; mappings && i < mappings->len; i++)
		describe(sink, thread, g_array_index(mappings, struct proc_mapping, i), start,
			 start + size);
}

/* A page of a private mapping that has been written is no longer the file's. */
static bool is_written(uint64_t pagemap_entry)
{
	return pagemap_entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) &&
	       !(pagemap_entry & PAGEMAP_FILE);
}

/* Narrows `region` to the pages around `address` that are alike, and says if they are the file's.
 */
static bool narrow_to_like_pages(pid_t tid, uint64_t address, struct code_region *region)
{
	uint64_t here = address / PAGE;
	uint64_t first = MAX(region->start / PAGE, here - MIN(here, REACH_PAGES));
	uint64_t count = MIN(region->end / PAGE, here + REACH_PAGES) - first;
	g_autofree uint64_t *entries = g_new(uint64_t, count);
	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", (int)tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size_t size = count * sizeof(*entries);
	bool is_read = pread(fd, entries, size, (off_t)(first * sizeof(*entries))) == (ssize_t)size;
	close(fd);
	if (!is_read)
		return false;
	uint64_t low = here - first, high = low + 1;
	bool was_written = is_written(entries[low]);
	while (low && is_written(entries[low - 1]) == was_written)
		low--;
	while (high < count && is_written(entries[high]) == was_written)
		high++;
	region->start = (first + low) * PAGE;
	region->end = (first + high) * PAGE;
	return !was_written;
}

static bool is_on_record(struct sink *sink, const struct perfdata_writer_trailer *thread,
			 const struct proc_mapping *mapping, struct code_region region)
{
	const struct code_range *range =
		code_map_find(sink_code_map(sink, thread->pid, thread->tid), region.start);
	return range && range->file && range->end >= region.end &&
	       range->offset - range->start == mapping->offset - mapping->start &&
	       (uint32_t)code_file_status(range->file)->st_ino == (uint32_t)mapping->inode;
}

struct code_region mappings_find_region(struct sink *sink,
					const struct perfdata_writer_trailer *thread,
					uint64_t address)
{
	g_autoptr(GArray) mappings =
		proc_maps_read_range((pid_t)thread->tid, PROT_EXEC, address, 1);
	const struct proc_mapping *mapping = proc_maps_find(mappings, address);
	if (!mapping)
		return (struct code_region){ .kind = mappings ? REGION_NOT_CODE
							      : REGION_UNREADABLE };
	if (!(mapping->protection & PROT_READ) ||
	    (address >= RUNTIME_BASE && address < RUNTIME_END))
		return (struct code_region){ .kind = REGION_UNREADABLE };
	struct code_region region = { mapping->start, mapping->start + mapping->size,
				      REGION_CHANGEABLE };
	bool has_image = mapping->inode || g_str_equal(mapping->path, MMAP2_VDSO_NAME);
	if (!has_image || mapping->protection & PROT_WRITE || mapping->flags & MAP_SHARED ||
	    !narrow_to_like_pages((pid_t)thread->tid, address, &region))
		return region;
	if (!is_on_record(sink, thread, mapping, region))
		describe(sink, thread, *mapping, region.start, region.end);
	if (is_on_record(sink, thread, mapping, region))
		region.kind = REGION_FILE;
	return region;
}

void mappings_save_code(struct sink *sink, const struct perfdata_writer_trailer *thread,
			uint64_t address, const uint8_t *bytes, size_t size)
{
	g_autofree uint8_t *recorded = g_malloc(size);
	const struct code_map *map = sink_code_map(sink, thread->pid, thread->tid);
	if (code_map_read(map, address, recorded, size) < size ||
	    memcmp(recorded, bytes, size) != 0)
		sink_add_generated_code(sink, thread, address, bytes, size);
}

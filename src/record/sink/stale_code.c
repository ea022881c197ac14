#include "record/sink/stale_code.h"

#include "base/proc_maps.h"
#include "record/sink/code/code_map.h"

static bool is_still_mapped(const struct code_range *range, const GArray *mappings)
{
	const struct proc_mapping *now = proc_maps_find(mappings, range->start);
	if (!now || now->start + now->size < range->end ||
	    now->offset - now->start != range->offset - range->start)
		return false;
	const struct mmap2_record *then = code_file_mapping(range->file);
	return then ? (uint32_t)then->identity.inode == (uint32_t)now->inode : !now->inode;
}

static bool has_code_within(const struct code_range *range, const GArray *mappings)
{
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *now = &g_array_index(mappings, struct proc_mapping, i);
		if (now->start < range->end && range->start < now->start + now->size)
			return true;
	}
	return false;
}

void stale_code_cover(struct sink *sink, const struct perfdata_writer_trailer *thread,
		      bool needs_proof)
{
	g_autoptr(GArray) mappings = proc_maps_read((pid_t)thread->tid, PROT_EXEC);
	const struct code_range *range;
	for (uint64_t at = 0;
	     (range = code_map_next(sink_code_map(sink, thread->pid, thread->tid), at));) {
		at = range->end;
		if (!range->file || is_still_mapped(range, mappings) ||
		    (needs_proof && !has_code_within(range, mappings)))
			continue;
		const struct proc_mapping cover = { .start = range->start,
						    .size = range->end - range->start,
						    .protection = PROT_READ | PROT_EXEC,
						    .flags = MAP_PRIVATE,
						    .path = (char *)MMAP2_LOST_NAME };
		union perfdata_built_record record;
		sink_add_record(sink, perfdata_build_mmap(&cover, thread, &record));
	}
}

#include "record/sink/code/process_maps.h"

#include "perfdata/record_layouts.h"

struct process {
	struct code_map *map;
	/* The parts of files that code without a file has covered; NULL until there is one. */
	struct code_map *covered;
	GHashTable *tids;    /* the leader may be the first to exit */
	uint32_t parent_pid; /* 0 if its fork was not seen */
};

struct process_maps {
	struct code_files *files;
	GHashTable *by_pid;
	/* The last answer of process_maps_of_thread. */
	const struct code_map *recent;
	uint32_t recent_tid;
};

static void process_destroy(void *pointer)
{
	struct process *process = pointer;
	code_map_unref(process->map);
	code_map_unref(process->covered);
	g_hash_table_unref(process->tids);
	g_free(process);
}

struct process_maps *process_maps_create(void)
{
	struct process_maps *maps = g_new0(struct process_maps, 1);
	maps->files = code_files_create();
	maps->by_pid = g_hash_table_new_full(NULL, NULL, NULL, process_destroy);
	return maps;
}

void process_maps_destroy(struct process_maps *maps)
{
	if (!maps)
		return;
	g_hash_table_unref(maps->by_pid);
	code_files_destroy(maps->files);
	g_free(maps);
}

static struct process *find(const struct process_maps *maps, uint32_t pid)
{
	return g_hash_table_lookup(maps->by_pid, GUINT_TO_POINTER(pid));
}

/* Takes `map`, and replaces any process of that id. */
static struct process *start(struct process_maps *maps, uint32_t pid, struct code_map *map)
{
	struct process *process = g_new(struct process, 1);
	*process = (struct process){ .map = map, .tids = g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(maps->by_pid, GUINT_TO_POINTER(pid), process);
	return process;
}

static struct process *note_thread(struct process_maps *maps, uint32_t pid, uint32_t tid)
{
	struct process *process = find(maps, pid);
	if (!process)
		process = start(maps, pid, code_map_create());
	g_hash_table_add(process->tids, GUINT_TO_POINTER(tid));
	return process;
}

static void add_covered(struct process *process, struct code_range range)
{
	if (!process->covered)
		process->covered = code_map_create();
	code_map_add(&process->covered, range);
}

static void note_covered(struct process *process, uint64_t start, uint64_t end)
{
	for (const struct code_range *old;
	     start < end && (old = code_map_next(process->map, start)) && old->start < end;
	     start = old->end) {
		start = MAX(start, old->start);
		if (code_file_is_elf(old->file) && code_file_mapping(old->file))
			add_covered(process,
				    (struct code_range){ start, MIN(end, old->end),
							 old->offset + (start - old->start),
							 code_file_ref(old->file) });
	}
}

static const struct code_file *add_mapping(struct process_maps *maps,
					   const struct mmap2_record *mapping)
{
	if (!mapping || mapping->header.misc & PERF_RECORD_MISC_MMAP_DATA ||
	    mapping->address + mapping->length <= mapping->address)
		return NULL;
	struct process *process = note_thread(maps, mapping->pid, mapping->tid);
	struct code_range range = { mapping->address, mapping->address + mapping->length,
				    mapping->offset,
				    code_files_open(maps->files, mapping, process->parent_pid),
				    g_str_equal(mapping->path, MMAP2_LOST_NAME) };
	if (!code_file_is_elf(range.file) && !range.is_doubted)
		note_covered(process, range.start, range.end);
	code_map_add(&process->map, range);
	return range.file;
}

static void add_comm(struct process_maps *maps, const struct thread_record *comm)
{
	uint32_t parent_pid = note_thread(maps, comm->pid, comm->tid)->parent_pid;
	if (comm->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		start(maps, comm->pid, code_map_create())->parent_pid = parent_pid;
		note_thread(maps, comm->pid, comm->tid);
	}
}

static void add_fork(struct process_maps *maps, const struct task_record *task)
{
	if (task->pid == task->tid && task->pid != task->parent_pid) {
		const struct process *parent = find(maps, task->parent_pid);
		struct code_map *map = parent ? code_map_ref(parent->map) : code_map_create();
		struct code_map *covered =
			parent && parent->covered ? code_map_ref(parent->covered) : NULL;
		struct process *child = start(maps, task->pid, map);
		child->parent_pid = task->parent_pid;
		child->covered = covered;
	}
	note_thread(maps, task->pid, task->tid);
}

static void add_exit(struct process_maps *maps, const struct task_record *task)
{
	struct process *process = find(maps, task->pid);
	if (process && g_hash_table_remove(process->tids, GUINT_TO_POINTER(task->tid)) &&
	    !g_hash_table_size(process->tids))
		g_hash_table_remove(maps->by_pid, GUINT_TO_POINTER(task->pid));
}

const struct code_file *process_maps_add_record(struct process_maps *maps,
						const struct perf_event_header *record)
{
	maps->recent = NULL;
	if (record->type == PERF_RECORD_MMAP2)
		return add_mapping(maps, mmap2_record_from(record));
	if (record->type == PERF_RECORD_COMM && record->size >= sizeof(struct thread_record))
		add_comm(maps, (const void *)record);
	else if (record->type == PERF_RECORD_FORK && record->size >= sizeof(struct task_record))
		add_fork(maps, (const void *)record);
	else if (record->type == PERF_RECORD_EXIT && record->size >= sizeof(struct task_record))
		add_exit(maps, (const void *)record);
	return NULL;
}

void process_maps_add_image(struct process_maps *maps, const struct mmap2_record *mapping,
			    const void *image, size_t size)
{
	maps->recent = NULL;
	code_map_add(&note_thread(maps, mapping->pid, mapping->tid)->map,
		     (struct code_range){
			     mapping->address, mapping->address + mapping->length, mapping->offset,
			     code_files_adopt(maps->files, mapping->path, image, size) });
}

bool process_maps_forget_generated(struct process_maps *maps, uint32_t pid, uint64_t start,
				   uint64_t end)
{
	struct process *process = find(maps, pid);
	bool has_forgotten = false;
	maps->recent = NULL;
	for (const struct code_range *range; process && start < end &&
					     (range = code_map_next(process->map, start)) &&
					     range->start < end;) {
		uint64_t first = MAX(start, range->start);
		start = MIN(end, range->end);
		if (range->file && code_file_mapping(range->file))
			continue;
		code_map_remove(&process->map, first, start);
		has_forgotten = true;
	}
	return has_forgotten;
}

const struct code_map *process_maps_of_thread(struct process_maps *maps, uint32_t pid, uint32_t tid)
{
	if (!maps->recent || maps->recent_tid != tid) {
		maps->recent = note_thread(maps, pid, tid)->map;
		maps->recent_tid = tid;
	}
	return maps->recent;
}

const struct code_map *process_maps_covered(const struct process_maps *maps, uint32_t pid)
{
	const struct process *process = find(maps, pid);
	return process ? process->covered : NULL;
}

void process_maps_suppose_covered(struct process_maps *maps, const struct mmap2_record *mapping)
{
	struct code_file *file = code_files_open(maps->files, mapping, 0);
	if (!code_file_is_elf(file))
		code_file_unref(file);
	else
		add_covered(note_thread(maps, mapping->pid, mapping->tid),
			    (struct code_range){ mapping->address,
						 mapping->address + mapping->length,
						 mapping->offset, file });
}

void process_maps_forget_covered(struct process_maps *maps, uint32_t pid, uint64_t start,
				 uint64_t end)
{
	struct process *process = find(maps, pid);
	if (process)
		add_covered(process, (struct code_range){ start, end });
}

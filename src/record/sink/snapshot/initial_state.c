#include "record/sink/snapshot/initial_state.h"

#include "perfdata/mmap2_record.h"
#include "perfdata/sample_tail.h"

struct process {
	/* Of struct backlog_entry, oldest first. Children share them. */
	GPtrArray *mappings;
	/* How many of them the file has for this process. */
	guint saved_mappings;
	uint64_t birth;
	unsigned threads;
};

struct thread_state {
	uint32_t pid, tid, cpu;
	uint64_t birth;
	/* Each may be NULL. The name may be that of an ancestor. */
	struct backlog_entry *name, *cgroup, *open_call, *blocked_frames, *exit_status, *exit;
	/* A dropped checkpoint, while the trace that begins there is yet to come; or NULL. */
	struct backlog_entry *checkpoint;
	bool is_in_file, is_name_in_file;
	/* When it last lost an event since the previous snapshot, or 0. */
	uint64_t dropped_until;
	bool lost_trace, needs_checkpoint;
};

struct processor {
	/* The first switch to the thread that ran here last, and its latest switch. */
	struct backlog_entry *arrival, *latest;
	/* When the switches of other threads began to be dropped, or 0. */
	uint64_t unknown_since;
};

struct initial_state {
	GHashTable *processes, *threads, *processors;
	/* Threads that an earlier snapshot shows, and whose end it does not. */
	GPtrArray *departed;
};

static void replace(struct backlog_entry **slot, struct backlog_entry *entry)
{
	backlog_entry_ref(entry);
	backlog_entry_unref(*slot);
	*slot = entry;
}

static void destroy_process(void *pointer)
{
	struct process *process = pointer;
	g_ptr_array_unref(process->mappings);
	g_free(process);
}

static void destroy_thread(void *pointer)
{
	struct thread_state *thread = pointer;
	backlog_entry_unref(thread->name);
	backlog_entry_unref(thread->cgroup);
	backlog_entry_unref(thread->open_call);
	backlog_entry_unref(thread->blocked_frames);
	backlog_entry_unref(thread->checkpoint);
	backlog_entry_unref(thread->exit_status);
	backlog_entry_unref(thread->exit);
	g_free(thread);
}

static void destroy_processor(void *pointer)
{
	struct processor *processor = pointer;
	backlog_entry_unref(processor->arrival);
	backlog_entry_unref(processor->latest);
	g_free(processor);
}

struct initial_state *initial_state_create(void)
{
	struct initial_state *state = g_new(struct initial_state, 1);
	*state = (struct initial_state){
		.processes = g_hash_table_new_full(NULL, NULL, NULL, destroy_process),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread),
		.processors = g_hash_table_new_full(NULL, NULL, NULL, destroy_processor),
		.departed = g_ptr_array_new_with_free_func(destroy_thread),
	};
	return state;
}

void initial_state_destroy(struct initial_state *state)
{
	g_hash_table_unref(state->processes);
	g_hash_table_unref(state->threads);
	g_hash_table_unref(state->processors);
	g_ptr_array_unref(state->departed);
	g_free(state);
}

static void *find(GHashTable *table, uint32_t id)
{
	return g_hash_table_lookup(table, GUINT_TO_POINTER(id));
}

static struct process *get_process(struct initial_state *state, uint32_t pid)
{
	struct process *process = find(state->processes, pid);
	if (!process) {
		process = g_new0(struct process, 1);
		process->mappings = g_ptr_array_new_with_free_func(backlog_entry_unref);
		g_hash_table_insert(state->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

static struct thread_state *get_thread(struct initial_state *state, uint32_t pid, uint32_t tid)
{
	struct thread_state *thread = find(state->threads, tid);
	if (!thread) {
		thread = g_new(struct thread_state, 1);
		*thread = (struct thread_state){ .pid = pid, .tid = tid, .cpu = UINT32_MAX };
		get_process(state, pid)->threads++;
		g_hash_table_insert(state->threads, GUINT_TO_POINTER(tid), thread);
	}
	return thread;
}

static void note_event(struct thread_state *thread, const struct backlog_entry *entry)
{
	if (entry->is_saved)
		thread->is_in_file = true;
	else
		thread->dropped_until = MAX(thread->dropped_until, entry->time);
}

static void forget_mappings_within(struct process *process, uint64_t start, uint64_t end)
{
	for (guint i = process->mappings->len; i--;) {
		const struct backlog_entry *older = process->mappings->pdata[i];
		const struct mmap2_record *old = (const void *)older->words;
		if (old->address < start || old->address + old->length > end)
			continue;
		g_ptr_array_remove_index(process->mappings, i);
		process->saved_mappings -= i < process->saved_mappings;
	}
}

static void fold_mapping(struct initial_state *state, struct backlog_entry *entry)
{
	const struct mmap2_record *new = mmap2_record_from((const void *)entry->words);
	if (!new)
		return;
	get_thread(state, new->pid, new->tid);
	struct process *process = get_process(state, new->pid);
	forget_mappings_within(process, new->address, new->address + new->length);
	g_ptr_array_add(process->mappings, backlog_entry_ref(entry));
	if (entry->is_saved)
		process->saved_mappings = process->mappings->len;
}

static void forget_mappings(struct process *process)
{
	g_ptr_array_set_size(process->mappings, 0);
	process->saved_mappings = 0;
}

static void fold_name(struct initial_state *state, struct backlog_entry *entry)
{
	const struct thread_record *name = (const void *)entry->words;
	struct thread_state *thread = get_thread(state, name->pid, name->tid);
	replace(&thread->name, entry);
	thread->is_name_in_file = entry->is_saved;
	if (name->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		forget_mappings(get_process(state, name->pid));
		note_event(thread, entry);
	}
}

static void fold_fork(struct initial_state *state, struct backlog_entry *entry)
{
	const struct task_record *task = (const void *)entry->words;
	struct thread_state *child = get_thread(state, task->pid, task->tid);
	struct thread_state *parent = find(state->threads, task->parent_tid);
	child->birth = entry->time;
	child->is_in_file = child->is_name_in_file = entry->is_saved;
	if (parent) {
		note_event(parent, entry);
		replace(&child->name, parent->name);
	}
	const struct process *origin = find(state->processes, task->parent_pid);
	if (task->pid == task->parent_pid || task->pid != task->tid || !origin)
		return;
	struct process *process = get_process(state, task->pid);
	forget_mappings(process);
	for (guint i = 0; i < origin->mappings->len; i++)
		g_ptr_array_add(process->mappings, backlog_entry_ref(origin->mappings->pdata[i]));
	process->birth = entry->time;
	process->saved_mappings = entry->is_saved ? process->mappings->len : 0;
}

static void fold_exit(struct initial_state *state, struct backlog_entry *entry)
{
	const struct task_record *task = (const void *)entry->words;
	struct thread_state *thread = find(state->threads, task->tid);
	if (!thread)
		return;
	g_hash_table_steal(state->threads, GUINT_TO_POINTER(thread->tid));
	if (!--get_process(state, thread->pid)->threads)
		g_hash_table_remove(state->processes, GUINT_TO_POINTER(thread->pid));
	if (entry->is_saved || !thread->is_in_file) {
		destroy_thread(thread);
		return;
	}
	if (thread->open_call)
		note_event(thread, thread->open_call);
	replace(&thread->open_call, NULL);
	replace(&thread->exit, entry);
	g_ptr_array_add(state->departed, thread);
}

static void fold_switch(struct initial_state *state, struct backlog_entry *entry, bool is_out)
{
	struct processor *processor = find(state->processors, entry->cpu);
	if (!processor) {
		processor = g_new0(struct processor, 1);
		g_hash_table_insert(state->processors, GUINT_TO_POINTER(entry->cpu), processor);
	}
	const struct backlog_entry *arrival = processor->arrival;
	if (!is_out && arrival && arrival->tid != entry->tid && !arrival->is_saved &&
	    !processor->unknown_since)
		processor->unknown_since = arrival->time;
	if (!is_out && (!arrival || arrival->tid != entry->tid || arrival->is_saved))
		replace(&processor->arrival, entry);
	replace(&processor->latest, entry);
}

static void fold_record(struct initial_state *state, struct backlog_entry *entry)
{
	const struct perf_event_header *record = (const void *)entry->words;
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		fold_mapping(state, entry);
		break;
	case PERF_RECORD_COMM:
		fold_name(state, entry);
		break;
	case PERF_RECORD_FORK:
		fold_fork(state, entry);
		break;
	case PERF_RECORD_EXIT:
		fold_exit(state, entry);
		break;
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		fold_switch(state, entry, record->misc & PERF_RECORD_MISC_SWITCH_OUT);
		break;
	default:
		break;
	}
}

static void fold_trace(struct initial_state *state, const struct backlog_entry *entry)
{
	const struct processor *processor = find(state->processors, entry->cpu);
	struct thread_state *thread =
		processor ? find(state->threads, processor->latest->tid) : NULL;
	if (!thread)
		return;
	note_event(thread, entry);
	thread->lost_trace |= !entry->is_saved;
	replace(&thread->checkpoint, NULL);
}

static void fold_syscall(struct initial_state *state, struct backlog_entry *entry)
{
	struct thread_state *thread = get_thread(state, entry->pid, entry->tid);
	bool is_entry = entry->kind == BACKLOG_SYSCALL_ENTRY;
	if (thread->open_call)
		note_event(thread, thread->open_call);
	if (!is_entry || entry->is_saved)
		note_event(thread, entry);
	replace(&thread->open_call, is_entry ? entry : NULL);
	replace(&thread->blocked_frames, NULL);
	thread->cpu = entry->cpu;
}

static void fold_event(struct initial_state *state, struct backlog_entry *entry)
{
	struct thread_state *thread = find(state->threads, entry->tid);
	if (entry->key == EXTENSION_EVENT_CGROUP)
		replace(&get_thread(state, entry->pid, entry->tid)->cgroup, entry);
	else if (thread && entry->key == EXTENSION_EVENT_EXIT_STATUS)
		replace(&thread->exit_status, entry);
	else if (thread)
		note_event(thread, entry);
}

void initial_state_fold(struct initial_state *state, struct backlog_entry *entry)
{
	if (entry->kind == BACKLOG_RECORD)
		fold_record(state, entry);
	else if (entry->kind == BACKLOG_TRACE)
		fold_trace(state, entry);
	else if (entry->kind == BACKLOG_EVENT)
		fold_event(state, entry);
	else if (entry->kind == BACKLOG_UNMAPPING)
		forget_mappings_within(get_process(state, entry->pid), entry->words[0],
				       entry->words[1]);
	else if (entry->kind == BACKLOG_BLOCKED_FRAMES)
		replace(&get_thread(state, entry->pid, entry->tid)->blocked_frames, entry);
	else if (entry->kind == BACKLOG_CHECKPOINT)
		replace(&get_thread(state, entry->pid, entry->tid)->checkpoint, entry);
	else
		fold_syscall(state, entry);
}

static void save_once(struct backlog_entry *entry, struct perfdata_writer *writer)
{
	if (entry && !entry->is_saved)
		backlog_entry_save(entry, writer);
}

/* Writes a COMM or MMAP2 record, which may be an ancestor's, as one of this task. */
static void save_as(struct backlog_entry *entry, uint32_t pid, uint32_t tid, uint64_t birth,
		    struct perfdata_writer *writer)
{
	g_autofree struct perf_event_header *record = g_memdup2(entry->words, entry->size);
	struct perfdata_writer_trailer *trailer = record_trailer(record);
	struct thread_record *ids = (void *)record;
	ids->pid = trailer->pid = pid;
	ids->tid = trailer->tid = tid;
	trailer->time = MAX(trailer->time, birth);
	/* With the exec flag, a reader would take the stack to be empty. */
	if (record->type == PERF_RECORD_COMM)
		record->misc &= ~PERF_RECORD_MISC_COMM_EXEC;
	backlog_entry_save_image(entry, writer);
	perfdata_writer_add_record(writer, record);
}

static void save_process(void *key, void *value, void *writer)
{
	struct process *process = value;
	uint32_t pid = GPOINTER_TO_UINT(key);
	while (process->saved_mappings < process->mappings->len)
		save_as(process->mappings->pdata[process->saved_mappings++], pid, pid,
			process->birth, writer);
}

static void save_gap(struct thread_state *thread, struct perfdata_writer *writer)
{
	struct extension_event gap = { thread->dropped_until, (int32_t)thread->pid,
				       (int32_t)thread->tid, (int32_t)thread->cpu,
				       .code = thread->lost_trace };
	if (thread->open_call && !thread->open_call->is_saved)
		gap.time = MIN(gap.time, thread->open_call->time - 1);
	perfdata_writer_add_extension(writer, EXTENSION_EVENT, EXTENSION_EVENT_UNSAVED, &gap,
				      sizeof(gap));
	/* A call that was open may have ended since, and another have taken its place. */
	if (thread->lost_trace) {
		gap.code = SAMPLE_TAIL_STACK_CUT;
		perfdata_writer_add_extension(writer, EXTENSION_EVENT, EXTENSION_EVENT_STACK, &gap,
					      sizeof(gap));
	}
	thread->needs_checkpoint |= thread->lost_trace;
	thread->dropped_until = 0;
	thread->lost_trace = false;
}

static void save_thread(G_GNUC_UNUSED void *key, void *value, void *writer)
{
	struct thread_state *thread = value;
	if (thread->name && !thread->is_name_in_file)
		save_as(thread->name, thread->pid, thread->tid, thread->birth, writer);
	thread->is_in_file = thread->is_name_in_file = true;
	save_once(thread->cgroup, writer);
	if (thread->dropped_until)
		save_gap(thread, writer);
	if (thread->open_call && !thread->open_call->is_saved)
		save_once(thread->blocked_frames, writer);
	save_once(thread->open_call, writer);
	if (thread->checkpoint && thread->needs_checkpoint) {
		save_once(thread->checkpoint, writer);
		thread->needs_checkpoint = false;
	}
	save_once(thread->exit_status, writer);
	save_once(thread->exit, writer);
}

static void save_processor(G_GNUC_UNUSED void *key, void *value, void *writer)
{
	struct processor *processor = value;
	if (processor->unknown_since) {
		/* Trace from then belongs to task 0, so that it is not taken for another's. */
		struct {
			struct perf_event_header header;
			struct perfdata_writer_trailer trailer;
		} record = { { PERF_RECORD_SWITCH, 0, sizeof(record) },
			     *record_trailer((const void *)processor->arrival->words) };
		record.trailer.pid = record.trailer.tid = 0;
		record.trailer.time = processor->unknown_since;
		perfdata_writer_add_record(writer, &record.header);
		processor->unknown_since = 0;
	}
	save_once(processor->arrival, writer);
	save_once(processor->latest, writer);
}

void initial_state_save(struct initial_state *state, struct perfdata_writer *writer)
{
	for (guint i = 0; i < state->departed->len; i++)
		save_thread(NULL, state->departed->pdata[i], writer);
	g_ptr_array_set_size(state->departed, 0);
	g_hash_table_foreach(state->processes, save_process, writer);
	g_hash_table_foreach(state->threads, save_thread, writer);
	g_hash_table_foreach(state->processors, save_processor, writer);
}

bool initial_state_claim_frames(struct initial_state *state, const struct backlog_entry *frames)
{
	struct thread_state *thread = find(state->threads, frames->tid);
	if (!thread || !thread->needs_checkpoint)
		return false;
	thread->needs_checkpoint = frames->kind != BACKLOG_CHECKPOINT;
	return true;
}

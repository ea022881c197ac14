#include "record/sink/known_tasks.h"

#include "base/proc_task.h"
#include "perfdata/record_layouts.h"
#include "record/sink/cgroup_log.h"
#include "record/sink/code/code_map.h"
#include "record/sink/moved_code.h"
#include "record/sink/stale_code.h"
#include "record/target/cgroup_tree.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { PAGE_SHIFT = 12 };

struct process {
	/* A set of the pages that its maps have been searched for. */
	GHashTable *searched_pages;
	GHashTable *tids;
	/* It has called exec, and has neither mapped anything nor given an exit status since. */
	bool is_loading;
};

struct known_tasks {
	struct sink *sink;
	const struct target *target;
	const struct record_options *options;
	uint64_t event_id;
	/* NULL without --all-cgroups. */
	struct cgroup_log *cgroups;
	/* Of struct process, by pid. */
	GHashTable *processes;
	/* ptflow, and its child for as long as that runs ptflow's code. */
	uint32_t self, held;
	/* Another process of ptflow's own, or 0. */
	uint32_t helper;
	/* The records that arrive are our own. */
	bool is_describing;
	bool has_noted_denial;
	/* Records of mappings and forks may have been lost: at any time, and in this pass. */
	bool has_lost_records, doubts_code;
};

static void destroy_process(void *pointer)
{
	struct process *process = pointer;
	g_hash_table_unref(process->searched_pages);
	g_hash_table_unref(process->tids);
	g_free(process);
}

struct known_tasks *known_tasks_create(struct sink *sink, const struct target *target,
				       const struct record_options *options, uint64_t event_id,
				       GError **error)
{
	struct cgroup_log *cgroups = NULL;
	if (options->all_cgroups) {
		cgroups = cgroup_log_create(sink, event_id, error);
		if (!cgroups)
			return NULL;
	}
	struct known_tasks *tasks = g_new(struct known_tasks, 1);
	*tasks = (struct known_tasks){
		.sink = sink,
		.target = target,
		.options = options,
		.event_id = event_id,
		.cgroups = cgroups,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, destroy_process),
		.self = (uint32_t)getpid(),
	};
	return tasks;
}

void known_tasks_destroy(struct known_tasks *tasks)
{
	if (!tasks)
		return;
	cgroup_log_destroy(tasks->cgroups);
	g_hash_table_unref(tasks->processes);
	g_free(tasks);
}

static bool is_ours(const struct known_tasks *tasks, uint32_t pid)
{
	return target_is_cpu_wide(tasks->target) &&
	       (pid == tasks->self || (pid && (pid == tasks->held || pid == tasks->helper)));
}

static struct process *find_process(const struct known_tasks *tasks, uint32_t pid)
{
	return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

/* Replaces any earlier process of that number. */
static struct process *add_process(struct known_tasks *tasks, uint32_t pid)
{
	struct process *process = g_new(struct process, 1);
	*process = (struct process){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

/* False if it was known. */
static bool add_thread(struct known_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct process *process = find_process(tasks, pid);
	if (!process)
		process = add_process(tasks, pid);
	return g_hash_table_add(process->tids, GUINT_TO_POINTER(tid));
}

static void remove_thread(struct known_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct process *process = find_process(tasks, pid);
	if (process && g_hash_table_remove(process->tids, GUINT_TO_POINTER(tid)) &&
	    !g_hash_table_size(process->tids))
		g_hash_table_remove(tasks->processes, GUINT_TO_POINTER(pid));
	if (tasks->cgroups)
		cgroup_log_forget(tasks->cgroups, (pid_t)tid);
}

static void describe_name(struct known_tasks *tasks, const struct perfdata_writer_trailer *thread)
{
	tasks->is_describing = true;
	sink_describe_thread(tasks->sink, thread);
	tasks->is_describing = false;
}

static const struct code_range *find_code(const struct known_tasks *tasks,
					  const struct perfdata_writer_trailer *thread,
					  uint64_t address)
{
	return code_map_find(sink_code_map(tasks->sink, thread->pid, thread->tid), address);
}

static bool is_described(const struct known_tasks *tasks,
			 const struct perfdata_writer_trailer *thread,
			 const struct proc_mapping *mapping)
{
	const struct code_range *range = find_code(tasks, thread, mapping->start);
	return range && !range->is_doubted && range->start == mapping->start &&
	       range->end == mapping->start + mapping->size && range->offset == mapping->offset;
}

/* Returns whether any mapping was new. */
static bool describe_code(struct known_tasks *tasks, const struct perfdata_writer_trailer *thread)
{
	g_autoptr(GArray) mappings = proc_maps_read((pid_t)thread->tid, PROT_EXEC);
	if (!mappings && errno == EACCES && !tasks->has_noted_denial) {
		tasks->has_noted_denial = true;
		messages_note(tasks->sink->messages,
			      "functions have no names in processes whose maps are closed to us, "
			      "such as %u; run as root",
			      thread->pid);
	}
	bool found = false;
	tasks->is_describing = true;
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		if (is_described(tasks, thread, mapping))
			continue;
		union perfdata_built_record record;
		sink_add_record(tasks->sink, perfdata_build_mmap(mapping, thread, &record));
		found = true;
	}
	if (found)
		moved_code_survey(tasks->sink, thread, mappings);
	tasks->is_describing = false;
	return found;
}

static struct perfdata_writer_trailer just_before(const struct known_tasks *tasks,
						  struct perfdata_writer_trailer thread)
{
	thread.time -= thread.time > 0;
	thread.id = tasks->event_id;
	return thread;
}

/* Returns whether the thread is new. Tasks outside our pid namespace are all numbered 0. */
static bool describe_if_new(struct known_tasks *tasks, struct perfdata_writer_trailer thread)
{
	if ((int32_t)thread.pid <= 0 || (int32_t)thread.tid <= 0)
		return false;
	bool process_is_new = !find_process(tasks, thread.pid);
	if (!add_thread(tasks, thread.pid, thread.tid))
		return false;
	if (tasks->target->kind == TARGET_COMMAND && !tasks->has_lost_records)
		return true;
	thread = just_before(tasks, thread);
	describe_name(tasks, &thread);
	if (process_is_new)
		describe_code(tasks, &thread);
	return true;
}

static void look_up_cgroup(const struct known_tasks *tasks, struct perfdata_writer_trailer thread)
{
	thread = just_before(tasks, thread);
	if (tasks->cgroups)
		cgroup_log_look(tasks->cgroups, &thread);
}

static bool is_member(const struct known_tasks *tasks, const struct cgroup_tree *tree, pid_t tid)
{
	if (tasks->target->kind != TARGET_CGROUPS)
		return true;
	g_autofree char *path = cgroup_tree_path_of(tree, tid);
	const GArray *cgroups = tasks->target->cgroups;
	for (unsigned i = 0; path && i < cgroups->len; i++) {
		if (cgroup_path_is_within(path,
					  g_array_index(cgroups, struct target_cgroup, i).path))
			return true;
	}
	return false;
}

/* Time 0 puts these before any change that the kernel has reported meanwhile. */
static void describe_existing(struct known_tasks *tasks, pid_t tid)
{
	uint32_t pid = (uint32_t)proc_status_number(tid, "Tgid", 0, 0);
	if (!pid || is_ours(tasks, pid) || proc_is_dead(tid))
		return;
	struct perfdata_writer_trailer thread = { .pid = pid, .tid = (uint32_t)tid };
	describe_if_new(tasks, thread);
	look_up_cgroup(tasks, thread);
}

void known_tasks_describe_target(struct known_tasks *tasks, pid_t held, pid_t helper)
{
	tasks->helper = (uint32_t)helper;
	const struct target *target = tasks->target;
	g_auto(CgroupTree) tree = { 0 };
	if (target->kind == TARGET_COMMAND ||
	    (target->kind == TARGET_CGROUPS && !cgroup_tree_init(&tree, NULL)))
		return;
	/* Only where its exec is sure to be seen. */
	if (held && !tasks->options->targets.cpus && is_member(tasks, &tree, held))
		tasks->held = (uint32_t)held;
	g_autoptr(GArray) threads = target_list_threads(target);
	for (unsigned i = 0; i < threads->len; i++) {
		if (is_member(tasks, &tree, g_array_index(threads, pid_t, i)))
			describe_existing(tasks, g_array_index(threads, pid_t, i));
	}
}

/* Any thread will do, but the first may have exited. */
static struct perfdata_writer_trailer thread_of_process(void *pid, const struct process *process,
							struct perfdata_writer_trailer moment)
{
	void *tid = pid;
	GHashTableIter threads;
	g_hash_table_iter_init(&threads, process->tids);
	if (!g_hash_table_contains(process->tids, pid))
		g_hash_table_iter_next(&threads, &tid, NULL);
	moment.pid = GPOINTER_TO_UINT(pid);
	moment.tid = GPOINTER_TO_UINT(tid);
	return moment;
}

void known_tasks_doubt_code(struct known_tasks *tasks, struct perfdata_writer_trailer moment,
			    bool needs_proof)
{
	if (tasks->doubts_code)
		return;
	tasks->doubts_code = tasks->has_lost_records = tasks->is_describing = true;
	GHashTableIter processes;
	g_hash_table_iter_init(&processes, tasks->processes);
	for (void *pid, *process; g_hash_table_iter_next(&processes, &pid, &process);) {
		struct perfdata_writer_trailer thread = thread_of_process(pid, process, moment);
		stale_code_cover(tasks->sink, &thread, needs_proof);
	}
	tasks->is_describing = false;
}

void known_tasks_settle_code(struct known_tasks *tasks, struct perfdata_writer_trailer moment)
{
	if (!tasks->doubts_code)
		return;
	tasks->doubts_code = false;
	GHashTableIter processes;
	g_hash_table_iter_init(&processes, tasks->processes);
	for (void *pid, *process; g_hash_table_iter_next(&processes, &pid, &process);) {
		struct perfdata_writer_trailer thread = thread_of_process(pid, process, moment);
		if (describe_code(tasks, &thread))
			describe_name(tasks, &thread);
	}
}

/* After a fork or an exec, the process has one thread, and the kernel reports its mappings. */
static void start_process(struct known_tasks *tasks, uint32_t pid)
{
	add_process(tasks, pid);
	add_thread(tasks, pid, pid);
}

/*
 * Some records are about a CPU, and only happen to bear our number. They are kept without it. A
 * CPU-wide Intel PT trace cannot leave us out, so our time slices are given to task 0, which the
 * reader passes over.
 */
static void anonymise(struct known_tasks *tasks, const struct perf_event_header *record)
{
	union perfdata_built_record copy;
	if (record->type != PERF_RECORD_SWITCH_CPU_WIDE &&
	    record->type != PERF_RECORD_ITRACE_START && record->type != PERF_RECORD_LOST &&
	    record->type != PERF_RECORD_AUX)
		return;
	memcpy(&copy, record, MIN(record->size, sizeof(copy)));
	struct perfdata_writer_trailer *end =
		(void *)(copy.bytes + MIN(record->size, sizeof(copy)));
	end[-1].pid = end[-1].tid = record->type == PERF_RECORD_LOST ? UINT32_MAX : 0;
	if (record->type == PERF_RECORD_ITRACE_START)
		memset(&copy.header + 1, 0, 2 * sizeof(uint32_t));
	sink_add_record(tasks->sink, &copy.header);
}

static void take_record(struct known_tasks *tasks, const struct perf_event_header *record,
			struct perfdata_writer_trailer thread)
{
	const struct task_record *task = (const void *)record;
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		describe_if_new(tasks, thread);
		break;
	case PERF_RECORD_FORK:
		/* A made-up record has the child in its trailer. */
		if (thread.tid != task->tid)
			describe_if_new(tasks, thread);
		if (task->pid != task->parent_pid)
			start_process(tasks, task->pid);
		add_thread(tasks, task->pid, task->tid);
		break;
	case PERF_RECORD_EXIT:
		remove_thread(tasks, task->pid, task->tid);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_SAMPLE:
		if ((record->type == PERF_RECORD_SAMPLE ||
		     !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) &&
		    describe_if_new(tasks, thread))
			look_up_cgroup(tasks, thread);
		break;
	case PERF_RECORD_CGROUP:
		if (tasks->cgroups)
			cgroup_log_mark_named(tasks->cgroups, *(const uint64_t *)(record + 1));
		break;
	default:
		break;
	}
}

/*
 * An exec that gains privileges takes the task's own events away, and the kernel reports that as
 * an exit. Events that belong to a CPU go on seeing the task.
 */
static bool is_false_exit(const struct known_tasks *tasks, const struct perf_event_header *record,
			  uint32_t pid)
{
	struct process *process =
		target_is_cpu_wide(tasks->target) ? find_process(tasks, pid) : NULL;
	if (!process || (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_MMAP2))
		return false;
	bool was_loading = process->is_loading;
	process->is_loading = false;
	return was_loading && record->type == PERF_RECORD_EXIT;
}

bool known_tasks_admit_record(struct known_tasks *tasks, const struct perf_event_header *record)
{
	if (tasks->is_describing || !record_has_origin(record))
		return true;
	struct perfdata_writer_trailer thread = record_origin(record);
	if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		if (thread.pid == tasks->held)
			tasks->held = 0;
		start_process(tasks, thread.pid);
		find_process(tasks, thread.pid)->is_loading = true;
	}
	if (!is_ours(tasks, thread.pid)) {
		if (is_false_exit(tasks, record, thread.pid))
			return false;
		take_record(tasks, record, thread);
		return true;
	}
	anonymise(tasks, record);
	return false;
}

static struct perfdata_writer_trailer thread_of_observation(const struct observation *observation)
{
	return (struct perfdata_writer_trailer){ .pid = (uint32_t)observation->pid,
						 .tid = (uint32_t)observation->tid,
						 .time = observation->time,
						 .cpu = (uint32_t)observation->cpu };
}

bool known_tasks_seek_code(struct known_tasks *tasks, const struct observation *observation,
			   const struct call_path *path)
{
	/* Events that follow a task see every mapping that it makes. */
	if (!target_is_cpu_wide(tasks->target) || tasks->doubts_code)
		return false;
	struct perfdata_writer_trailer thread =
		just_before(tasks, thread_of_observation(observation));
	const struct process *process = find_process(tasks, thread.pid);
	bool starts_in_known_code = find_code(tasks, &thread, path->addresses[0] - 1);
	uint64_t address = path->addresses[starts_in_known_code ? path->count - 1 : 0];
	if (!process || (starts_in_known_code && path->is_complete) ||
	    !g_hash_table_add(process->searched_pages, GSIZE_TO_POINTER(address >> PAGE_SHIFT)) ||
	    !describe_code(tasks, &thread))
		return false;
	/* It may have called exec out of our sight. */
	describe_name(tasks, &thread);
	return true;
}

bool known_tasks_admit_observation(struct known_tasks *tasks, const struct observation *observation)
{
	struct perfdata_writer_trailer thread = thread_of_observation(observation);
	if (is_ours(tasks, thread.pid))
		return false;
	describe_if_new(tasks, thread);
	look_up_cgroup(tasks, thread);
	return true;
}

bool known_tasks_admit_event(struct known_tasks *tasks, enum extension_event_type type,
			     const struct extension_event *event)
{
	/* A cgroup is reported only when it changes, so the command's is needed before its exec. */
	bool is_commands_cgroup =
		type == EXTENSION_EVENT_CGROUP && (uint32_t)event->pid == tasks->held;
	if (is_ours(tasks, (uint32_t)event->pid) && !is_commands_cgroup)
		return false;
	struct process *process = find_process(tasks, (uint32_t)event->pid);
	if (process && type == EXTENSION_EVENT_EXIT_STATUS)
		process->is_loading = false;
	if (type == EXTENSION_EVENT_SIGNAL)
		describe_if_new(tasks, (struct perfdata_writer_trailer){
					       (uint32_t)event->pid, (uint32_t)event->tid,
					       event->time, (uint32_t)event->cpu });
	return type != EXTENSION_EVENT_CGROUP ||
	       (tasks->cgroups && cgroup_log_admit(tasks->cgroups, event));
}

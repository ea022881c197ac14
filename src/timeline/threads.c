#include "timeline/threads.h"

#include "base/printable.h"
#include "syscalls/decode.h"
#include "syscalls/describe.h"

/* Nothing is freed before the end: events and address spaces refer to what has exited. */
struct threads {
	struct id_map by_tid;
	GHashTable *process_by_pid;
	GPtrArray *all, *processes, *identities, *argument_lists;
	GPtrArray *tree_nodes;
	uint64_t space_count;
};

static void destroy_process(void *data)
{
	struct process *process = data;
	g_ptr_array_unref(process->spaces);
	g_strfreev(process->next_arguments);
	g_free(process);
}

static void destroy_identity(void *data)
{
	struct thread_identity *identity = data;
	g_free(identity->comm);
	g_free(identity);
}

struct threads *threads_create(void)
{
	struct threads *threads = g_new(struct threads, 1);
	*threads = (struct threads){
		.process_by_pid = g_hash_table_new(NULL, NULL),
		.all = g_ptr_array_new_with_free_func(g_free),
		.processes = g_ptr_array_new_with_free_func(destroy_process),
		.identities = g_ptr_array_new_with_free_func(destroy_identity),
		.argument_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
		.tree_nodes = g_ptr_array_new_with_free_func(g_free),
	};
	id_map_init(&threads->by_tid, NULL);
	return threads;
}

void threads_destroy(struct threads *threads)
{
	if (!threads)
		return;
	id_map_deinit(&threads->by_tid);
	g_hash_table_unref(threads->process_by_pid);
	g_ptr_array_unref(threads->all);
	g_ptr_array_unref(threads->processes);
	g_ptr_array_unref(threads->identities);
	g_ptr_array_unref(threads->argument_lists);
	g_ptr_array_unref(threads->tree_nodes);
	g_free(threads);
}

const struct address_space *process_space_at(const struct process *process, uint64_t time)
{
	const struct address_space *const *spaces = (const void *)process->spaces->pdata;
	guint low = 0;
	for (guint high = process->spaces->len; high - low > 1;) {
		guint middle = low + (high - low) / 2;
		if (spaces[middle]->time <= time)
			low = middle;
		else
			high = middle;
	}
	return spaces[low];
}

static struct address_space *add_space(struct threads *threads, struct process *process,
				       struct address_space version)
{
	struct address_space *space = g_memdup2(&version, sizeof(version));
	if (process->space)
		process->space->next = space;
	process->space = space;
	for (guint i = process->spaces->len; space->jit && i--;) {
		struct address_space *earlier = process->spaces->pdata[i];
		if (earlier->jit || earlier->next->follows_exec)
			break;
		earlier->later_jit = space->jit;
	}
	g_ptr_array_add(process->spaces, space);
	process->has_generated_code |= space->jit != NULL;
	threads->space_count++;
	return space;
}

/* For a task that is about to be given this id. */
static uint32_t count_reuses(const struct threads *threads, int32_t id)
{
	const struct recorded_thread *earlier = threads_find(threads, id);

	return earlier ? earlier->identity->tid_reuses + 1 : 0;
}

static struct process *add_process(struct threads *threads, int32_t pid,
				   const struct address_space *inherited)
{
	struct process *process = g_new(struct process, 1);
	*process = (struct process){ .pid = pid,
				     .pid_reuses = count_reuses(threads, pid),
				     .spaces = g_ptr_array_new_with_free_func(g_free) };
	add_space(threads, process,
		  (struct address_space){ .tree = inherited ? inherited->tree : NULL,
					  .jit = inherited ? inherited->jit : NULL });
	g_ptr_array_add(threads->processes, process);
	g_hash_table_insert(threads->process_by_pid, GINT_TO_POINTER(pid), process);
	return process;
}

static struct process *get_process(struct threads *threads, int32_t pid)
{
	struct process *process =
		g_hash_table_lookup(threads->process_by_pid, GINT_TO_POINTER(pid));
	return process ? process : add_process(threads, pid, NULL);
}

/* Takes ownership of `comm`. */
static void set_identity(struct threads *threads, struct recorded_thread *thread, int32_t tid,
			 char *comm)
{
	struct thread_identity *identity = g_new(struct thread_identity, 1);
	*identity = (struct thread_identity){
		.pid = thread->process->pid,
		.tid = tid,
		.pid_reuses = thread->process->pid_reuses,
		.tid_reuses = thread == threads_find(threads, tid) ? thread->identity->tid_reuses
								   : count_reuses(threads, tid),
	};
	identity->comm = comm;
	identity->cgroup = thread->identity ? thread->identity->cgroup : NULL;
	identity->arguments = thread->identity ? thread->identity->arguments : NULL;
	g_ptr_array_add(threads->identities, identity);
	thread->identity = identity;
}

static struct recorded_thread *add_thread(struct threads *threads, struct process *process,
					  int32_t tid, const struct recorded_thread *namesake)
{
	struct recorded_thread *thread = g_new(struct recorded_thread, 1);
	*thread = (struct recorded_thread){ .process = process,
					    .index = threads->all->len,
					    .wait_status = -1 };
	thread->identity = namesake ? namesake->identity : NULL;
	set_identity(threads, thread, tid, namesake ? g_strdup(namesake->identity->comm) : NULL);
	process->living_threads++;
	g_ptr_array_add(threads->all, thread);
	id_map_put(&threads->by_tid, (uint32_t)tid, thread);
	return thread;
}

const GPtrArray *threads_all(const struct threads *threads)
{
	return threads->all;
}

uint64_t threads_count_spaces(const struct threads *threads)
{
	return threads->space_count;
}

struct recorded_thread *threads_find(const struct threads *threads, int32_t tid)
{
	return id_map_find(&threads->by_tid, (uint32_t)tid);
}

struct recorded_thread *threads_get(struct threads *threads, int32_t pid, int32_t tid)
{
	struct recorded_thread *thread = threads_find(threads, tid);
	if (thread && (pid == PERFDATA_NO_ID || pid == thread->process->pid))
		return thread;
	if (pid == PERFDATA_NO_ID)
		pid = tid;
	return add_thread(threads, get_process(threads, pid), tid, threads_find(threads, pid));
}

static struct recorded_thread *apply_fork(struct threads *threads, const struct side_event *event)
{
	if (event->parent.is_existing || event->tid == event->parent.tid)
		return threads_get(threads, event->pid, event->tid);

	const struct recorded_thread *parent =
		threads_get(threads, event->parent.pid, event->parent.tid);
	struct process *process = parent->process;
	if (event->pid != event->parent.pid)
		process = event->pid == event->tid
				  ? add_process(threads, event->pid, process_space(process))
				  : get_process(threads, event->pid);
	struct recorded_thread *child = add_thread(threads, process, event->tid, parent);
	child->is_leaving_clone = true;
	return child;
}

static void apply_map(struct threads *threads, struct process *process,
		      const struct side_event *event)
{
	/* Generated code is announced again at every change of protection. */
	struct mapping known;
	const struct mapping *mapping = &event->mapping;
	const struct address_space *space = process_space(process);
	const struct jit_code *jit = mapping->jit ? mapping->jit : space->jit;
	if (jit == space->jit && address_space_find(space, mapping->start, &known) &&
	    known.module == mapping->module && known.end >= mapping->end &&
	    known.offset - known.start == mapping->offset - mapping->start)
		return;
	struct address_space *added = add_space(
		threads, process,
		(struct address_space){ .mapping = *mapping, .time = event->time, .jit = jit });
	struct mapping_span span = { mapping->start, mapping->end, &added->mapping };
	added->tree = mapping_tree_insert(space->tree, span, threads->tree_nodes);
}

/* Makes a version for each time up to `now` at which generated code was replaced. */
static void follow_jit(struct threads *threads, struct process *process, uint64_t now)
{
	for (;;) {
		const struct address_space *space = process_space(process);
		if (!space->jit || !space->jit->dump)
			return;
		uint64_t time = jit_index_next_change(space->jit->dump, space->time);
		if (time > now || time == UINT64_MAX)
			return;
		add_space(threads, process,
			  (struct address_space){
				  .tree = space->tree, .time = time, .jit = space->jit });
	}
}

void threads_set_cgroup(struct threads *threads, struct recorded_thread *thread, const char *cgroup)
{
	if (!cgroup || cgroup == thread->identity->cgroup)
		return;
	set_identity(threads, thread, thread->identity->tid, g_strdup(thread->identity->comm));
	((struct thread_identity *)thread->identity)->cgroup = cgroup;
}

/* A repeated name keeps the identity, so that views do not announce the thread again. */
static void apply_rename(struct threads *threads, struct recorded_thread *thread,
			 const struct side_event *event)
{
	g_autofree char *comm = printable_copy(event->name.comm);
	if (g_strcmp0(comm, thread->identity->comm))
		set_identity(threads, thread, event->tid, g_steal_pointer(&comm));
}

/* NULL if they were not recorded. */
static char **copy_arguments(const struct syscall_call *exec)
{
	g_auto(SyscallValues) values;
	syscall_decode_args(exec, SYSCALL_DETAIL_BRIEF, &values);
	const struct syscall_value *list = values.items, *end = list + values.count;
	while (list < end &&
	       (list->format != SYSCALL_FORMAT_ARGV || list->kind != SYSCALL_VALUE_ARRAY))
		list++;
	if (list == end)
		return NULL;
	uint32_t count = list->descendants;
	char **words = g_new0(char *, (size_t)count + 2);
	for (uint32_t i = 0; i < count; i++) {
		const struct syscall_value *word = &list[i + 1];
		words[i] = g_strdup_printf("%.*s%s", (int)word->size, (const char *)word->bytes,
					   word->is_cut ? "..." : "");
	}
	if (list->is_cut && !list[count].is_cut)
		words[count] = g_strdup("...");
	return words;
}

static void note_exec_entry(struct process *process, const struct syscall_call *call)
{
	g_strfreev(process->next_arguments);
	process->next_arguments =
		call->has_args && !syscall_error(call) ? copy_arguments(call) : NULL;
}

/* For a thread whose identity is new. */
static void take_arguments(struct threads *threads, struct recorded_thread *thread)
{
	char **arguments = g_steal_pointer(&thread->process->next_arguments);
	((struct thread_identity *)thread->identity)->arguments = arguments;
	g_ptr_array_add(threads->argument_lists, arguments);
}

static void apply_exit(struct recorded_thread *thread)
{
	thread->process->living_threads -= !thread->has_exited;
	thread->has_exited = true;
}

/*
 * A task that moves into a traced cgroup or onto a traced CPU has no fork on record, and may have
 * the id of one that has ended. Only a switch or an exit status can follow a thread's own exit,
 * unless another thread of the process takes over its id by an exec.
 */
static struct recorded_thread *get_living(struct threads *threads, const struct side_event *event)
{
	struct recorded_thread *thread = id_map_find(&threads->by_tid, (uint32_t)event->tid);
	if (!thread || thread->process->pid != event->pid)
		thread = threads_get(threads, event->pid, event->tid);
	enum side_type type = event->type;

	if (!thread->has_exited || !event->time ||
	    (type != SIDE_RENAME && type != SIDE_EXEC && type != SIDE_MAP && type != SIDE_SYSCALL &&
	     type != SIDE_SYSCALL_EXIT))
		return thread;
	struct process *process = thread->process;
	if (event->tid != process->pid)
		return add_thread(threads, get_process(threads, process->pid), event->tid,
				  threads_find(threads, process->pid));
	if (process->living_threads)
		return thread;
	return add_thread(threads, add_process(threads, process->pid, NULL), event->tid, NULL);
}

struct recorded_thread *threads_apply(struct threads *threads, const struct side_event *event)
{
	if (event->type == SIDE_FORK)
		return apply_fork(threads, event);

	struct recorded_thread *thread = get_living(threads, event);
	follow_jit(threads, thread->process, event->time);
	if (event->type == SIDE_MAP || event->type == SIDE_SYSCALL ||
	    event->type == SIDE_SYSCALL_EXIT || event->type == SIDE_EXIT_STATUS)
		thread->is_loading = false;
	switch (event->type) {
	case SIDE_MAP:
		apply_map(threads, thread->process, event);
		break;
	case SIDE_EXEC:
		add_space(threads, thread->process,
			  (struct address_space){ .follows_exec = true, .time = event->time });
		/* A thread that is not the first takes the place of the first, which has exited. */
		thread->process->living_threads += thread->has_exited;
		thread->has_exited = false;
		thread->is_loading = true;
		thread->wait_status = -1;
		thread->resume_address = 0;
		set_identity(threads, thread, event->tid, printable_copy(event->name.comm));
		take_arguments(threads, thread);
		break;
	case SIDE_SYSCALL:
		if (syscall_is_exec(event->syscall->call.abi, event->syscall->call.nr))
			note_exec_entry(thread->process, &event->syscall->call);
		break;
	case SIDE_RENAME:
		apply_rename(threads, thread, event);
		break;
	case SIDE_EXIT:
		apply_exit(thread);
		break;
	case SIDE_EXIT_STATUS:
		thread->wait_status = event->wait_status;
		break;
	default:
		break;
	}
	return thread;
}

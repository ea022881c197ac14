#include "timeline/side_event.h"

#include "base/printable.h"
#include "perfdata/sample_tail.h"

#include <signal.h>

static bool from_sample(struct side_reader *reader, const struct perfdata_record *record,
			struct side_event *event)
{
	struct syscall_sample sample;
	if (!syscall_sample_parse(&reader->metadata->syscalls, record, &sample))
		return false;
	/* Samples are too many for clearing the whole event. */
	event->pid = record->pid;
	event->tid = record->tid;
	event->cpu = record->cpu;
	event->time = record->time;
	event->record_size = record->size;
	event->type = sample.is_exit ? SIDE_SYSCALL_EXIT : SIDE_SYSCALL;
	event->syscall = syscall_pairing_add(&reader->pairing, record, &sample, reader->position);
	event->is_routine = sample.is_routine;
	if (sample.is_exit)
		return true;
	event->syscall->arrival = reader->waited;
	/* perf follows frame pointers, and does not record whether the stack is whole. */
	if (!reader->metadata->is_from_ptflow && event->syscall->stack.size)
		event->syscall->stack.is_cut = true;
	return true;
}

/* A printable copy of the text that follows an extension event, or NULL if it is cut. */
static char *copy_text(const struct perfdata_record *record)
{
	struct cursor rest = record->event.rest;
	const char *text = (const char *)cursor_take(&rest, record->event.value);
	g_autofree char *raw = text ? g_strndup(text, record->event.value) : NULL;
	return raw ? printable_copy(raw) : NULL;
}

/* Takes the addresses of an EXTENSION_EVENT_STACK from `rest`. False if they are cut. */
static bool take_stack(const struct perfdata_record *record, struct cursor *rest,
		       struct stack_sample *ret)
{
	uint64_t count = record->event.value;
	const uint8_t *words = cursor_take_array(rest, count, sizeof(uint64_t));
	*ret = (struct stack_sample){
		.words = g_memdup2(words, count * sizeof(uint64_t)),
		.size = (uint32_t)count,
		.is_cut = record->event.code & SAMPLE_TAIL_STACK_CUT,
		.starts_call = record->event.code & SAMPLE_TAIL_STARTS_CALL,
	};
	return words;
}

static bool from_found(struct side_reader *reader, const struct perfdata_record *record,
		       struct side_event *event)
{
	static const char *const states[] = { [EXTENSION_FOUND_RUNNING] = "running",
					      [EXTENSION_FOUND_STOPPED] = "stopped",
					      [EXTENSION_FOUND_WAITING] = "waiting" };
	uint64_t state = record->event.detail;
	struct cursor rest = record->event.rest;
	struct stack_sample stack;
	if (state >= G_N_ELEMENTS(states) ||
	    syscall_pairing_has_seen(&reader->pairing, record->tid) ||
	    !take_stack(record, &rest, &stack))
		return false;
	if (states[state]) {
		event->type = SIDE_FOUND;
		event->found = (struct found_thread){ states[state], stack };
		return true;
	}
	struct syscall_record *syscall = syscall_record_create_found(record, &stack, rest);
	g_free(stack.words);
	if (!syscall)
		return false;
	syscall->is_settled = state == EXTENSION_FOUND_IN_UNWATCHED_SYSCALL;
	event->type = SIDE_SYSCALL;
	event->record_size = record->size;
	event->syscall =
		syscall_pairing_add_found(&reader->pairing, record->tid, syscall, reader->position);
	event->syscall->arrival = reader->waited;
	return true;
}

static struct signal_delivery read_signal(const struct perfdata_record *record)
{
	struct signal_delivery signal = { (int32_t)record->event.value, record->event.code,
					  record->event.detail };
	struct cursor rest = record->event.rest;
	const uint8_t *info = cursor_take(&rest, EXTENSION_SIGINFO_BYTES);
	if (info) {
		signal.has_info = true;
		memcpy(&signal.error, info + offsetof(siginfo_t, si_errno), sizeof(signal.error));
		memcpy(signal.fields, info + offsetof(siginfo_t, si_pid), sizeof(signal.fields));
		cursor_copy(&rest, &signal.ip, sizeof(signal.ip));
		signal.has_ip = !rest.overrun;
	}
	return signal;
}

bool signal_is_fault(const struct signal_delivery *signal)
{
	int number = signal->number;
	return signal->code > 0 &&
	       (number == SIGSEGV || number == SIGILL || number == SIGFPE || number == SIGTRAP ||
		(number == SIGBUS && signal->code != BUS_MCEERR_AO));
}

static const struct prototype *find_prototype(struct side_reader *reader, uint32_t number)
{
	void *key = GUINT_TO_POINTER(number), *prototype = NULL;
	if (g_hash_table_lookup_extended(reader->prototypes, key, NULL, &prototype))
		return prototype;
	GBytes *bytes = g_hash_table_lookup(reader->metadata->prototypes, key);
	if (!bytes)
		return NULL;
	prototype = prototype_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	g_hash_table_insert(reader->prototypes, key, prototype);
	return prototype;
}

/* NULL if they are damaged. */
static struct call_values *read_values(struct side_reader *reader,
				       const struct perfdata_record *record)
{
	struct cursor rest = record->event.rest;
	struct cursor bytes = cursor_split(&rest, record->event.value);
	struct value_copy copy;
	cursor_copy(&bytes, &copy, sizeof(copy));
	const struct prototype *prototype =
		bytes.overrun ? NULL : find_prototype(reader, copy.prototype);
	return prototype ? call_values_create(prototype, &copy, bytes.at, bytes.left) : NULL;
}

static bool from_extension(struct side_reader *reader, const struct perfdata_record *record,
			   struct side_event *event)
{
	uint64_t value = record->event.value;
	switch (record->event.type) {
	case EXTENSION_EVENT_SIGNAL:
		event->type = SIDE_SIGNAL;
		event->signal = read_signal(record);
		return true;
	case EXTENSION_EVENT_EXIT_STATUS:
		event->type = SIDE_EXIT_STATUS;
		event->wait_status = (int32_t)value;
		return true;
	case EXTENSION_EVENT_LOST:
		event->type = SIDE_THREAD_LOST;
		event->lost = value;
		syscall_pairing_end_thread(&reader->pairing, record->tid);
		return true;
	case EXTENSION_EVENT_STACK: {
		struct cursor rest = record->event.rest;
		event->type = SIDE_STACK;
		return take_stack(record, &rest, &event->stack);
	}
	case EXTENSION_EVENT_FOUND:
		return from_found(reader, record, event);
	case EXTENSION_EVENT_CAPTURES:
		syscall_pairing_add_captures(&reader->pairing, record);
		return false;
	case EXTENSION_EVENT_END:
		syscall_pairing_bound_all(&reader->pairing, record->time, reader->position);
		return false;
	case EXTENSION_EVENT_SNAPSHOT:
		event->type = SIDE_SNAPSHOT;
		event->cause = copy_text(record);
		return event->cause;
	case EXTENSION_EVENT_UNTRANSLATED: {
		g_autofree char *problem = copy_text(record);
		event->type = SIDE_UNTRANSLATED;
		event->problem = g_intern_string(problem);
		return problem;
	}
	case EXTENSION_EVENT_UNSAVED:
		event->type = SIDE_UNSAVED;
		event->lacks_trace = record->event.code;
		syscall_pairing_end_thread(&reader->pairing, record->tid);
		return true;
	case EXTENSION_EVENT_OVERHEAD:
		event->type = SIDE_OVERHEAD;
		event->overhead = value;
		return true;
	case EXTENSION_EVENT_STACK_MOVE:
		event->type = SIDE_STACK_MOVE;
		event->move =
			(struct stack_pointer_move){ record->event.code == EXTENSION_STACK_LOADED,
						     record->event.code ==
							     EXTENSION_STACK_SAVED_FOR_CALLER,
						     record->event.detail, value };
		return (uint32_t)record->event.code <= EXTENSION_STACK_SAVED_FOR_CALLER;
	case EXTENSION_EVENT_VALUES:
		event->type = SIDE_VALUES;
		event->values =
			reader->pass == SIDEBAND_FIRST_PASS ? NULL : read_values(reader, record);
		return event->values;
	case EXTENSION_EVENT_CGROUP:
		event->type = SIDE_CGROUP;
		event->cgroup = value;
		return true;
	default:
		return false;
	}
}

static void name_cgroup(struct side_reader *reader, uint64_t id, const char *path)
{
	if (!g_hash_table_contains(reader->cgroup_names, GSIZE_TO_POINTER(id)))
		g_hash_table_insert(reader->cgroup_names, GSIZE_TO_POINTER(id),
				    printable_copy(path));
}

static bool from_mmap(struct side_reader *reader, const struct perfdata_record *record,
		      struct side_event *event)
{
	const struct perfdata_mmap *mmap = &record->mmap;
	if (!mmap->is_user_code || mmap->start + mmap->size <= mmap->start)
		return false;
	event->type = SIDE_MAP;
	event->mapping = (struct mapping){
		.start = mmap->start,
		.end = mmap->start + mmap->size,
		.offset = mmap->offset,
		.module = modules_of_mapping(reader->modules, mmap),
		.is_copy = mmap->is_copy,
		.jit = jit_catalog_add_mapping(modules_jit(reader->modules), record),
	};
	return true;
}

static void from_comm(struct side_reader *reader, const struct perfdata_record *record,
		      struct side_event *event)
{
	event->type = record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_EXEC : SIDE_RENAME;
	g_strlcpy(event->name.comm, record->comm, COMM_SIZE);
	if (event->type == SIDE_EXEC)
		event->name.former_tid = syscall_pairing_exec(&reader->pairing, record->pid);
}

static bool from_aux(const struct perfdata_record *record, struct side_event *event)
{
	bool is_truncated = record->aux.flags & PERF_AUX_FLAG_TRUNCATED;
	event->type = is_truncated ? SIDE_TRACE_TRUNCATED : SIDE_TRACE_PARTIAL;
	event->trace_offset = record->aux.offset + record->aux.size;
	return is_truncated || (record->aux.flags & PERF_AUX_FLAG_PARTIAL);
}

static bool from_switch(struct side_reader *reader, const struct perfdata_record *record,
			struct side_event *event)
{
	/* The switches of virtual CPUs are made up. */
	bool is_outside_syscall =
		!reader->metadata->traits.has_virtual_cpus &&
		record->type != PERF_RECORD_ITRACE_START &&
		off_cpu_take_switch(reader->departures, record, &event->off_cpu) &&
		!syscall_pairing_add_off_cpu(&reader->pairing, record->tid, event->off_cpu);
	if (reader->pass != SIDEBAND_FIRST_PASS) {
		event->type = SIDE_OFF_CPU;
		return is_outside_syscall;
	}
	event->type = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SIDE_SWITCH_OUT : SIDE_SWITCH_IN;
	return true;
}

G_GNUC_NO_INLINE static bool from_other(struct side_reader *reader,
					const struct perfdata_record *record,
					struct side_event *event)
{
	*event = (struct side_event){
		.pid = record->pid, .tid = record->tid, .cpu = record->cpu, .time = record->time
	};
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return from_mmap(reader, record, event);
	case PERF_RECORD_COMM:
		from_comm(reader, record, event);
		return true;
	case PERF_RECORD_FORK:
		event->type = SIDE_FORK;
		g_hash_table_remove(reader->departures, GINT_TO_POINTER(record->tid));
		event->parent.pid = record->parent.pid;
		event->parent.tid = record->parent.tid;
		event->parent.is_existing = record->misc & PERF_RECORD_MISC_FORK_EXEC;
		return true;
	case PERF_RECORD_EXIT:
		event->type = SIDE_EXIT;
		syscall_pairing_bound(&reader->pairing, record->tid, record->time,
				      reader->position);
		syscall_pairing_end_thread(&reader->pairing, record->tid);
		return true;
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return from_switch(reader, record, event);
	case PERF_RECORD_LOST:
		event->type = SIDE_LOST;
		event->lost = record->lost;
		g_hash_table_remove_all(reader->departures);
		syscall_pairing_forget(&reader->pairing);
		return true;
	case PERF_RECORD_AUX:
		return from_aux(record, event);
	case PERF_RECORD_CGROUP:
		name_cgroup(reader, record->cgroup.id, record->cgroup.path);
		return false;
	case PERFDATA_RECORD_EXTENSION:
		return from_extension(reader, record, event);
	default:
		return false;
	}
}

bool side_event_read(struct side_reader *reader, const struct perfdata_record *record,
		     struct side_event *event)
{
	return record->type == PERF_RECORD_SAMPLE ? from_sample(reader, record, event)
						  : from_other(reader, record, event);
}

bool side_event_take_unfinished(struct side_reader *reader, struct side_event *event)
{
	int32_t tid;
	struct syscall_record *syscall = syscall_pairing_take_unfinished(&reader->pairing, &tid);
	if (syscall)
		*event = (struct side_event){
			SIDE_SYSCALL_EXIT, syscall->pid,	tid,
			PERFDATA_NO_ID,	   syscall->open_until, .syscall = syscall
		};
	return syscall;
}

void side_event_deinit(const struct side_event *event)
{
	if (event->type == SIDE_SYSCALL || event->type == SIDE_SYSCALL_EXIT)
		syscall_record_unref(event->syscall);
	else if (event->type == SIDE_STACK)
		g_free(event->stack.words);
	else if (event->type == SIDE_FOUND)
		g_free(event->found.stack.words);
	else if (event->type == SIDE_SNAPSHOT)
		g_free(event->cause);
	else if (event->type == SIDE_VALUES)
		call_values_unref(event->values);
}

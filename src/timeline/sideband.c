#include "timeline/sideband.h"

#include "perfdata/reader.h"
#include "perfdata/sample_tail.h"
#include "symbols/name.h"
#include "timeline/syscall_pairing.h"

enum {
	CAPACITY = 2 * SYSCALL_PAIRING_WINDOW,
	/* Live output holds everything back this long for a call's exit, and looks this often. */
	PATIENCE_US = 70000,
	POLL_MS = 10,
};

struct sideband {
	const struct perfdata_metadata *metadata;
	struct perfdata_reader *reader;
	struct modules *modules;
	struct syscall_pairing pairing;
	enum sideband_pass pass;
	uint64_t position;	  /* records read */
	GHashTable *cgroup_names; /* by id */

	/* Events read ahead: a ring that restarts when empty, to stay in the cache. */
	size_t first, count;
	struct side_event ahead[CAPACITY];
};

struct sideband *sideband_create(struct perfdata_file *file, struct modules *modules,
				 GHashTable *distant, enum sideband_pass pass)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	sideband->metadata = &file->metadata;
	sideband->reader = perfdata_reader_create(file);
	sideband->modules = modules;
	sideband->pass = pass;
	sideband->cgroup_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	syscall_pairing_init(&sideband->pairing, distant);
	return sideband;
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	while (sideband->count)
		sideband_pop(sideband);
	syscall_pairing_deinit(&sideband->pairing);
	g_hash_table_unref(sideband->cgroup_names);
	perfdata_reader_destroy(sideband->reader);
	g_free(sideband);
}

static bool from_sample(struct sideband *sideband, const struct perfdata_record *record,
			struct side_event *event)
{
	struct syscall_sample sample;
	if (!syscall_sample_parse(&sideband->metadata->syscalls, record, &sample))
		return false;
	event->type = sample.is_exit ? SIDE_SYSCALL_EXIT : SIDE_SYSCALL;
	event->syscall =
		syscall_pairing_add(&sideband->pairing, record, &sample, sideband->position);
	if (sample.is_exit)
		return true;
	if (sideband->pass == SIDEBAND_LIVE)
		event->syscall->arrival = g_get_monotonic_time();
	/* perf follows frame pointers, and does not say how far that took it. */
	if (!sideband->metadata->engine && event->syscall->stack.words)
		event->syscall->stack.is_cut = true;
	return true;
}

static bool from_extension(struct sideband *sideband, const struct perfdata_record *record,
			   struct side_event *event)
{
	uint64_t value = record->event.value;
	switch (record->event.type) {
	case EXTENSION_EVENT_SIGNAL:
		event->type = SIDE_SIGNAL;
		event->signal = (struct signal_delivery){ (int32_t)value, record->event.code,
							  record->event.detail };
		return true;
	case EXTENSION_EVENT_EXIT_STATUS:
		event->type = SIDE_EXIT_STATUS;
		event->wait_status = (int32_t)value;
		return true;
	case EXTENSION_EVENT_LOST:
		event->type = SIDE_THREAD_LOST;
		event->lost = value;
		syscall_pairing_end_thread(&sideband->pairing, record->tid);
		return true;
	case EXTENSION_EVENT_STACK: {
		struct cursor rest = record->event.rest;
		const uint8_t *words = cursor_take_array(&rest, value, sizeof(uint64_t));
		event->type = SIDE_STACK;
		event->stack = (struct stack_sample){
			.words = g_memdup2(words, value * sizeof(uint64_t)),
			.size = (uint32_t)value,
			.is_cut = record->event.code & SAMPLE_TAIL_STACK_CUT,
		};
		return words;
	}
	case EXTENSION_EVENT_SNAPSHOT: {
		struct cursor rest = record->event.rest;
		const char *text = (const char *)cursor_take_array(&rest, value, 1);
		g_autofree char *cause = text ? g_strndup(text, value) : NULL;
		event->type = SIDE_SNAPSHOT;
		event->cause = cause ? name_printable(cause) : NULL;
		return cause;
	}
	case EXTENSION_EVENT_UNSAVED:
		event->type = SIDE_UNSAVED;
		event->lacks_trace = record->event.code;
		syscall_pairing_end_thread(&sideband->pairing, record->tid);
		return true;
	case EXTENSION_EVENT_CGROUP:
		event->type = SIDE_CGROUP;
		event->cgroup = value;
		return true;
	default:
		return false;
	}
}

static void name_cgroup(struct sideband *sideband, uint64_t id, const char *path)
{
	if (!sideband_cgroup_name(sideband, id))
		g_hash_table_insert(sideband->cgroup_names, GSIZE_TO_POINTER(id),
				    name_printable(path));
}

static bool from_mmap(struct sideband *sideband, const struct perfdata_record *record,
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
		.module = modules_of_mapping(sideband->modules, mmap),
		.jit = jit_catalog_add_mapping(modules_jit(sideband->modules), record),
	};
	return true;
}

static void from_comm(struct sideband *sideband, const struct perfdata_record *record,
		      struct side_event *event)
{
	event->type = record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_EXEC : SIDE_RENAME;
	g_strlcpy(event->name.comm, record->comm, COMM_SIZE);
	if (event->type == SIDE_EXEC)
		event->name.former_tid = syscall_pairing_exec(&sideband->pairing, record->pid);
}

static bool from_aux(const struct perfdata_record *record, struct side_event *event)
{
	bool is_truncated = record->aux.flags & PERF_AUX_FLAG_TRUNCATED;
	event->type = is_truncated ? SIDE_TRACE_TRUNCATED : SIDE_TRACE_PARTIAL;
	event->trace_offset = record->aux.offset + record->aux.size;
	return is_truncated || (record->aux.flags & PERF_AUX_FLAG_PARTIAL);
}

/* False for a record that means nothing here. */
static bool from_record(struct sideband *sideband, const struct perfdata_record *record,
			struct side_event *event)
{
	*event = (struct side_event){
		.pid = record->pid, .tid = record->tid, .cpu = record->cpu, .time = record->time
	};
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return from_sample(sideband, record, event);
	case PERF_RECORD_MMAP2:
		return from_mmap(sideband, record, event);
	case PERF_RECORD_COMM:
		from_comm(sideband, record, event);
		return true;
	case PERF_RECORD_FORK:
		event->type = SIDE_FORK;
		event->parent.pid = record->parent.pid;
		event->parent.tid = record->parent.tid;
		event->parent.is_existing = record->misc & PERF_RECORD_MISC_FORK_EXEC;
		return true;
	case PERF_RECORD_EXIT:
		event->type = SIDE_EXIT;
		syscall_pairing_end_thread(&sideband->pairing, record->tid);
		return true;
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->type = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SIDE_SWITCH_OUT
									 : SIDE_SWITCH_IN;
		return sideband->pass == SIDEBAND_SURVEY;
	case PERF_RECORD_LOST:
		event->type = SIDE_LOST;
		event->lost = record->lost;
		syscall_pairing_forget(&sideband->pairing);
		return true;
	case PERF_RECORD_AUX:
		return from_aux(record, event);
	case PERF_RECORD_CGROUP:
		name_cgroup(sideband, record->cgroup.id, record->cgroup.path);
		return false;
	case PERFDATA_RECORD_EXTENSION:
		return from_extension(sideband, record, event);
	default:
		return false;
	}
}

static struct side_event *ahead(struct sideband *sideband, size_t index)
{
	return &sideband->ahead[(sideband->first + index) % CAPACITY];
}

static bool read_ahead(struct sideband *sideband)
{
	struct perfdata_record record;
	while (sideband->count < CAPACITY && perfdata_reader_next(sideband->reader, &record)) {
		sideband->position++;
		if (from_record(sideband, &record, ahead(sideband, sideband->count))) {
			sideband->count++;
			return true;
		}
	}
	return false;
}

/* If the exit is not within the window, the survey has shown that none comes. */
static void await_exit(struct sideband *sideband, const struct syscall_record *syscall)
{
	while (!syscall->is_settled &&
	       sideband->position - syscall->position < SYSCALL_PAIRING_WINDOW &&
	       read_ahead(sideband))
		continue;
}

/* False while the call's exit may still be on its way through the recorder. */
static bool await_live_exit(struct sideband *sideband, const struct side_event *entry)
{
	struct syscall_record *syscall = entry->syscall;
	while (!syscall->is_settled && sideband->count < CAPACITY &&
	       ahead(sideband, sideband->count - 1)->time <
		       entry->time + PATIENCE_US * UINT64_C(1000)) {
		if (read_ahead(sideband))
			continue;
		if (!sideband_expects_more(sideband))
			return true;
		if (g_get_monotonic_time() < syscall->arrival + PATIENCE_US)
			return false;
		break;
	}
	if (!syscall->is_settled)
		syscall_pairing_detach(&sideband->pairing, syscall, entry->tid);
	return true;
}

const struct side_event *sideband_peek(struct sideband *sideband)
{
	if (!sideband->count && !read_ahead(sideband))
		return NULL;
	const struct side_event *event = ahead(sideband, 0);
	if (event->type == SIDE_SYSCALL && sideband->pass == SIDEBAND_REPLAY)
		await_exit(sideband, event->syscall);
	if (event->type == SIDE_SYSCALL && sideband->pass == SIDEBAND_LIVE &&
	    !await_live_exit(sideband, event))
		return NULL;
	return event;
}

bool sideband_expects_more(const struct sideband *sideband)
{
	return perfdata_reader_expects_more(sideband->reader);
}

void sideband_await(struct sideband *sideband)
{
	perfdata_reader_await(sideband->reader, POLL_MS);
}

void sideband_pop(struct sideband *sideband)
{
	const struct side_event *event = ahead(sideband, 0);
	if (event->type == SIDE_SYSCALL || event->type == SIDE_SYSCALL_EXIT)
		syscall_record_unref(event->syscall);
	else if (event->type == SIDE_STACK)
		g_free(event->stack.words);
	else if (event->type == SIDE_SNAPSHOT)
		g_free(event->cause);
	sideband->count--;
	sideband->first = sideband->count ? (sideband->first + 1) % CAPACITY : 0;
}

struct syscall_record *sideband_claim_syscall(struct sideband *sideband, int32_t tid,
					      uint64_t return_address, uint64_t latest,
					      uint64_t skew)
{
	for (size_t i = 0; i < sideband->count || read_ahead(sideband); i++) {
		const struct side_event *event = ahead(sideband, i);
		if (event->time > latest)
			break;
		if (event->type == SIDE_THREAD_LOST && event->tid == tid)
			break;
		if (event->type == SIDE_LOST) {
			latest -= skew;
			skew = 0;
		}
		if (event->type != SIDE_SYSCALL || event->tid != tid || event->syscall->is_claimed)
			continue;
		struct syscall_record *syscall = event->syscall;
		if (return_address && syscall->return_address &&
		    return_address != syscall->return_address)
			continue;
		syscall->is_claimed = true;
		await_exit(sideband, syscall);
		return syscall;
	}
	return NULL;
}

uint64_t sideband_malformed_records(const struct sideband *sideband)
{
	return perfdata_reader_malformed(sideband->reader);
}

const char *sideband_cgroup_name(const struct sideband *sideband, uint64_t id)
{
	return g_hash_table_lookup(sideband->cgroup_names, GSIZE_TO_POINTER(id));
}

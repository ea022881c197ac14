#include "timeline/sideband.h"

#include "perfdata/reader.h"

enum {
	CAPACITY = 2 * SYSCALL_PAIRING_WINDOW,
	RESTART_DISTANCE = 128,
	FEW_EVENTS = 16,
	POLL_MS = 10
};

struct sideband {
	struct perfdata_reader *reader;
	struct side_reader side;
	struct sideband_stop stop;
	bool has_stopped, omits_exits;
	struct skipped_samples *skipped; /* NULL if none may be */

	/* Events read ahead: a ring that restarts when it holds few, to stay in the cache. */
	size_t first, count;
	struct side_event ahead[CAPACITY];
};

struct sideband *sideband_create(struct perfdata_file *file, struct modules *modules,
				 struct id_map *distant, enum sideband_pass pass,
				 struct task_pool *pool)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	sideband->side.metadata = &file->metadata;
	sideband->reader = perfdata_reader_create(file, pool);
	sideband->side.modules = modules;
	sideband->side.pass = pass;
	sideband->side.departures = off_cpu_create_departures();
	sideband->side.cgroup_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	sideband->side.prototypes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	syscall_pairing_init(&sideband->side.pairing, distant, pass == SIDEBAND_FIRST_PASS);
	return sideband;
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	while (sideband->count)
		sideband_pop(sideband);
	syscall_pairing_deinit(&sideband->side.pairing);
	g_hash_table_unref(sideband->side.departures);
	g_hash_table_unref(sideband->side.cgroup_names);
	g_hash_table_unref(sideband->side.prototypes);
	perfdata_reader_destroy(sideband->reader);
	g_free(sideband);
}

static struct side_event *ahead(struct sideband *sideband, size_t index)
{
	return &sideband->ahead[(sideband->first + index) % CAPACITY];
}

uint64_t sideband_position(const struct sideband *sideband)
{
	return sideband->side.position;
}

void sideband_stop_at(struct sideband *sideband, const struct sideband_stop *stop)
{
	sideband->stop = *stop;
}

static bool add_limit(struct sideband *sideband)
{
	const struct sideband_stop *stop = &sideband->stop;
	if (sideband->has_stopped)
		return false;
	sideband->has_stopped = true;
	*ahead(sideband, sideband->count++) =
		(struct side_event){ SIDE_LIMIT,     stop->pid,	 stop->tid,
				     PERFDATA_NO_ID, stop->time, .problem = stop->excess };
	return true;
}

G_GNUC_NO_INLINE static void skip_routine(struct sideband *sideband)
{
	struct side_reader *side = &sideband->side;
	/* With a trace, any sample may tell who runs where. */
	if (side->metadata->has_pt)
		return;
	const struct timed_record *records;
	size_t count = perfdata_reader_peek(sideband->reader, &records);
	count = syscall_pairing_skip_many(&side->pairing, &side->metadata->syscalls, records, count,
					  side->position, sideband->skipped);
	perfdata_reader_pass(sideband->reader, count);
	side->position += count;
}

static bool read_ahead(struct sideband *sideband)
{
	struct perfdata_record record;
	while (sideband->count < CAPACITY) {
		if (sideband->stop.excess && sideband->side.position == sideband->stop.position)
			return add_limit(sideband);
		if (sideband->skipped)
			skip_routine(sideband);
		if (!perfdata_reader_next(sideband->reader, &record))
			break;
		sideband->side.position++;
		if (side_event_read(&sideband->side, &record, ahead(sideband, sideband->count))) {
			sideband->count++;
			return true;
		}
	}
	bool has_unfinished =
		sideband->side.pass == SIDEBAND_LIVE && sideband->count < CAPACITY &&
		!sideband_expects_more(sideband) &&
		side_event_take_unfinished(&sideband->side, ahead(sideband, sideband->count));
	sideband->count += has_unfinished;
	return has_unfinished;
}

/* If the exit is not within the window, the first pass has shown that none comes. */
static void await_exit(struct sideband *sideband, const struct syscall_record *syscall)
{
	while (!syscall->is_settled &&
	       sideband->side.position - syscall->position < SYSCALL_PAIRING_WINDOW &&
	       read_ahead(sideband))
		continue;
}

/* False while the call's exit may still be on its way through the recorder. */
static bool await_live_exit(struct sideband *sideband, const struct side_event *entry)
{
	struct syscall_record *syscall = entry->syscall;
	while (!syscall->is_settled && sideband->count < CAPACITY &&
	       ahead(sideband, sideband->count - 1)->time <
		       entry->time + LIVE_PATIENCE_US * UINT64_C(1000)) {
		if (read_ahead(sideband))
			continue;
		if (!sideband_expects_more(sideband))
			return true;
		if (sideband->side.waited < syscall->arrival + LIVE_PATIENCE_US)
			return false;
		break;
	}
	if (!syscall->is_settled)
		syscall_pairing_detach(&sideband->side.pairing, syscall, entry->tid);
	return true;
}

void sideband_skip_routine(struct sideband *sideband, struct skipped_samples *skipped)
{
	sideband->skipped = skipped;
}

void sideband_omit_exits(struct sideband *sideband)
{
	sideband->omits_exits = true;
}

static inline bool is_needless_exit(struct sideband *sideband)
{
	const struct side_event *event = ahead(sideband, 0);
	if (event->type != SIDE_SYSCALL_EXIT || !event->is_routine ||
	    (sideband->count == 1 && !read_ahead(sideband)))
		return false;
	const struct side_event *next = ahead(sideband, 1);
	return (next->type == SIDE_SYSCALL || next->type == SIDE_SYSCALL_EXIT) &&
	       next->time >= event->time;
}

static void restart_ring(struct sideband *sideband)
{
	struct side_event events[FEW_EVENTS];
	for (size_t i = 0; i < sideband->count; i++)
		events[i] = *ahead(sideband, i);
	memcpy(sideband->ahead, events, sideband->count * sizeof(*events));
	sideband->first = 0;
}

const struct side_event *sideband_peek(struct sideband *sideband)
{
	if (!sideband->count && !read_ahead(sideband))
		return NULL;
	while (sideband->omits_exits && is_needless_exit(sideband))
		sideband_pop(sideband);
	if (sideband->first >= RESTART_DISTANCE && sideband->count <= FEW_EVENTS)
		restart_ring(sideband);
	const struct side_event *event = ahead(sideband, 0);
	if (event->type == SIDE_SYSCALL && sideband->side.pass == SIDEBAND_REPLAY)
		await_exit(sideband, event->syscall);
	return event;
}

bool sideband_is_ready(struct sideband *sideband)
{
	const struct side_event *event = ahead(sideband, 0);
	return event->type != SIDE_SYSCALL || sideband->side.pass != SIDEBAND_LIVE ||
	       await_live_exit(sideband, event);
}

bool sideband_expects_more(const struct sideband *sideband)
{
	return perfdata_reader_expects_more(sideband->reader);
}

void sideband_await(struct sideband *sideband)
{
	perfdata_reader_await(sideband->reader, POLL_MS);
}

void sideband_add_time_waited(struct sideband *sideband, int64_t microseconds)
{
	sideband->side.waited += microseconds;
}

int64_t sideband_time_waited(const struct sideband *sideband)
{
	return sideband->side.waited;
}

void sideband_pop(struct sideband *sideband)
{
	const struct side_event *event = ahead(sideband, 0);
	if (G_LIKELY(event->type == SIDE_SYSCALL || event->type == SIDE_SYSCALL_EXIT))
		syscall_record_unref(event->syscall);
	else
		side_event_deinit(event);
	sideband->count--;
	sideband->first = (sideband->first + 1) % CAPACITY;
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

bool sideband_has_unclaimed_syscall(struct sideband *sideband, int32_t tid, uint64_t earliest,
				    uint64_t latest)
{
	for (size_t i = 0; i < sideband->count || read_ahead(sideband); i++) {
		const struct side_event *event = ahead(sideband, i);
		if (event->time > latest)
			break;
		if (event->type == SIDE_SYSCALL && event->tid == tid && event->time >= earliest &&
		    !event->syscall->is_claimed)
			return true;
	}
	return false;
}

uint64_t sideband_malformed_records(const struct sideband *sideband)
{
	return perfdata_reader_malformed(sideband->reader);
}

const char *sideband_cgroup_name(const struct sideband *sideband, uint64_t id)
{
	return g_hash_table_lookup(sideband->side.cgroup_names, GSIZE_TO_POINTER(id));
}

#include "perfdata/reader.h"

#include "base/cache_line.h"
#include "perfdata/held_records.h"
#include "perfdata/sample.h"
#include "perfdata/scan.h"

/* A round of decompressed records is released early at this size, to bound memory. */
enum { MAX_COPIED_BYTES = 1 << 30 };
/* What holding a copy takes besides its bytes. */
enum { COPY_OVERHEAD = 64 };
enum { SKIMMED_AT_ONCE = 1024 };

/* Decompressed records, kept until the latest of them has been read. */
struct copy {
	struct copy *next;
	uint64_t latest;
	size_t size, count;
	uint8_t bytes[2 * SCAN_MAX_TRANSIENT];
};

/* What gathers the next round. It may be at work on the pool while the last one is read. */
struct gatherer {
	struct task task;
	const struct perfdata_attrs *attrs;
	struct perfdata_scan *scan;
	struct held_records held;
	struct copy *copies, *spare_copies; /* the newest first */
	uint64_t copied_bytes;
	uint64_t newest;
};

struct perfdata_reader {
	struct gatherer gatherer;
	bool is_gathering;
	struct task_pool *pool; /* NULL unless it has other threads */
	struct perfdata_file *file;
	/* Keeps what changes with each record out of the gatherer's cache lines. */
	char padding[CACHE_LINE];

	struct held_records released;
	size_t next;
	struct copy *released_copies;
	uint64_t newest_of_last_round;
	uint64_t malformed;
	/* Where the held round begins, and the file's `data_end` when the scan last reached it. */
	uint64_t round_offset, end;
};

static uint64_t cost_of(size_t size, size_t count)
{
	return size + count * COPY_OVERHEAD;
}

static void move_copy(struct copy **from, struct copy **to)
{
	struct copy *copy = *from;
	*from = copy->next;
	copy->next = *to;
	*to = copy;
}

static struct copy *copy_with_room(struct gatherer *gatherer, size_t size)
{
	struct copy *copy = gatherer->copies;
	if (copy && copy->size + size <= sizeof(copy->bytes))
		return copy;
	if (!gatherer->spare_copies) {
		gatherer->spare_copies = g_new(struct copy, 1);
		gatherer->spare_copies->next = NULL;
	}
	move_copy(&gatherer->spare_copies, &gatherer->copies);
	copy = gatherer->copies;
	copy->latest = copy->size = copy->count = 0;
	return copy;
}

static void free_copies(struct copy *copy)
{
	for (struct copy *next; copy; copy = next) {
		next = copy->next;
		g_free(copy);
	}
}

/* Takes `count` records that have been put after the held ones, and fill `size` bytes. */
static void hold(struct gatherer *gatherer, size_t count, size_t size, bool must_copy)
{
	struct timed_record *records = gatherer->held.at + gatherer->held.count;
	gatherer->held.count += count;
	uint64_t latest = 0;
	for (size_t i = 0; i < count; i++)
		latest = MAX(latest, records[i].time);
	gatherer->newest = MAX(gatherer->newest, latest);
	if (!must_copy)
		return;
	const uint8_t *start = records->bytes;
	struct copy *copy = copy_with_room(gatherer, size);
	const uint8_t *moved = memcpy(copy->bytes + copy->size, start, size);
	for (size_t i = 0; i < count; i++)
		records[i].bytes = moved + (records[i].bytes - start);
	copy->latest = MAX(copy->latest, latest);
	copy->size += size;
	copy->count += count;
	gatherer->copied_bytes += cost_of(size, count);
}

/* Holds records up to the first that tells something about the file, which it does not change. */
static void skim(struct gatherer *gatherer)
{
	while (gatherer->copied_bytes < MAX_COPIED_BYTES) {
		struct scan_stretch stretch = perfdata_scan_peek(gatherer->scan);
		struct cursor rest = stretch.bytes;
		size_t count = perfdata_records_skim(
			gatherer->attrs, &rest, stretch.is_checked,
			held_records_reserve(&gatherer->held, SKIMMED_AT_ONCE), SKIMMED_AT_ONCE);
		if (!count)
			return;
		size_t size = stretch.bytes.left - rest.left;
		hold(gatherer, count, size, stretch.is_transient);
		perfdata_scan_pass(gatherer->scan, &stretch, size);
	}
}

static void gather(struct task *task, G_GNUC_UNUSED unsigned worker)
{
	struct gatherer *gatherer = (struct gatherer *)task;
	skim(gatherer);
	held_records_sort(&gatherer->held);
}

struct perfdata_reader *perfdata_reader_create(struct perfdata_file *file, struct task_pool *pool)
{
	struct perfdata_reader *reader = g_new(struct perfdata_reader, 1);
	*reader = (struct perfdata_reader){
		.gatherer = { .task.run = gather,
			      .attrs = &file->metadata.attrs,
			      .scan = perfdata_scan_create(file) },
		.pool = pool && task_pool_size(pool) > 1 && !file->feed ? pool : NULL,
		.file = file,
		.end = UINT64_MAX,
	};
	return reader;
}

static void await_gatherer(struct perfdata_reader *reader)
{
	if (reader->is_gathering)
		task_pool_wait(reader->pool, &reader->gatherer.task);
	reader->is_gathering = false;
}

void perfdata_reader_destroy(struct perfdata_reader *reader)
{
	if (!reader)
		return;
	await_gatherer(reader);
	free_copies(reader->gatherer.copies);
	free_copies(reader->gatherer.spare_copies);
	held_records_deinit(&reader->gatherer.held);
	perfdata_scan_destroy(reader->gatherer.scan);
	free_copies(reader->released_copies);
	held_records_deinit(&reader->released);
	g_free(reader);
}

/* Reads the rest of a round, and returns the time up to which no earlier record can still come. */
static uint64_t read_round(struct perfdata_reader *reader)
{
	struct gatherer *gatherer = &reader->gatherer;
	for (skim(gatherer); gatherer->copied_bytes < MAX_COPIED_BYTES; skim(gatherer)) {
		struct cursor bytes;
		enum perfdata_scan_result result = perfdata_scan_next(gatherer->scan, &bytes);
		if (result == PERFDATA_SCAN_END) {
			reader->end = reader->file->data_end;
			break;
		}
		if (result == PERFDATA_SCAN_ROUND_END) {
			uint64_t complete = reader->newest_of_last_round;
			reader->newest_of_last_round = gatherer->newest;
			return reader->file->feed ? UINT64_MAX : complete;
		}
		*held_records_reserve(&gatherer->held, 1) =
			(struct timed_record){ perfdata_record_time(gatherer->attrs, bytes),
					       bytes.at, (uint32_t)bytes.left };
		hold(gatherer, 1, bytes.left, result == PERFDATA_SCAN_TRANSIENT_RECORD);
	}
	return UINT64_MAX;
}

/* Takes the records up to a time from the gatherer, and the copies that hold no later ones. */
static void release_until(struct perfdata_reader *reader, uint64_t time)
{
	struct gatherer *gatherer = &reader->gatherer;
	struct held_records all = gatherer->held;
	size_t count = held_records_count_until(&all, time);
	reader->next = reader->released.count = 0;
	if (!count)
		return;
	size_t left = all.count - count;
	struct held_records *held = &gatherer->held;
	*held = reader->released;
	if (left)
		memcpy(held_records_reserve(held, left), all.at + count, left * sizeof(*all.at));
	held->count = held->sorted = left;
	reader->released = all;
	reader->released.count = count;

	for (struct copy **link = &gatherer->copies; *link;) {
		struct copy *copy = *link;
		if (copy->latest > time) {
			link = &copy->next;
			continue;
		}
		gatherer->copied_bytes -= cost_of(copy->size, copy->count);
		move_copy(link, &reader->released_copies);
	}
}

G_GNUC_NO_INLINE static void release_round(struct perfdata_reader *reader)
{
	await_gatherer(reader);
	while (reader->released_copies)
		move_copy(&reader->released_copies, &reader->gatherer.spare_copies);
	reader->round_offset = perfdata_scan_offset(reader->gatherer.scan);
	uint64_t complete = read_round(reader);
	held_records_sort(&reader->gatherer.held);
	release_until(reader, complete);
	/* Handing over a short round takes longer than gathering it. */
	reader->is_gathering = reader->pool && reader->released.count >= SKIMMED_AT_ONCE &&
			       reader->end != reader->file->data_end;
	if (reader->is_gathering)
		task_pool_submit(reader->pool, &reader->gatherer.task);
}

bool perfdata_reader_next(struct perfdata_reader *reader, struct perfdata_record *ret)
{
	for (;;) {
		while (reader->next == reader->released.count) {
			if (reader->end == reader->file->data_end)
				return false;
			release_round(reader);
		}
		const struct timed_record *record = &reader->released.at[reader->next];
		perfdata_sample_prefetch(record, reader->released.count - reader->next++);
		if (G_LIKELY(record->event)
			    ? perfdata_sample_parse(record, ret)
			    : perfdata_record_parse(&reader->file->metadata.attrs, record, ret))
			return true;
		reader->malformed++;
	}
}

size_t perfdata_reader_peek(const struct perfdata_reader *reader, const struct timed_record **ret)
{
	size_t count = reader->released.count - reader->next;
	*ret = count ? &reader->released.at[reader->next] : NULL;
	return count;
}

void perfdata_reader_pass(struct perfdata_reader *reader, size_t count)
{
	reader->next += count;
}

bool perfdata_reader_expects_more(const struct perfdata_reader *reader)
{
	return reader->file->is_growing;
}

void perfdata_reader_await(struct perfdata_reader *reader, unsigned timeout_ms)
{
	perfdata_file_await(reader->file, timeout_ms, reader->round_offset);
}

uint64_t perfdata_reader_malformed(const struct perfdata_reader *reader)
{
	return reader->malformed;
}

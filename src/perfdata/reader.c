#include "perfdata/reader.h"

#include "base/compare.h"
#include "perfdata/scan.h"

/* A round of decompressed records is released early at this size, to bound memory. */
enum { MAX_COPIED_BYTES = 1 << 30 };
/* What holding a copy takes besides its bytes. */
enum { COPY_OVERHEAD = 64 };

struct held_record {
	uint64_t time; /* first, for compare_u64() */
	const uint8_t *bytes;
	uint32_t size;
	bool is_copy;
};

struct perfdata_reader {
	struct perfdata_file *file;
	struct perfdata_scan *scan;
	GArray *held; /* struct held_record; sorted up to `released` */
	guint next, released;
	uint64_t newest, newest_of_last_round;
	uint64_t copied_bytes;
	uint64_t malformed;
	/* Where the held round begins, and the file's `data_end` when the scan last reached it. */
	uint64_t round_offset, end;
};

static struct held_record *held_at(const struct perfdata_reader *reader, guint index)
{
	return &g_array_index(reader->held, struct held_record, index);
}

static void drop_first(struct perfdata_reader *reader, guint count)
{
	for (guint i = 0; reader->copied_bytes && i < count; i++) {
		const struct held_record *record = held_at(reader, i);
		if (record->is_copy) {
			reader->copied_bytes -= record->size + COPY_OVERHEAD;
			g_free((void *)record->bytes);
		}
	}
	g_array_remove_range(reader->held, 0, count);
}

struct perfdata_reader *perfdata_reader_create(struct perfdata_file *file)
{
	struct perfdata_reader *reader = g_new0(struct perfdata_reader, 1);
	reader->file = file;
	reader->end = UINT64_MAX;
	reader->scan = perfdata_scan_create(file);
	reader->held = g_array_new(false, false, sizeof(struct held_record));
	return reader;
}

void perfdata_reader_destroy(struct perfdata_reader *reader)
{
	if (!reader)
		return;
	drop_first(reader, reader->held->len);
	g_array_unref(reader->held);
	perfdata_scan_destroy(reader->scan);
	g_free(reader);
}

static void hold(struct perfdata_reader *reader, struct cursor bytes, bool must_copy)
{
	struct held_record record = {
		.time = perfdata_record_time(&reader->file->metadata.attrs, bytes),
		.bytes = must_copy ? g_memdup2(bytes.at, bytes.left) : bytes.at,
		.size = (uint32_t)bytes.left,
		.is_copy = must_copy,
	};
	reader->copied_bytes += must_copy ? record.size + COPY_OVERHEAD : 0;
	reader->newest = MAX(reader->newest, record.time);
	g_array_append_val(reader->held, record);
}

/* Reads one round, and returns the time up to which no earlier record can still come. */
static uint64_t read_round(struct perfdata_reader *reader)
{
	while (reader->copied_bytes < MAX_COPIED_BYTES) {
		struct cursor bytes;
		enum perfdata_scan_result result = perfdata_scan_next(reader->scan, &bytes);
		if (result == PERFDATA_SCAN_END) {
			reader->end = reader->file->data_end;
			break;
		}
		if (result == PERFDATA_SCAN_ROUND_END) {
			uint64_t complete = reader->newest_of_last_round;
			reader->newest_of_last_round = reader->newest;
			return reader->file->feed ? UINT64_MAX : complete;
		}
		hold(reader, bytes, result == PERFDATA_SCAN_TRANSIENT_RECORD);
	}
	return UINT64_MAX;
}

static void release_round(struct perfdata_reader *reader)
{
	drop_first(reader, reader->released);
	reader->next = reader->released = 0;
	reader->round_offset = perfdata_scan_offset(reader->scan);
	uint64_t complete = read_round(reader);
	g_array_sort(reader->held, compare_u64); /* stable */
	while (reader->released < reader->held->len &&
	       held_at(reader, reader->released)->time <= complete)
		reader->released++;
}

bool perfdata_reader_next(struct perfdata_reader *reader, struct perfdata_record *ret)
{
	for (;;) {
		while (reader->next == reader->released) {
			if (reader->end == reader->file->data_end)
				return false;
			release_round(reader);
		}
		const struct held_record *record = held_at(reader, reader->next++);
		if (perfdata_record_parse(&reader->file->metadata.attrs,
					  cursor_over(record->bytes, record->size), ret))
			return true;
		reader->malformed++;
	}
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

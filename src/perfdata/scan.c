#include "perfdata/scan.h"

#include "perfdata/input_limits.h"
#include "perfdata/record.h"
#include "perfdata/zstd_result.h"

/* Room for the largest record twice, so that one can always be completed. */
enum { UNPACKED_SIZE = 1 << 17 };

struct perfdata_scan {
	struct perfdata_file *file;
	uint64_t offset;

	/* All compressed records form one stream, and an inner record may span two of them. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	ZSTD_outBuffer unpacked;
	size_t unpacked_used;
	bool may_unpack_more;
	/* Of the records yielded from `unpacked`; of all that is compressed, trace included. */
	uint64_t transient_total, unpacked_total;
	/* The last record was the end of a round. */
	bool is_between_rounds;
};

struct perfdata_scan *perfdata_scan_create(struct perfdata_file *file)
{
	struct perfdata_scan *scan = g_new0(struct perfdata_scan, 1);
	scan->file = file;
	scan->offset = file->data_start;
	return scan;
}

void perfdata_scan_destroy(struct perfdata_scan *scan)
{
	if (!scan)
		return;
	ZSTD_freeDStream(scan->zstd);
	g_free(scan->unpacked.dst);
	g_free(scan);
}

static void stop_at_damage(struct perfdata_scan *scan)
{
	if (!scan->file->damage_offset)
		scan->file->damage_offset = scan->offset;
	scan->offset = scan->file->data_end;
	scan->may_unpack_more = false;
	scan->unpacked_used = scan->unpacked.pos;
}

static void start_unpacking(struct perfdata_scan *scan, uint32_t type, struct cursor record)
{
	if (!scan->zstd) {
		scan->zstd = ZSTD_createDStream();
		if (!scan->zstd)
			g_error("out of memory");
		scan->unpacked = (ZSTD_outBuffer){ g_malloc(UNPACKED_SIZE), UNPACKED_SIZE, 0 };
	}
	cursor_take(&record, sizeof(struct perf_event_header));
	if (type == PERFDATA_RECORD_COMPRESSED2)
		record = cursor_split(&record, cursor_u64(&record));
	scan->packed = (ZSTD_inBuffer){ record.at, record.left, 0 };
	scan->may_unpack_more = true;
}

static void count_unpacked(struct perfdata_scan *scan, uint64_t size)
{
	scan->unpacked_total += size;
	if (scan->unpacked_total > limit_unpacked(scan->offset))
		perfdata_file_refuse(scan->file,
				     "unpacks to more than %d times its size, which is the limit; "
				     "record again without -z",
				     LIMIT_UNPACKED_RATIO);
}

static void unpack_more(struct perfdata_scan *scan)
{
	ZSTD_outBuffer *out = &scan->unpacked;
	out->pos -= scan->unpacked_used;
	memmove(out->dst, (uint8_t *)out->dst + scan->unpacked_used, out->pos);
	scan->unpacked_used = 0;
	size_t kept = out->pos;
	if (ZSTD_isError(zstd_result(ZSTD_decompressStream(scan->zstd, out, &scan->packed))))
		stop_at_damage(scan);
	else
		scan->may_unpack_more =
			scan->packed.pos < scan->packed.size || out->pos == out->size;
	count_unpacked(scan, out->pos - kept);
}

/* Leaves `ret` overrun if the record is not all there. */
static struct perf_event_header split_record(struct cursor *rest, struct cursor *ret)
{
	struct cursor peek = *rest;
	struct perf_event_header header;
	cursor_copy(&peek, &header, sizeof(header));
	*ret = cursor_split(rest, peek.overrun ? sizeof(header) : header.size);
	return header;
}

static bool next_unpacked(struct perfdata_scan *scan, struct scanned_record *ret)
{
	while (scan->zstd && !scan->file->refusal) {
		struct cursor rest =
			cursor_over((uint8_t *)scan->unpacked.dst + scan->unpacked_used,
				    scan->unpacked.pos - scan->unpacked_used);
		struct cursor bytes;
		struct perf_event_header header = split_record(&rest, &bytes);
		if (bytes.overrun) {
			if (!scan->may_unpack_more)
				break;
			unpack_more(scan);
		} else if (header.size < sizeof(header) ||
			   perfdata_record_overreaches(&scan->file->metadata.attrs, bytes)) {
			stop_at_damage(scan);
		} else {
			scan->unpacked_used += header.size;
			scan->transient_total += header.size;
			*ret = (struct scanned_record){ header.type, bytes, .is_transient = true };
			return true;
		}
	}
	return false;
}

/* How many bytes follow a tool record outside its header's size. */
static uint64_t payload_size(uint32_t type, struct cursor record)
{
	cursor_take(&record, sizeof(struct perf_event_header));
	if (type == PERFDATA_RECORD_AUXTRACE)
		return cursor_u64(&record);
	return type == PERFDATA_RECORD_TRACING_DATA ? cursor_u32(&record) : 0;
}

static bool next_stored(struct perfdata_scan *scan, struct scanned_record *ret)
{
	struct perfdata_file *file = scan->file;
	if (scan->offset >= file->data_end || file->refusal) {
		file->may_be_cut_short = file->is_piped && !scan->is_between_rounds;
		return false;
	}
	struct cursor rest = cursor_over(file->bytes + scan->offset, file->data_end - scan->offset);
	struct cursor bytes;
	struct perf_event_header header = split_record(&rest, &bytes);
	if (bytes.overrun) {
		file->is_cut_short = true;
		return false;
	}
	if (!perfdata_header_is_plausible(header) ||
	    perfdata_record_overreaches(&file->metadata.attrs, bytes)) {
		stop_at_damage(scan);
		return false;
	}
	uint64_t size = payload_size(header.type, bytes);
	if (size > rest.left) {
		file->is_cut_short = true;
		size = rest.left;
	}
	scan->offset += header.size + size;
	*ret = (struct scanned_record){ header.type, bytes, cursor_split(&rest, size) };
	return true;
}

static bool is_timed_record(const struct scanned_record *record)
{
	return record->type < PERFDATA_RECORD_ATTR || perfdata_record_is_event(record->bytes);
}

static void take_tool_record(struct perfdata_scan *scan, const struct scanned_record *record)
{
	struct perfdata_file *file = scan->file;
	struct perfdata_chunk chunk;
	/* A larger chunk is damaged, and never unpacked. */
	if (record->type == PERFDATA_RECORD_AUXTRACE &&
	    perfdata_chunk_parse(record->bytes, record->payload, &chunk) && chunk.packed_size &&
	    chunk.size <= LIMIT_UNPACKED_CHUNK)
		count_unpacked(scan, chunk.size);
	uint64_t end = scan->offset + scan->transient_total;
	if (end > file->metadata_end) {
		file->metadata_end = end;
		perfdata_metadata_add_record(&file->metadata, record->bytes, record->payload);
	}
}

bool perfdata_scan_next_any(struct perfdata_scan *scan, struct scanned_record *ret)
{
	while (!next_unpacked(scan, ret)) {
		if (!next_stored(scan, ret))
			return false;
		if (ret->type != PERFDATA_RECORD_COMPRESSED &&
		    ret->type != PERFDATA_RECORD_COMPRESSED2)
			break;
		start_unpacking(scan, ret->type, ret->bytes);
	}
	scan->is_between_rounds = ret->type == PERFDATA_RECORD_FINISHED_ROUND;
	if (!is_timed_record(ret))
		take_tool_record(scan, ret);
	return true;
}

enum perfdata_scan_result perfdata_scan_next(struct perfdata_scan *scan, struct cursor *ret)
{
	for (struct scanned_record record; perfdata_scan_next_any(scan, &record);) {
		if (scan->is_between_rounds)
			return PERFDATA_SCAN_ROUND_END;
		if (is_timed_record(&record)) {
			*ret = record.bytes;
			return record.is_transient ? PERFDATA_SCAN_TRANSIENT_RECORD
						   : PERFDATA_SCAN_RECORD;
		}
	}
	return PERFDATA_SCAN_END;
}

uint64_t perfdata_scan_offset(const struct perfdata_scan *scan)
{
	return scan->offset;
}

#include "perfdata/scan.h"

#include "perfdata/input_limits.h"
#include "perfdata/record.h"
#include "perfdata/zstd_result.h"

struct perfdata_scan {
	struct perfdata_file *file;
	uint64_t offset;
	/* The file's `metadata_end` at the start. */
	uint64_t checked_end;

	/* All compressed records form one stream, and an inner record may span two of them. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	ZSTD_outBuffer unpacked;
	size_t unpacked_used;
	bool may_unpack_more, has_failed_to_unpack;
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
	scan->checked_end = file->metadata_end;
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
	scan->may_unpack_more = scan->has_failed_to_unpack = false;
	scan->unpacked_used = scan->unpacked.pos;
}

static void start_unpacking(struct perfdata_scan *scan, uint32_t type, struct cursor record)
{
	if (!scan->zstd) {
		scan->zstd = ZSTD_createDStream();
		if (!scan->zstd)
			g_error("out of memory");
		scan->unpacked =
			(ZSTD_outBuffer){ g_malloc(SCAN_MAX_TRANSIENT), SCAN_MAX_TRANSIENT, 0 };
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

/* Returns how many bytes that gave. */
static size_t unpack_more(struct perfdata_scan *scan)
{
	ZSTD_outBuffer *out = &scan->unpacked;
	out->pos -= scan->unpacked_used;
	memmove(out->dst, (uint8_t *)out->dst + scan->unpacked_used, out->pos);
	scan->unpacked_used = 0;
	size_t kept = out->pos;
	scan->has_failed_to_unpack =
		ZSTD_isError(zstd_result(ZSTD_decompressStream(scan->zstd, out, &scan->packed)));
	scan->may_unpack_more = scan->packed.pos < scan->packed.size || out->pos == out->size;
	return out->pos - kept;
}

static struct cursor unpacked_rest(const struct perfdata_scan *scan)
{
	return cursor_over(scan->zstd ? (uint8_t *)scan->unpacked.dst + scan->unpacked_used : NULL,
			   scan->unpacked.pos - scan->unpacked_used);
}

static struct cursor stored_rest(const struct perfdata_scan *scan)
{
	const struct perfdata_file *file = scan->file;
	uint64_t offset = MIN(scan->offset, file->data_end);
	return cursor_over(file->bytes + offset, file->data_end - offset);
}

static bool is_compressed(uint32_t type)
{
	return type == PERFDATA_RECORD_COMPRESSED || type == PERFDATA_RECORD_COMPRESSED2;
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
		if (scan->has_failed_to_unpack)
			stop_at_damage(scan);
		struct cursor rest = unpacked_rest(scan);
		struct cursor bytes;
		struct perf_event_header header = split_record(&rest, &bytes);
		if (bytes.overrun) {
			if (!scan->may_unpack_more)
				break;
			count_unpacked(scan, unpack_more(scan));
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
	struct cursor rest = stored_rest(scan);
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
		if (!is_compressed(ret->type))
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

static struct scan_stretch make_stretch(const struct perfdata_scan *scan, struct cursor bytes,
					bool is_transient)
{
	uint64_t start = scan->offset + scan->transient_total;
	bool is_checked = start < scan->checked_end;
	if (is_checked)
		bytes.left = MIN(bytes.left, scan->checked_end - start);
	return (struct scan_stretch){ bytes, is_transient, is_checked };
}

struct scan_stretch perfdata_scan_peek(struct perfdata_scan *scan)
{
	while (!scan->has_failed_to_unpack) {
		struct cursor rest = unpacked_rest(scan);
		struct cursor record;
		split_record(&rest, &record);
		if (!record.overrun)
			return make_stretch(scan, unpacked_rest(scan), true);
		if (scan->may_unpack_more) {
			if (scan->unpacked_total + SCAN_MAX_TRANSIENT >
			    limit_unpacked(scan->offset))
				break;
			scan->unpacked_total += unpack_more(scan);
			continue;
		}
		rest = stored_rest(scan);
		struct perf_event_header header = split_record(&rest, &record);
		if (record.overrun || !is_compressed(header.type) ||
		    !perfdata_header_is_plausible(header))
			return make_stretch(scan, stored_rest(scan), false);
		scan->offset += header.size;
		start_unpacking(scan, header.type, record);
	}
	return (struct scan_stretch){ 0 };
}

void perfdata_scan_pass(struct perfdata_scan *scan, const struct scan_stretch *stretch,
			uint64_t size)
{
	scan->is_between_rounds = false;
	if (stretch->is_transient) {
		scan->unpacked_used += size;
		scan->transient_total += size;
	} else {
		scan->offset += size;
	}
}

uint64_t perfdata_scan_offset(const struct perfdata_scan *scan)
{
	return scan->offset;
}

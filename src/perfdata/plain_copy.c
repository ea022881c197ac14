#include "perfdata/plain_copy.h"

#include "perfdata/scan.h"
#include "perfdata/writer.h"

struct copy {
	struct perfdata_writer *writer;
	GByteArray *feature; /* as much of one as has come */
	GByteArray *buffer;
};

/* False if the chunk is damaged. */
static bool copy_chunk(struct copy *copy, struct cursor record, struct cursor payload)
{
	struct perfdata_chunk chunk;
	if (!perfdata_chunk_parse(record, payload, &chunk))
		return true;
	const uint8_t *trace = perfdata_chunk_trace(&chunk, copy->buffer);
	struct perfdata_auxtrace fields;
	cursor_copy(&record, &fields, sizeof(fields));
	const struct iovec pieces[2] = { { (void *)trace, chunk.size } };
	if (trace)
		perfdata_writer_add_auxtrace(copy->writer, fields, pieces);
	return trace;
}

/* False unless the writer has to make the record itself. */
static bool copy_extension(struct copy *copy, struct cursor bytes)
{
	struct extension_record record;
	cursor_copy(&bytes, &record, sizeof(record));
	const uint8_t *piece = cursor_take(&bytes, record.size);
	if (!piece || record.magic != EXTENSION_MAGIC)
		return false;
	if (record.kind == EXTENSION_MANIFEST) {
		perfdata_writer_add_extension(copy->writer, EXTENSION_MANIFEST,
					      EXTENSION_PLAIN_VERSION, piece, record.size);
		return true;
	}
	if (record.kind != EXTENSION_FEATURE || record.key >= PERFDATA_WRITER_FEATURES)
		return false;
	if (!record.offset)
		g_byte_array_set_size(copy->feature, 0);
	g_byte_array_append(copy->feature, piece, record.size);
	if (copy->feature->len == record.total) {
		perfdata_writer_add_feature(copy->writer, record.key, copy->feature);
		copy->feature = g_byte_array_new();
	}
	return true;
}

static void copy_records(struct copy *copy, struct perfdata_file *file)
{
	struct perfdata_scan *scan = perfdata_scan_create(file);
	for (struct scanned_record record; perfdata_scan_next_any(scan, &record);) {
		if (record.type == PERFDATA_RECORD_AUXTRACE) {
			if (copy_chunk(copy, record.bytes, record.payload))
				continue;
			file->damage_offset = perfdata_scan_offset(scan) - record.payload.left;
			break;
		}
		if (record.type != PERFDATA_RECORD_EXTENSION || !copy_extension(copy, record.bytes))
			perfdata_writer_add_bytes(copy->writer, record.bytes.at, record.bytes.left);
	}
	perfdata_scan_destroy(scan);
}

static void add_note(struct perfdata_writer *writer, const char *line)
{
	perfdata_writer_add_extension(writer, EXTENSION_NOTE, 0, line, strlen(line));
}

bool perfdata_write_plain_copy(struct perfdata_file *file, int fd, const char *name, GError **error)
{
	g_autoptr(PerfdataWriter) writer =
		perfdata_writer_create_like(fd, name, file->bytes, file->data_start);
	struct copy copy = { writer, g_byte_array_new(), g_byte_array_new() };
	copy_records(&copy, file);
	g_byte_array_unref(copy.feature);
	g_byte_array_unref(copy.buffer);
	if (file->is_cut_short || file->damage_offset)
		add_note(writer, "this is a copy of a recording that was cut short or damaged");
	return perfdata_file_check_supported(file, error) && perfdata_writer_finish(writer, error);
}

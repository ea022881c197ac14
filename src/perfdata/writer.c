#include "perfdata/writer.h"

#include "perfdata/write_failure.h"
#include "perfdata/writer_features.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 256 << 10,
	FEATURE_COUNT = 32,
	/* What fits under a 16-bit record size, as a multiple of 8. */
	EXTENSION_PIECE_MAX = 0xff00,
};

struct perfdata_writer {
	int fd;
	char *name;
	int failure; /* errno of the first failed write */
	struct perfdata_header header;
	GByteArray *features[FEATURE_COUNT];
	GArray *auxtrace_index; /* struct perfdata_section */
	uint64_t round_start;
	uint64_t flushed;
	size_t buffered;
	uint8_t buffer[BUFFER_SIZE];
};

static void write_at(struct perfdata_writer *writer, const void *bytes, size_t size,
		     uint64_t offset)
{
	for (size_t done = 0; done < size && !writer->failure;) {
		ssize_t count = pwrite(writer->fd, (const uint8_t *)bytes + done, size - done,
				       (off_t)(offset + done));
		if (count > 0)
			done += (size_t)count;
		else if (count == 0)
			writer->failure = ENOSPC;
		else if (errno != EINTR)
			writer->failure = errno;
	}
}

static void flush(struct perfdata_writer *writer)
{
	write_at(writer, writer->buffer, writer->buffered, writer->flushed);
	writer->flushed += writer->buffered;
	writer->buffered = 0;
}

static void append(struct perfdata_writer *writer, const void *bytes, size_t size)
{
	if (size > BUFFER_SIZE - writer->buffered)
		flush(writer);
	if (size > BUFFER_SIZE) {
		write_at(writer, bytes, size, writer->flushed);
		writer->flushed += size;
	} else if (size) {
		memcpy(writer->buffer + writer->buffered, bytes, size);
		writer->buffered += size;
	}
}

static size_t padding_after(size_t size)
{
	return -size & 7;
}

static void append_padding(struct perfdata_writer *writer, size_t size)
{
	static const uint8_t zeros[8];
	append(writer, zeros, padding_after(size));
}

static bool check(const struct perfdata_writer *writer, GError **error)
{
	return !writer->failure ||
	       write_failure_set(error, writer->name, writer->failure, "record somewhere else");
}

static void append_header(struct perfdata_writer *writer,
			  const struct perfdata_writer_event *events, size_t event_count)
{
	struct perfdata_header *header = &writer->header;
	memcpy(header->magic, PERFDATA_MAGIC, sizeof(header->magic));
	header->size = sizeof(*header);
	header->attr_size = PERFDATA_WRITER_ATTR_SIZE + sizeof(struct perfdata_section);
	header->attrs.offset = sizeof(*header);
	for (size_t i = 0; i < event_count; i++)
		header->attrs.offset += events[i].id_count * sizeof(uint64_t);
	header->attrs.size = event_count * header->attr_size;
	header->data.offset = header->attrs.offset + header->attrs.size;
	append(writer, header, sizeof(*header));

	for (size_t i = 0; i < event_count; i++)
		append(writer, events[i].ids, events[i].id_count * sizeof(uint64_t));
	struct perfdata_section ids = { .offset = sizeof(*header) };
	for (size_t i = 0; i < event_count; i++) {
		g_autoptr(GByteArray) attr = perfdata_encode_attr(&events[i].attr);
		ids.size = events[i].id_count * sizeof(uint64_t);
		append(writer, attr->data, attr->len);
		append(writer, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
}

struct perfdata_writer *perfdata_writer_create(int fd, const char *name, const char *engine,
					       const struct perfdata_writer_event *events,
					       size_t event_count)
{
	struct perfdata_writer *writer = g_new0(struct perfdata_writer, 1);
	writer->fd = fd;
	writer->name = g_strdup(name);
	writer->auxtrace_index = g_array_new(false, false, sizeof(struct perfdata_section));
	append_header(writer, events, event_count);
	perfdata_writer_add_extension(writer, EXTENSION_MANIFEST, EXTENSION_FORMAT_VERSION, engine,
				      strlen(engine));
	perfdata_writer_add_feature(writer, PERFDATA_FEATURE_EVENT_DESC,
				    perfdata_encode_events(events, event_count));
	return writer;
}

void perfdata_writer_destroy(struct perfdata_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < FEATURE_COUNT; i++)
		g_clear_pointer(&writer->features[i], g_byte_array_unref);
	g_array_unref(writer->auxtrace_index);
	g_free(writer->name);
	g_free(writer);
}

uint64_t perfdata_writer_size(const struct perfdata_writer *writer)
{
	return writer->flushed + writer->buffered;
}

void perfdata_writer_add_record(struct perfdata_writer *writer,
				const struct perf_event_header *record)
{
	append(writer, record, record->size);
}

void perfdata_writer_add_auxtrace(struct perfdata_writer *writer, struct perfdata_auxtrace chunk,
				  const struct iovec pieces[2])
{
	struct perfdata_section place = { perfdata_writer_size(writer), sizeof(chunk) };
	g_array_append_val(writer->auxtrace_index, place);

	size_t size = pieces[0].iov_len + pieces[1].iov_len;
	chunk.header = (struct perf_event_header){ PERFDATA_RECORD_AUXTRACE, 0, sizeof(chunk) };
	chunk.size = size + padding_after(size);
	append(writer, &chunk, sizeof(chunk));
	append(writer, pieces[0].iov_base, pieces[0].iov_len);
	append(writer, pieces[1].iov_base, pieces[1].iov_len);
	append_padding(writer, size);
}

void perfdata_writer_add_extension(struct perfdata_writer *writer, enum extension_kind kind,
				   uint32_t key, const void *payload, size_t size)
{
	size_t offset = 0;
	do {
		size_t piece = MIN(size - offset, (size_t)EXTENSION_PIECE_MAX);
		struct extension_record record = {
			.header.type = PERFDATA_RECORD_EXTENSION,
			.header.size = (uint16_t)(sizeof(record) + piece + padding_after(piece)),
			.magic = EXTENSION_MAGIC,
			.kind = kind,
			.key = key,
			.size = (uint32_t)piece,
			.offset = offset,
			.total = size,
		};
		append(writer, &record, sizeof(record));
		append(writer, (const uint8_t *)payload + offset, piece);
		append_padding(writer, piece);
		offset += piece;
	} while (offset < size);
}

void perfdata_writer_add_feature(struct perfdata_writer *writer, enum perfdata_feature feature,
				 GByteArray *body)
{
	g_assert((int)feature < FEATURE_COUNT);
	perfdata_writer_add_extension(writer, EXTENSION_FEATURE, feature, body->data, body->len);
	GByteArray **kept = &writer->features[feature];
	if (*kept && feature == PERFDATA_FEATURE_BUILD_ID) {
		g_byte_array_append(*kept, body->data, body->len);
		g_byte_array_unref(body);
		return;
	}
	g_clear_pointer(kept, g_byte_array_unref);
	*kept = body;
}

bool perfdata_writer_end_round(struct perfdata_writer *writer, GError **error)
{
	if (perfdata_writer_size(writer) != writer->round_start) {
		struct perf_event_header end = { PERFDATA_RECORD_FINISHED_ROUND, 0, sizeof(end) };
		perfdata_writer_add_record(writer, &end);
		flush(writer);
		writer->round_start = writer->flushed;
	}
	return check(writer, error);
}

static void append_features(struct perfdata_writer *writer)
{
	struct perfdata_section place = { .offset = perfdata_writer_size(writer) };
	for (size_t i = 0; i < FEATURE_COUNT; i++)
		place.offset += writer->features[i] ? sizeof(place) : 0;
	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		if (!writer->features[i])
			continue;
		writer->header.features[0] |= UINT64_C(1) << i;
		place.size = writer->features[i]->len;
		append(writer, &place, sizeof(place));
		place.offset += place.size;
	}
	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		if (writer->features[i])
			append(writer, writer->features[i]->data, writer->features[i]->len);
	}
}

bool perfdata_writer_finish(struct perfdata_writer *writer, GError **error)
{
	if (writer->auxtrace_index->len)
		writer->features[PERFDATA_FEATURE_AUXTRACE] =
			perfdata_encode_auxtrace_index(writer->auxtrace_index);
	writer->header.data.size = perfdata_writer_size(writer) - writer->header.data.offset;
	append_features(writer);
	flush(writer);
	/* Last, so that a header never promises what the file lacks. */
	write_at(writer, &writer->header, sizeof(writer->header), 0);
	if (!writer->failure)
		writer->failure = write_failure_at_close(writer->fd);
	return check(writer, error);
}

#include "perfdata/writer.h"

#include "perfdata/packer.h"
#include "perfdata/write_failure.h"
#include "perfdata/writer_features.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 256 << 10,
	/* From this size on, copying trace into the buffer costs more than a syscall. */
	DIRECT_SIZE = 32 << 10,
	/* The two of a ring, and padding. */
	TRACE_PIECES = 3,
	/* It holds any record, and what it packs to fits in one. */
	BATCH_SIZE = UINT16_MAX,
	FEATURE_COUNT = PERFDATA_WRITER_FEATURES,
	/* What fits under a 16-bit record size, as a multiple of 8. */
	EXTENSION_PIECE_MAX = 0xff00,
};

struct perfdata_writer {
	int fd;
	char *name;
	const char *remedy; /* for a failed write */
	int failure;	    /* errno of the first failed write */
	bool is_finished;
	struct perfdata_header header;
	GByteArray *features[FEATURE_COUNT];
	GArray *auxtrace_index; /* struct perfdata_section; or NULL */
	uint64_t round_start;
	uint64_t flushed;
	size_t buffered;
	uint8_t buffer[BUFFER_SIZE];

	/* NULL for a plain file. Otherwise records reach the buffer by way of the batch. */
	struct packer *packer;
	size_t batched;
	uint8_t batch[BATCH_SIZE];
};

/* Uses up `pieces`, and returns the offset after them. */
static uint64_t write_at(struct perfdata_writer *writer, struct iovec *pieces, int count,
			 uint64_t offset)
{
	uint64_t end = offset;
	for (int i = 0; i < count; i++)
		end += pieces[i].iov_len;
	while (offset < end && !writer->failure) {
		ssize_t written = pwritev(writer->fd, pieces, count, (off_t)offset);
		if (written == 0)
			writer->failure = ENOSPC;
		else if (written < 0 && errno != EINTR)
			writer->failure = errno;
		for (int i = 0; i < count && written > 0; i++) {
			size_t part = MIN((size_t)written, pieces[i].iov_len);
			if (!part)
				continue;
			pieces[i] = (struct iovec){ (uint8_t *)pieces[i].iov_base + part,
						    pieces[i].iov_len - part };
			written -= (ssize_t)part;
			offset += part;
		}
	}
	return end;
}

/* Writes the buffer and then up to TRACE_PIECES more, with one syscall. */
static void flush(struct perfdata_writer *writer, const struct iovec *more, int count)
{
	struct iovec pieces[1 + TRACE_PIECES] = { { writer->buffer, writer->buffered } };
	for (int i = 0; i < count; i++)
		pieces[1 + i] = more[i];
	writer->flushed = write_at(writer, pieces, 1 + count, writer->flushed);
	writer->buffered = 0;
}

static void append(struct perfdata_writer *writer, const void *bytes, size_t size)
{
	if (writer->is_finished)
		return;
	if (size > BUFFER_SIZE - writer->buffered) {
		flush(writer, &(struct iovec){ (void *)bytes, size }, 1);
	} else if (size) {
		memcpy(writer->buffer + writer->buffered, bytes, size);
		writer->buffered += size;
	}
}

static struct iovec padding_after(size_t size)
{
	static const uint8_t zeros[8];
	return (struct iovec){ (void *)zeros, -size & 7 };
}

static struct iovec pack(const struct perfdata_writer *writer, const struct iovec *pieces,
			 size_t count)
{
	return writer->packer
		       ? packer_pack(writer->packer, pieces, count, perfdata_writer_size(writer))
		       : (struct iovec){ 0 };
}

static void end_batch(struct perfdata_writer *writer)
{
	struct iovec frame = pack(writer, &(struct iovec){ writer->batch, writer->batched }, 1);
	if (frame.iov_len) {
		struct perf_event_header header = { PERFDATA_RECORD_COMPRESSED, 0,
						    (uint16_t)(sizeof(header) + frame.iov_len) };
		append(writer, &header, sizeof(header));
		append(writer, frame.iov_base, frame.iov_len);
	} else {
		append(writer, writer->batch, writer->batched);
	}
	writer->batched = 0;
}

/* A batch holds whole records. */
static void begin_record(struct perfdata_writer *writer, size_t size)
{
	if (size > BATCH_SIZE - writer->batched)
		end_batch(writer);
}

static void extend_record(struct perfdata_writer *writer, const void *bytes, size_t size)
{
	if (!writer->packer) {
		append(writer, bytes, size);
	} else if (size) {
		memcpy(writer->batch + writer->batched, bytes, size);
		writer->batched += size;
	}
}

static bool check(const struct perfdata_writer *writer, GError **error)
{
	return !writer->failure ||
	       write_failure_set(error, writer->name, writer->failure, writer->remedy);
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

static struct perfdata_writer *create(int fd, const char *name, const char *remedy)
{
	struct perfdata_writer *writer = g_new0(struct perfdata_writer, 1);
	writer->fd = fd;
	writer->name = g_strdup(name);
	writer->remedy = remedy;
	writer->auxtrace_index = g_array_new(false, false, sizeof(struct perfdata_section));
	return writer;
}

struct perfdata_writer *perfdata_writer_create_like(int fd, const char *name, const void *head,
						    size_t size)
{
	struct perfdata_writer *writer = create(fd, name, "choose another file with -o");
	struct perfdata_header *header = &writer->header;
	g_assert(size >= sizeof(*header));
	memcpy(header, head, offsetof(struct perfdata_header, data.size));
	append(writer, header, sizeof(*header));
	append(writer, (const uint8_t *)head + sizeof(*header), size - sizeof(*header));
	return writer;
}

struct perfdata_writer *perfdata_writer_create(int fd, const char *name, const char *engine,
					       const struct perfdata_writer_event *events,
					       size_t event_count, int compression)
{
	struct perfdata_writer *writer = create(fd, name, "record somewhere else");
	append_header(writer, events, event_count);
	/* Never compressed, so that every reader finds the version. */
	perfdata_writer_add_extension(writer, EXTENSION_MANIFEST,
				      compression ? EXTENSION_FORMAT_VERSION
						  : EXTENSION_PLAIN_VERSION,
				      engine, strlen(engine));
	if (compression) {
		writer->packer = packer_create(compression);
		perfdata_writer_omit_index(writer);
	}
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
	perfdata_writer_omit_index(writer);
	packer_destroy(writer->packer);
	g_free(writer->name);
	g_free(writer);
}

uint64_t perfdata_writer_size(const struct perfdata_writer *writer)
{
	return writer->flushed + writer->buffered;
}

void perfdata_writer_omit_index(struct perfdata_writer *writer)
{
	g_clear_pointer(&writer->auxtrace_index, g_array_unref);
}

void perfdata_writer_add_bytes(struct perfdata_writer *writer, const void *record, size_t size)
{
	begin_record(writer, size);
	extend_record(writer, record, size);
}

void perfdata_writer_add_record(struct perfdata_writer *writer,
				const struct perf_event_header *record)
{
	perfdata_writer_add_bytes(writer, record, record->size);
}

void perfdata_writer_add_auxtrace(struct perfdata_writer *writer, struct perfdata_auxtrace chunk,
				  const struct iovec pieces[2])
{
	end_batch(writer);
	struct perfdata_section place = { perfdata_writer_size(writer), sizeof(chunk) };
	if (writer->auxtrace_index)
		g_array_append_val(writer->auxtrace_index, place);

	size_t size = pieces[0].iov_len + pieces[1].iov_len;
	struct iovec trace[TRACE_PIECES] = { pieces[0], pieces[1], padding_after(size) };
	chunk.header = (struct perf_event_header){ PERFDATA_RECORD_AUXTRACE, 0, sizeof(chunk) };
	chunk.size = size + trace[2].iov_len;
	chunk.unpacked_size = 0;
	int count = TRACE_PIECES;
	struct iovec frame = pack(writer, trace, TRACE_PIECES);
	if (frame.iov_len) {
		chunk.header.misc = PERFDATA_MISC_PACKED;
		chunk.unpacked_size = (uint32_t)chunk.size;
		chunk.size = frame.iov_len;
		trace[0] = frame;
		count = 1;
	}
	append(writer, &chunk, sizeof(chunk));
	if (chunk.size >= DIRECT_SIZE) {
		flush(writer, trace, count);
		return;
	}
	for (int i = 0; i < count; i++)
		append(writer, trace[i].iov_base, trace[i].iov_len);
}

void perfdata_writer_add_extension(struct perfdata_writer *writer, enum extension_kind kind,
				   uint32_t key, const void *payload, size_t size)
{
	size_t offset = 0;
	do {
		size_t piece = MIN(size - offset, (size_t)EXTENSION_PIECE_MAX);
		struct iovec padding = padding_after(piece);
		struct extension_record record = {
			.header.type = PERFDATA_RECORD_EXTENSION,
			.header.size = (uint16_t)(sizeof(record) + piece + padding.iov_len),
			.magic = EXTENSION_MAGIC,
			.kind = kind,
			.key = key,
			.size = (uint32_t)piece,
			.offset = offset,
			.total = size,
		};
		begin_record(writer, record.header.size);
		extend_record(writer, &record, sizeof(record));
		extend_record(writer, (const uint8_t *)payload + offset, piece);
		extend_record(writer, padding.iov_base, padding.iov_len);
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
	if (writer->batched || perfdata_writer_size(writer) != writer->round_start) {
		struct perf_event_header end = { PERFDATA_RECORD_FINISHED_ROUND, 0, sizeof(end) };
		perfdata_writer_add_record(writer, &end);
		end_batch(writer);
		flush(writer, NULL, 0);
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
	end_batch(writer);
	GByteArray **index = &writer->features[PERFDATA_FEATURE_AUXTRACE];
	g_clear_pointer(index, g_byte_array_unref);
	if (writer->auxtrace_index && writer->auxtrace_index->len)
		*index = perfdata_encode_auxtrace_index(writer->auxtrace_index);
	writer->header.data.size = perfdata_writer_size(writer) - writer->header.data.offset;
	append_features(writer);
	flush(writer, NULL, 0);
	writer->is_finished = true;
	/* Last, so that a header never promises what the file lacks. */
	write_at(writer, &(struct iovec){ &writer->header, sizeof(writer->header) }, 1, 0);
	if (!writer->failure)
		writer->failure = write_failure_at_close(writer->fd);
	return check(writer, error);
}

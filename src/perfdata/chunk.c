#include "perfdata/chunk.h"

#include "perfdata/format.h"
#include "perfdata/input_limits.h"
#include "perfdata/zstd_result.h"

bool perfdata_chunk_parse(struct cursor record, struct cursor payload, struct perfdata_chunk *ret)
{
	struct perfdata_auxtrace fields;
	cursor_copy(&record, &fields, sizeof(fields));
	bool is_packed = fields.header.misc & PERFDATA_MISC_PACKED;
	*ret = (struct perfdata_chunk){
		.bytes = payload.at,
		.size = is_packed ? fields.unpacked_size : payload.left,
		.offset = fields.offset,
		.reference = fields.reference,
		.stream = fields.index,
		.tid = (int32_t)fields.tid,
		.cpu = (int32_t)fields.cpu,
		.packed_size = is_packed ? (uint32_t)payload.left : 0,
	};
	return !record.overrun && payload.left && ret->size &&
	       (!is_packed || ret->packed_size == fields.size);
}

const uint8_t *perfdata_chunk_trace(const struct perfdata_chunk *chunk, GByteArray *buffer)
{
	if (!chunk->packed_size)
		return chunk->bytes;
	if (chunk->size > LIMIT_UNPACKED_CHUNK)
		return NULL;
	g_byte_array_set_size(buffer, (guint)chunk->size);
	size_t size = zstd_result(
		ZSTD_decompress(buffer->data, buffer->len, chunk->bytes, chunk->packed_size));
	return size == chunk->size ? buffer->data : NULL;
}

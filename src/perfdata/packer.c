#include "perfdata/packer.h"

#include "perfdata/input_limits.h"

#include <glib.h>
#include <stdbool.h>
#include <zstd.h>

/* A frame must save more than its record's header; below the minimum it seldom does. */
enum { MIN_SIZE = 256, MIN_SAVING = 16 };

struct packer {
	ZSTD_CCtx *zstd;
	GByteArray *frame;
	uint64_t unpacked_total;
};

struct packer *packer_create(int level)
{
	struct packer *packer = g_new(struct packer, 1);
	*packer = (struct packer){ ZSTD_createCCtx(), g_byte_array_new() };
	if (!packer->zstd)
		g_error("out of memory");
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, true);
	return packer;
}

void packer_destroy(struct packer *packer)
{
	if (!packer)
		return;
	ZSTD_freeCCtx(packer->zstd);
	g_byte_array_unref(packer->frame);
	g_free(packer);
}

struct iovec packer_pack(struct packer *packer, const struct iovec *pieces, size_t count,
			 uint64_t file_offset)
{
	const struct iovec none = { 0 };
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += pieces[i].iov_len;
	if (size < MIN_SIZE || size > LIMIT_UNPACKED_CHUNK ||
	    packer->unpacked_total + size > limit_unpacked(file_offset))
		return none;

	g_byte_array_set_size(packer->frame, (guint)(size - MIN_SAVING));
	ZSTD_outBuffer out = { packer->frame->data, packer->frame->len, 0 };
	ZSTD_CCtx_reset(packer->zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setPledgedSrcSize(packer->zstd, size);
	/* Streaming works on a copy, so a traced program that writes to its ring does no harm. */
	for (size_t i = 0; i < count; i++) {
		ZSTD_inBuffer in = { pieces[i].iov_base, pieces[i].iov_len, 0 };
		if (ZSTD_isError(ZSTD_compressStream(packer->zstd, &out, &in)) || in.pos < in.size)
			return none;
	}
	if (ZSTD_endStream(packer->zstd, &out))
		return none;
	packer->unpacked_total += size;
	return (struct iovec){ out.dst, out.pos };
}

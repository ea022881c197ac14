/* Tells data that zstd cannot unpack from memory that it cannot get. */
#pragma once

#include <glib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Returns what a zstd function returned. A lack of memory is fatal, as everywhere. */
static inline size_t zstd_result(size_t result)
{
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		g_error("out of memory");
	return result;
}

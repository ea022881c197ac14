/* One pass over a recording in file order. Tool records go into the file's metadata. */
#pragma once

#include "perfdata/file.h"

enum perfdata_scan_result {
	/* A kernel record, whose bytes live as long as the file. */
	PERFDATA_SCAN_RECORD,
	/* A decompressed kernel record, whose bytes last until the next call. */
	PERFDATA_SCAN_TRANSIENT_RECORD,
	PERFDATA_SCAN_ROUND_END,
	PERFDATA_SCAN_END,
};

/* The most that is unpacked at once: the largest record twice, so that one can be completed. */
enum { SCAN_MAX_TRANSIENT = 1 << 17 };

struct perfdata_scan;

struct perfdata_scan *perfdata_scan_create(struct perfdata_file *file);
void perfdata_scan_destroy(struct perfdata_scan *scan);

enum perfdata_scan_result perfdata_scan_next(struct perfdata_scan *scan, struct cursor *ret);

struct scanned_record {
	uint32_t type;
	/* The payload is what follows outside the header's size, or as much as is there. */
	struct cursor bytes, payload;
	bool is_transient;
};

/* Yields tool records too, with compressed records replaced by their contents. */
bool perfdata_scan_next_any(struct perfdata_scan *scan, struct scanned_record *ret);

/* Bytes that start with the next record, and last until the scan moves. They may be none. */
struct scan_stretch {
	struct cursor bytes;
	bool is_transient;
	/* An earlier scan has found no damage in them. */
	bool is_checked;
};

/*
 * For taking many kernel records at once: shows what is ahead, and passes over `size` bytes of
 * whole records. These two leave the file as it is, so they may run beside its other users.
 */
struct scan_stretch perfdata_scan_peek(struct perfdata_scan *scan);
void perfdata_scan_pass(struct perfdata_scan *scan, const struct scan_stretch *stretch,
			uint64_t size);

/* Of the next record in the file. */
uint64_t perfdata_scan_offset(const struct perfdata_scan *scan);

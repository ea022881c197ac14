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

/* Of the next record in the file. */
uint64_t perfdata_scan_offset(const struct perfdata_scan *scan);

/* Kernel records and ptflow's thread events, parsed. Pointers lead into the record's bytes. */
#pragma once

#include "perfdata/attrs.h"
#include "perfdata/extension.h"
#include "perfdata/format.h"

enum { PERFDATA_NO_ID = -1 };

struct perfdata_sample {
	struct cursor callchain; /* 64-bit addresses and context markers, leaf first */
	struct cursor raw;
	uint64_t user_ip; /* 0 if not recorded */
	bool user_is_32_bit;
	uint64_t cgroup;
	struct cursor tail; /* whatever follows the fields that the event declares */
};

struct perfdata_mmap {
	uint64_t start, size, offset;
	bool is_user_code;
	/* Anonymous memory that was seen to hold the bytes of the file, which it had covered. */
	bool is_copy;
	struct cursor identity; /* the field that holds an inode or a build id, if any */
	struct cursor build_id;
	const char *path;
};

struct perfdata_record {
	uint32_t type; /* PERF_RECORD_MMAP is given as PERF_RECORD_MMAP2 */
	uint16_t misc, size;
	const struct perf_event_attr *attr;
	uint64_t time;	       /* 0 if not recorded */
	int32_t pid, tid, cpu; /* the task the record is about; PERFDATA_NO_ID if not recorded */
	union {
		struct perfdata_sample sample;
		struct perfdata_mmap mmap;
		const char *comm;
		struct {
			int32_t pid, tid;
		} parent;
		struct {
			uint64_t offset, size, flags;
		} aux;
		uint64_t lost;
		/* With the type PERFDATA_RECORD_EXTENSION. */
		struct {
			enum extension_event_type type;
			int32_t code;
			uint64_t value, detail;
			struct cursor rest;
		} event;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
	};
};

/* One whole record, of which only the time has been read. */
struct timed_record {
	uint64_t time;
	const uint8_t *bytes;
	uint32_t size;
	const struct perfdata_event *event; /* of a sample, if that has been looked up; or NULL */
};

/* False if it is too short for its fields or of an unknown event. */
bool perfdata_record_parse(const struct perfdata_attrs *attrs, const struct timed_record *record,
			   struct perfdata_record *ret);

/*
 * Takes up to `room` kernel records and thread events from `rest`, and returns how many. It stops
 * at any other record, and at one that is cut or damaged. With `is_checked`, none overreaches.
 */
size_t perfdata_records_skim(const struct perfdata_attrs *attrs, struct cursor *rest,
			     bool is_checked, struct timed_record *ret, size_t room);

/* Reads no more than it takes to find the time. */
uint64_t perfdata_record_time(const struct perfdata_attrs *attrs, struct cursor bytes);

/* Whether a tool record is a thread event, and so belongs among the kernel's records. */
bool perfdata_record_is_event(struct cursor bytes);

/* False for most bytes that are no header, which is where a damaged size leads. */
static inline bool perfdata_header_is_plausible(struct perf_event_header header)
{
	/* The kernel's types count up from 1 and perf's from 64, by about one a year. */
	const uint32_t last_type = 255;
	return header.type && header.type <= last_type && header.size >= sizeof(header) &&
	       (header.type >= PERFDATA_RECORD_ATTR || header.size % sizeof(uint64_t) == 0);
}

/* Whether the record's size takes in more than its contents, which would hide later records. */
bool perfdata_record_overreaches(const struct perfdata_attrs *attrs, struct cursor bytes);

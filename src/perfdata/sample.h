/* Parses samples. Inline, since they outnumber all other records and their users need few fields.
 */
#pragma once

#include "perfdata/record.h"

static inline __attribute__((always_inline)) uint64_t
perfdata_sample_word(const uint8_t *bytes, uint8_t offset, uint64_t if_absent)
{
	uint64_t word;
	memcpy(&word, bytes + offset, sizeof(word));
	return offset ? word : if_absent;
}

/* The callchain and the raw data. False if they are cut. */
static inline __attribute__((always_inline)) bool
perfdata_sample_read_usual(struct cursor *body, uint64_t fields, struct perfdata_sample *sample)
{
	uint64_t count = fields & PERF_SAMPLE_CALLCHAIN ? cursor_u64(body) : 0;
	cursor_set(&sample->callchain, body->at, MIN(count, UINT32_MAX) * sizeof(uint64_t));
	if (!cursor_skip(body, sample->callchain.left))
		return false;
	uint32_t size = fields & PERF_SAMPLE_RAW ? cursor_u32(body) : 0;
	cursor_set(&sample->raw, body->at, size);
	sample->user_ip = sample->cgroup = 0;
	sample->user_is_32_bit = false;
	return cursor_skip(body, size);
}

/* The long way, for an event with other fields too. `bytes` are those after the identity. */
bool perfdata_sample_read_rare(const struct perf_event_attr *attr, const uint8_t *bytes,
			       size_t size, struct perfdata_sample *sample);

/* Reads what follows the identity, which must be whole. False if that is cut. */
static inline __attribute__((always_inline)) bool
perfdata_sample_read(const struct perfdata_event *event, const uint8_t *bytes, size_t size,
		     struct perfdata_sample *sample)
{
	const uint64_t rare_fields =
		PERF_SAMPLE_READ | PERF_SAMPLE_PERIOD |
		~(uint64_t)(PERF_SAMPLE_IDENTIFIER | (2 * PERF_SAMPLE_RAW - 1));
	struct cursor body = { bytes + event->identity_size, size - event->identity_size };
	if (event->attr.sample_type & rare_fields)
		return perfdata_sample_read_rare(&event->attr, body.at, body.left, sample);
	bool is_whole = perfdata_sample_read_usual(&body, event->attr.sample_type, sample);
	cursor_set(&sample->tail, body.at, body.left);
	return is_whole;
}

/* As perfdata_record_parse(), for a record that has its `event`. */
static inline __attribute__((always_inline)) bool
perfdata_sample_parse(const struct timed_record *record, struct perfdata_record *ret)
{
	const struct perfdata_event *event = record->event;
	const uint8_t *bytes = record->bytes;
	struct perf_event_header header;
	memcpy(&header, bytes, sizeof(header));
	uint64_t task = perfdata_sample_word(bytes, event->task_offset, (uint64_t)PERFDATA_NO_ID);
	ret->type = PERF_RECORD_SAMPLE;
	ret->misc = header.misc;
	ret->size = header.size;
	ret->attr = &event->attr;
	ret->time = record->time;
	ret->pid = (int32_t)task;
	ret->tid = (int32_t)(task >> 32);
	ret->cpu =
		(int32_t)perfdata_sample_word(bytes, event->cpu_offset, (uint64_t)PERFDATA_NO_ID);
	return perfdata_sample_read(event, bytes, record->size, &ret->sample);
}

/* Before the first of `count` records is read: fetches the bytes of a later one. */
static inline __attribute__((always_inline)) void
perfdata_sample_prefetch(const struct timed_record *records, size_t count)
{
	const size_t distance = 24, cache_line = 64;
	if (count <= distance)
		return;
	__builtin_prefetch(records[distance].bytes);
	__builtin_prefetch(records[distance].bytes + cache_line);
	__builtin_prefetch(records[distance].bytes + 2 * cache_line);
}

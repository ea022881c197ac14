/* One raw_syscalls sample. Inline, since every pass reads every one. */
#pragma once

#include "perfdata/record.h"
#include "perfdata/sample_tail.h"
#include "perfdata/syscall_layout.h"
#include "syscalls/call.h"

struct syscall_sample {
	bool is_exit;
	int64_t nr;
	const void *values; /* unaligned words in the record: the arguments, or the result */

	/* The rest is set by syscall_pairing_add(), which says what is routine. */
	bool is_routine;
	/* Its captures and the words of its stack are not wanted. */
	bool is_skimmed;
	/* The captures of the EXTENSION_EVENT_CAPTURES before it. */
	struct cursor earlier_batches;
};

/* False for a sample of any other event. */
static inline bool syscall_sample_parse(const struct syscall_layout *layout,
					const struct perfdata_record *record,
					struct syscall_sample *ret)
{
	const struct perf_event_attr *attr = record->attr;
	ret->is_exit = layout->exit.is_known && attr->config == layout->exit.id;
	const struct syscall_tracepoint *tracepoint = ret->is_exit ? &layout->exit : &layout->enter;
	if (attr->type != PERF_TYPE_TRACEPOINT || !tracepoint->is_known ||
	    attr->config != tracepoint->id)
		return false;

	const struct cursor *raw = &record->sample.raw;
	uint64_t values_size = (ret->is_exit ? 1 : SYSCALL_MAX_ARGS) * sizeof(uint64_t);
	if (tracepoint->nr_offset + sizeof(ret->nr) > raw->left ||
	    tracepoint->values_offset + values_size > raw->left)
		return false;
	memcpy(&ret->nr, raw->at + tracepoint->nr_offset, sizeof(ret->nr));
	ret->values = raw->at + tracepoint->values_offset;
	return true;
}

/* Of an entry. */
static inline enum syscall_abi syscall_sample_abi(const struct perfdata_record *record)
{
	struct cursor tail = cursor_over(record->sample.tail.at, record->sample.tail.left);
	struct sample_tail header;
	cursor_copy(&tail, &header, sizeof(header));
	bool says_i386 = header.magic == SAMPLE_TAIL_MAGIC && header.flags & SAMPLE_TAIL_I386;
	return says_i386 || record->sample.user_is_32_bit ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64;
}

/* The words of its user stack. */
static inline struct cursor syscall_sample_stack(const struct perfdata_record *record)
{
	struct cursor words =
		cursor_over(record->sample.callchain.at, record->sample.callchain.left);
	while (words.left && cursor_u64(&words) != (uint64_t)PERF_CONTEXT_USER)
		continue;
	return words;
}

/* One thing that an engine recorded, held in memory until a snapshot saves it or it is dropped. */
#pragma once

#include "perfdata/record_layouts.h"

enum backlog_kind {
	/* In the kernel's layout, with a trailer. */
	BACKLOG_RECORD,
	BACKLOG_SYSCALL_ENTRY,
	BACKLOG_SYSCALL_EXIT,
	/* The payload of an EXTENSION_EVENT, whose type is `key`. */
	BACKLOG_EVENT,
	/* The same for a stack that is needed only if what preceded it was dropped. */
	BACKLOG_CHECKPOINT,
	/* The same for the stack of a blocked syscall, which comes after its entry. */
	BACKLOG_BLOCKED_FRAMES,
	/* Two words: the start and the end of memory that a process has unmapped. Never saved. */
	BACKLOG_UNMAPPING,
	/* A struct perfdata_auxtrace, and trace. */
	BACKLOG_TRACE,
};

#define BACKLOG_NO_CHECKPOINT UINT32_MAX

/* Counts its references. */
struct backlog_entry {
	uint64_t time;
	uint32_t pid, tid, cpu;
	uint32_t size;
	uint16_t kind, key;
	bool is_saved;
	/* Of trace: the offset from which it can be read without the trace before it. */
	uint32_t checkpoint;
	/* Of a mapping of generated code: the payload of its EXTENSION_IMAGE, until that is saved.
	 */
	GBytes *image;
	uint64_t words[];
};

/* Copies `facts`, and `facts->size` bytes unless `bytes` is NULL. */
struct backlog_entry *backlog_entry_create(const struct backlog_entry *facts, const void *bytes);
struct backlog_entry *backlog_entry_of_record(const struct perf_event_header *record);
struct backlog_entry *backlog_entry_ref(struct backlog_entry *entry);
void backlog_entry_unref(void *entry);
/* The memory that it takes. */
size_t backlog_entry_weight(const struct backlog_entry *entry);
/* Not for BACKLOG_TRACE. */
void backlog_entry_save(struct backlog_entry *entry, struct perfdata_writer *writer);
void backlog_entry_save_image(struct backlog_entry *entry, struct perfdata_writer *writer);

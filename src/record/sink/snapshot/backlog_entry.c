#include "record/sink/snapshot/backlog_entry.h"

#include <string.h>

struct backlog_entry *backlog_entry_create(const struct backlog_entry *facts, const void *bytes)
{
	struct backlog_entry *entry = g_rc_box_alloc(sizeof(*entry) + facts->size);
	*entry = *facts;
	if (bytes)
		memcpy(entry->words, bytes, facts->size);
	return entry;
}

struct backlog_entry *backlog_entry_of_record(const struct perf_event_header *record)
{
	struct backlog_entry facts = { .kind = BACKLOG_RECORD, .size = record->size };
	if (record->type != PERF_RECORD_SAMPLE && record_has_origin(record)) {
		const struct perfdata_writer_trailer *trailer = record_trailer(record);
		facts.time = trailer->time;
		facts.pid = trailer->pid;
		facts.tid = trailer->tid;
		facts.cpu = trailer->cpu;
	}
	return backlog_entry_create(&facts, record);
}

struct backlog_entry *backlog_entry_ref(struct backlog_entry *entry)
{
	return entry ? g_rc_box_acquire(entry) : NULL;
}

static void clear(void *entry)
{
	g_bytes_unref(((struct backlog_entry *)entry)->image);
}

void backlog_entry_unref(void *entry)
{
	if (entry)
		g_rc_box_release_full(entry, clear);
}

size_t backlog_entry_weight(const struct backlog_entry *entry)
{
	return sizeof(*entry) + entry->size + (entry->image ? g_bytes_get_size(entry->image) : 0);
}

void backlog_entry_save_image(struct backlog_entry *entry, struct perfdata_writer *writer)
{
	g_autoptr(GBytes) image = g_steal_pointer(&entry->image);
	if (image)
		perfdata_writer_add_extension(writer, EXTENSION_IMAGE, 64,
					      g_bytes_get_data(image, NULL),
					      g_bytes_get_size(image));
}

void backlog_entry_save(struct backlog_entry *entry, struct perfdata_writer *writer)
{
	backlog_entry_save_image(entry, writer);
	if (entry->kind == BACKLOG_EVENT || entry->kind == BACKLOG_CHECKPOINT ||
	    entry->kind == BACKLOG_BLOCKED_FRAMES)
		perfdata_writer_add_extension(writer, EXTENSION_EVENT, entry->key, entry->words,
					      entry->size);
	else
		perfdata_writer_add_record(writer, (const void *)entry->words);
	entry->is_saved = true;
}

#include "record/sink/store.h"

#include <string.h>

void store_record(const struct store *store, const struct perf_event_header *record)
{
	/* Cgroups are named once, for every snapshot. */
	if (store->snapshots && record->type != PERF_RECORD_CGROUP)
		backlog_add(store->snapshots->backlog, backlog_entry_of_record(record));
	else
		perfdata_writer_add_record(store->writer, record);
}

void store_sample(const struct store *store, const struct observation *observation,
		  const struct perf_event_header *sample)
{
	if (!store->snapshots) {
		perfdata_writer_add_record(store->writer, sample);
		return;
	}
	const struct backlog_entry facts = {
		observation->time,
		(uint32_t)observation->pid,
		(uint32_t)observation->tid,
		(uint32_t)observation->cpu,
		sample->size,
		observation->is_exit ? BACKLOG_SYSCALL_EXIT : BACKLOG_SYSCALL_ENTRY,
	};
	backlog_add(store->snapshots->backlog, backlog_entry_create(&facts, sample));
}

void store_event(const struct store *store, enum backlog_kind kind, enum extension_event_type type,
		 const struct extension_event *event, uint32_t size)
{
	if (!store->snapshots) {
		perfdata_writer_add_extension(store->writer, EXTENSION_EVENT, type, event, size);
		return;
	}
	const struct backlog_entry facts = { event->time,
					     (uint32_t)event->pid,
					     (uint32_t)event->tid,
					     (uint32_t)event->cpu,
					     size,
					     kind,
					     type };
	backlog_add(store->snapshots->backlog, backlog_entry_create(&facts, event));
	if (type == EXTENSION_EVENT_EXIT_STATUS)
		snapshots_note_exit(store->snapshots, event);
}

void store_hold_trace(const struct store *store, const struct perfdata_auxtrace *chunk,
		      struct iovec packets, uint64_t time, uint32_t checkpoint)
{
	const struct backlog_entry facts = {
		.time = time,
		.cpu = chunk->cpu,
		.size = (uint32_t)(sizeof(*chunk) + packets.iov_len),
		.kind = BACKLOG_TRACE,
		.checkpoint = checkpoint,
	};
	struct backlog_entry *entry = backlog_entry_create(&facts, NULL);
	memcpy(mempcpy(entry->words, chunk, sizeof(*chunk)), packets.iov_base, packets.iov_len);
	backlog_add(store->snapshots->backlog, entry);
}

void store_generated_code(const struct store *store, const struct perf_event_header *mapping,
			  const char *name, const GByteArray *image)
{
	if (!store->snapshots) {
		mapped_code_save_image(store->code, name, 64, image->data, image->len);
		perfdata_writer_add_record(store->writer, mapping);
		return;
	}
	struct backlog_entry *entry = backlog_entry_of_record(mapping);
	entry->image = mapped_code_encode_image(name, image->data, image->len);
	backlog_add(store->snapshots->backlog, entry);
}

void store_unmapping(const struct store *store, const struct perfdata_writer_trailer *trailer,
		     uint64_t start, uint64_t end)
{
	const uint64_t words[] = { start, end };
	const struct backlog_entry facts = { trailer->time, trailer->pid,  trailer->tid,
					     trailer->cpu,  sizeof(words), BACKLOG_UNMAPPING };
	backlog_add(store->snapshots->backlog, backlog_entry_create(&facts, words));
}

#include "record/sink/snapshot/backlog.h"

#include "record/sink/snapshot/initial_state.h"

#include <string.h>

enum { STRETCHES = 8 };

struct saved_trace {
	/* How much the file has. */
	uint64_t size;
	/* Some has been dropped since. */
	bool is_broken;
};

struct backlog {
	struct perfdata_writer *writer;
	struct initial_state *initial_state;
	GQueue entries;
	size_t weight, untraced_weight, capacity;
	/* Of struct saved_trace, by processor. */
	GArray *traces;
	/* The time and thread of the latest event that was saved. */
	struct extension_event latest;
};

struct backlog *backlog_create(struct perfdata_writer *writer, size_t capacity)
{
	struct backlog *backlog = g_new(struct backlog, 1);
	*backlog =
		(struct backlog){ writer, initial_state_create(), .capacity = capacity,
				  .traces = g_array_new(false, true, sizeof(struct saved_trace)) };
	return backlog;
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	g_queue_clear_full(&backlog->entries, backlog_entry_unref);
	initial_state_destroy(backlog->initial_state);
	g_array_unref(backlog->traces);
	g_free(backlog);
}

void backlog_add(struct backlog *backlog, struct backlog_entry *entry)
{
	g_queue_push_tail(&backlog->entries, entry);
	size_t weight = backlog_entry_weight(entry);
	backlog->weight += weight;
	backlog->untraced_weight =
		entry->kind == BACKLOG_TRACE ? 0 : backlog->untraced_weight + weight;
}

size_t backlog_stretch_size(const struct backlog *backlog)
{
	return backlog->capacity / STRETCHES;
}

size_t backlog_untraced_size(const struct backlog *backlog)
{
	return backlog->untraced_weight;
}

bool backlog_is_empty(const struct backlog *backlog)
{
	return !backlog->entries.length;
}

static bool is_trace(const GList *link)
{
	return link && ((const struct backlog_entry *)link->data)->kind == BACKLOG_TRACE;
}

/* Trace goes together with the records before it. Returns what follows both, if they are there. */
static const GList *skip_traced_stretch(const GList *link)
{
	while (link && !is_trace(link))
		link = link->next;
	while (is_trace(link))
		link = link->next;
	return link;
}

static struct saved_trace *saved_trace_of(struct backlog *backlog,
					  const struct backlog_entry *entry)
{
	if (entry->cpu >= backlog->traces->len)
		g_array_set_size(backlog->traces, entry->cpu + 1);
	return &g_array_index(backlog->traces, struct saved_trace, entry->cpu);
}

static void drop_oldest(struct backlog *backlog)
{
	struct backlog_entry *entry = g_queue_pop_head(&backlog->entries);
	backlog->weight -= backlog_entry_weight(entry);
	if (entry->kind == BACKLOG_TRACE)
		saved_trace_of(backlog, entry)->is_broken = true;
	initial_state_fold(backlog->initial_state, entry);
	backlog_entry_unref(entry);
}

void backlog_trim(struct backlog *backlog)
{
	GQueue *entries = &backlog->entries;
	bool has_trace = false;
	for (const GList *link = entries->head; link && !has_trace; link = link->next)
		has_trace = is_trace(link);
	while (backlog->weight > backlog->capacity && entries->head) {
		const GList *kept =
			has_trace ? skip_traced_stretch(entries->head) : entries->head->next;
		/* The latest stretch stays, however large. */
		if (!kept)
			return;
		while (entries->head != kept)
			drop_oldest(backlog);
	}
}

/* Offsets run on across what was dropped, since a jump would read as a loss. */
static void save_trace(struct backlog *backlog, struct backlog_entry *entry)
{
	struct perfdata_auxtrace *chunk = (void *)entry->words;
	struct saved_trace *saved = saved_trace_of(backlog, entry);
	/* What is skipped belongs to the gap that the dropped trace has caused. */
	uint32_t skipped = saved->is_broken ? entry->checkpoint : 0;
	entry->is_saved = true;
	if (skipped == BACKLOG_NO_CHECKPOINT)
		return;
	const struct iovec pieces[2] = { { (uint8_t *)(chunk + 1) + skipped,
					   entry->size - sizeof(*chunk) - skipped } };
	chunk->offset = saved->size;
	*saved = (struct saved_trace){ saved->size + pieces[0].iov_len };
	if (pieces[0].iov_len)
		perfdata_writer_add_auxtrace(backlog->writer, *chunk, pieces);
}

/* Whether the entry shows that its thread was alive, so that a mark can be shown in it. */
static bool thread_was_alive(const struct backlog_entry *entry)
{
	const struct perf_event_header *record = (const void *)entry->words;
	if (entry->kind == BACKLOG_RECORD)
		return record->type != PERF_RECORD_EXIT &&
		       !(record->misc & PERF_RECORD_MISC_SWITCH_OUT);
	return true;
}

static bool belongs_in_file(struct backlog *backlog, const struct backlog_entry *entry)
{
	if (entry->kind == BACKLOG_CHECKPOINT || entry->kind == BACKLOG_BLOCKED_FRAMES)
		return initial_state_claim_frames(backlog->initial_state, entry);
	return entry->kind != BACKLOG_UNMAPPING;
}

static void save_entry(struct backlog *backlog, struct backlog_entry *entry)
{
	if (entry->kind == BACKLOG_TRACE)
		save_trace(backlog, entry);
	else if (belongs_in_file(backlog, entry))
		backlog_entry_save(entry, backlog->writer);
	if ((int32_t)entry->tid > 0 && entry->time >= backlog->latest.time &&
	    thread_was_alive(entry))
		backlog->latest =
			(struct extension_event){ entry->time, (int32_t)entry->pid,
						  (int32_t)entry->tid, (int32_t)entry->cpu };
	initial_state_fold(backlog->initial_state, entry);
}

static void save_mark(struct backlog *backlog, const char *cause, struct extension_event at)
{
	at = (struct extension_event){ at.time, at.pid, at.tid, at.cpu, .value = strlen(cause) };
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)&at, sizeof(at));
	g_byte_array_append(payload, (const uint8_t *)cause, (guint)at.value);
	perfdata_writer_add_extension(backlog->writer, EXTENSION_EVENT, EXTENSION_EVENT_SNAPSHOT,
				      payload->data, payload->len);
}

static GQueue take_later(struct backlog *backlog, uint64_t time)
{
	GQueue later = G_QUEUE_INIT;
	for (GList *link = backlog->entries.head, *next; link; link = next) {
		next = link->next;
		if (((const struct backlog_entry *)link->data)->time <= time)
			continue;
		backlog->weight -= backlog_entry_weight(link->data);
		g_queue_unlink(&backlog->entries, link);
		g_queue_push_tail_link(&later, link);
	}
	return later;
}

void backlog_save(struct backlog *backlog, uint64_t until, const char *cause,
		  struct extension_event at)
{
	GQueue later = take_later(backlog, until);
	backlog_trim(backlog);
	initial_state_save(backlog->initial_state, backlog->writer);
	for (const GList *link = backlog->entries.head; link; link = link->next)
		save_entry(backlog, link->data);
	g_queue_clear_full(&backlog->entries, backlog_entry_unref);
	backlog->weight = backlog->untraced_weight = 0;
	if (at.tid || backlog->latest.tid)
		save_mark(backlog, cause, at.tid ? at : backlog->latest);
	while (later.length)
		backlog_add(backlog, g_queue_pop_head(&later));
}

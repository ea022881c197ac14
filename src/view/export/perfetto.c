/*
 * Perfetto's trace format. Only two of protobuf's wire types are needed, and only for writing, so
 * they are written here: a library would add a code generator and a copy of the schema to the
 * build.
 */
#include "view/export/slices.h"
#include "view/text.h"

/* Field numbers, by message, from Perfetto's perfetto_trace.proto. */
enum { TRACE_PACKET = 1 };
enum {
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACK_DESCRIPTOR = 60
};
enum { TRACK_UUID = 1, TRACK_PROCESS = 3, TRACK_THREAD = 4 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
	EVENT_ANNOTATIONS = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORIES = 22,
	EVENT_NAME = 23
};
enum { ANNOTATION_UINT = 3, ANNOTATION_STRING = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_EVENT_NAMES = 2 };
enum { NAME_IID = 1, NAME_TEXT = 2 };

enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { TYPE_SLICE_BEGIN = 1, TYPE_SLICE_END = 2, TYPE_INSTANT = 3 };
enum { WIRE_VARINT = 0, WIRE_SIZED = 2, VARINT_MAX_SIZE = 10 };

#define PROCESS_TRACKS (UINT64_C(1) << 32)

struct perfetto {
	struct slice_writer writer;
	GHashTable *interned; /* the labels that have been written */
};

static char *put_varint(char *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}

static void add_number(GString *out, unsigned field, uint64_t value)
{
	text_commit(out,
		    put_varint(put_varint(text_reserve(out, 0), field << 3 | WIRE_VARINT), value));
}

static void add_text(GString *out, unsigned field, const char *text)
{
	size_t size = strlen(text);
	char *at = put_varint(text_reserve(out, size), field << 3 | WIRE_SIZED);
	text_commit(out, put_bytes(put_varint(at, size), text, size));
}

/* Leaves one byte for the size. Returns where the contents start, for end_message(). */
static size_t begin_message(GString *out, unsigned field)
{
	text_commit(out, put_varint(text_reserve(out, 0), field << 3 | WIRE_SIZED) + 1);
	return out->len;
}

static void end_message(GString *out, size_t start)
{
	char size[VARINT_MAX_SIZE];
	gssize length = put_varint(size, out->len - start) - size;
	out->str[start - 1] = size[0];
	if (length > 1)
		g_string_insert_len(out, (gssize)start, size + 1, length - 1);
}

static size_t begin_packet(GString *out)
{
	size_t packet = begin_message(out, TRACE_PACKET);
	add_number(out, PACKET_SEQUENCE_ID, 1);
	return packet;
}

static void describe_track(GString *out, uint64_t uuid, bool is_process,
			   const struct slice_track *track, const char *name)
{
	size_t packet = begin_packet(out);
	size_t descriptor = begin_message(out, PACKET_TRACK_DESCRIPTOR);
	add_number(out, TRACK_UUID, uuid);
	size_t owner = begin_message(out, is_process ? TRACK_PROCESS : TRACK_THREAD);
	if (is_process) {
		add_number(out, PROCESS_PID, (uint64_t)track->pid);
		add_text(out, PROCESS_NAME, name);
	} else {
		add_number(out, THREAD_PID, (uint64_t)track->pid);
		add_number(out, THREAD_TID, (uint64_t)track->tid);
		add_text(out, THREAD_NAME, name);
	}
	end_message(out, owner);
	end_message(out, descriptor);
	end_message(out, packet);
}

static void name_track(struct slice_writer *writer, const struct slice_track *track,
		       const char *name)
{
	if (track->pid == track->tid)
		describe_track(writer->spool.text, PROCESS_TRACKS | track->number, true, track,
			       name);
	describe_track(writer->spool.text, track->number, false, track, name);
}

static void add_interned(GString *out, const struct label *label)
{
	size_t data = begin_message(out, PACKET_INTERNED_DATA);
	size_t name = begin_message(out, INTERNED_EVENT_NAMES);
	add_number(out, NAME_IID, label->id);
	add_text(out, NAME_TEXT, label->text);
	end_message(out, name);
	end_message(out, data);
}

static void add_annotation(GString *out, const struct slice_detail *detail)
{
	size_t annotation = begin_message(out, EVENT_ANNOTATIONS);
	add_text(out, ANNOTATION_NAME, detail->key);
	if (detail->text)
		add_text(out, ANNOTATION_STRING, detail->text);
	else
		add_number(out, ANNOTATION_UINT, detail->number);
	end_message(out, annotation);
}

static void write_edge(struct slice_writer *writer, const struct slice_edge *edge)
{
	static const uint8_t types[] = {
		[SLICE_BEGIN] = TYPE_SLICE_BEGIN,
		[SLICE_END] = TYPE_SLICE_END,
		[SLICE_INSTANT] = TYPE_INSTANT,
	};
	GString *out = writer->spool.text;
	size_t packet = begin_packet(out);
	add_number(out, PACKET_TIMESTAMP, edge->time);
	if (edge->phase == SLICE_BEGIN) {
		add_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
		if (g_hash_table_add(((struct perfetto *)writer)->interned, (void *)edge->label))
			add_interned(out, edge->label);
	}
	size_t event = begin_message(out, PACKET_TRACK_EVENT);
	add_number(out, EVENT_TYPE, types[edge->phase]);
	add_number(out, EVENT_TRACK_UUID, edge->track->number);
	if (edge->phase == SLICE_BEGIN)
		add_number(out, EVENT_NAME_IID, edge->label->id);
	else if (edge->phase == SLICE_INSTANT)
		add_text(out, EVENT_NAME, edge->name);
	if (edge->category)
		add_text(out, EVENT_CATEGORIES, edge->category);
	for (size_t i = 0; i < edge->detail_count; i++)
		add_annotation(out, &edge->details[i]);
	end_message(out, event);
	end_message(out, packet);
}

int export_perfetto(const struct export_job *job)
{
	g_autoptr(GHashTable) interned = g_hash_table_new(NULL, NULL);
	struct perfetto perfetto = { { name_track, write_edge, spool_create(job->fd) }, interned };
	GString *out = perfetto.writer.spool.text;
	size_t packet = begin_packet(out);
	add_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	end_message(out, packet);
	slices_write(job, &perfetto.writer);
	return spool_finish(&perfetto.writer.spool);
}

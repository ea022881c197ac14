#include "record/intake/intake.h"

#include "perfdata/sample_tail.h"
#include "record/code/generated_code.h"
#include "record/code/jit_files.h"
#include "record/code/mapped_code.h"
#include "record/code/process_maps.h"
#include "record/intake/census.h"
#include "record/intake/record_layouts.h"
#include "record/intake/sample_encoder.h"
#include "record/intake/stack_walker.h"
#include "record/snapshot/snapshots.h"

#include <string.h>
#include <sys/mman.h>

enum { STACK_EVENT_FRAMES_MAX = 4000 };

struct intake {
	struct perfdata_writer *writer;
	const struct record_options *options;
	struct mapped_code *code;
	struct jit_files *jit;
	struct process_maps *maps;
	struct intake_counts counts;
	struct census *census;
	intake_observer *observer;
	void *observer_context;
	/* NULL unless records wait in a backlog. */
	struct snapshots *snapshots;
	struct trace_source trace_source;
	struct call_path path;
	unsigned generated_images;
	union sample_buffer sample;
};

struct intake *intake_create(struct perfdata_writer *writer, const struct record_options *options)
{
	struct intake *intake = g_new0(struct intake, 1);
	intake->writer = writer;
	intake->options = options;
	enum keep_policy policy = options->progress ? KEEP_FOR_LIVE : KEEP_MISSING;
	intake->code = mapped_code_create(writer, options->bundles ? KEEP_ALL : policy);
	intake->maps = process_maps_create();
	intake->jit = jit_files_create(intake);
	return intake;
}

void intake_destroy(struct intake *intake)
{
	if (!intake)
		return;
	process_maps_destroy(intake->maps);
	mapped_code_destroy(intake->code);
	jit_files_destroy(intake->jit);
	g_free(intake);
}

void intake_save_jit_files(struct intake *intake)
{
	jit_files_finish(intake->jit);
}

void intake_set_census(struct intake *intake, struct census *census)
{
	intake->census = census;
}

void intake_set_observer(struct intake *intake, intake_observer *observer, void *context)
{
	intake->observer = observer;
	intake->observer_context = context;
}

void intake_set_snapshots(struct intake *intake, struct snapshots *snapshots)
{
	intake->snapshots = snapshots;
}

void intake_set_trace_source(struct intake *intake, struct trace_source source)
{
	intake->trace_source = source;
}

static void put_record(struct intake *intake, const struct perf_event_header *record)
{
	/* Cgroups are named once, for every snapshot. */
	if (intake->snapshots && record->type != PERF_RECORD_CGROUP)
		backlog_add(intake->snapshots->backlog, backlog_entry_of_record(record));
	else
		perfdata_writer_add_record(intake->writer, record);
}

static void put_sample(struct intake *intake, const struct observation *observation)
{
	const struct perf_event_header *sample = &intake->sample.header;
	if (!intake->snapshots) {
		perfdata_writer_add_record(intake->writer, sample);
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
	backlog_add(intake->snapshots->backlog, backlog_entry_create(&facts, sample));
}

/* `size` includes what follows the event. */
static void put_event(struct intake *intake, enum backlog_kind kind, enum extension_event_type type,
		      const struct extension_event *event, uint32_t size)
{
	if (!intake->snapshots) {
		perfdata_writer_add_extension(intake->writer, EXTENSION_EVENT, type, event, size);
		return;
	}
	const struct backlog_entry facts = { event->time,
					     (uint32_t)event->pid,
					     (uint32_t)event->tid,
					     (uint32_t)event->cpu,
					     size,
					     kind,
					     type };
	backlog_add(intake->snapshots->backlog, backlog_entry_create(&facts, event));
	if (type == EXTENSION_EVENT_EXIT_STATUS)
		snapshots_note_exit(intake->snapshots, event);
}

void intake_count_record(struct intake_counts *counts, const struct perf_event_header *record)
{
	const struct aux_record *aux = (const void *)record;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		counts->samples++;
		break;
	case PERF_RECORD_LOST:
		counts->lost_records += ((const struct lost_record *)record)->count;
		break;
	case PERF_RECORD_ITRACE_START:
		counts->trace_starts++;
		break;
	case PERF_RECORD_AUX:
		counts->truncated += (aux->flags & PERF_AUX_FLAG_TRUNCATED) != 0;
		counts->partial += (aux->flags & PERF_AUX_FLAG_PARTIAL) != 0;
		break;
	default:
		break;
	}
}

void intake_add_record(struct intake *intake, const struct perf_event_header *record)
{
	if (intake->census && !census_admit_record(intake->census, record))
		return;
	intake_count_record(&intake->counts, record);
	const struct code_file *file = process_maps_add_record(intake->maps, record);
	if (record->type == PERF_RECORD_MMAP2) {
		g_autofree struct perf_event_header *marked = g_memdup2(record, record->size);
		mapped_code_add(intake->code, marked, file);
		put_record(intake, marked);
	} else {
		put_record(intake, record);
	}
	jit_files_add_record(intake->jit, record);
}

/* A walk that stops in unknown code is tried again if the census finds that code. */
static void walk_stack(struct intake *intake, const struct observation *observation)
{
	struct call_path *path = &intake->path;
	do
		stack_walk(intake_code_map(intake, observation->pid, observation->tid),
			   observation->user, STACK_WALK_FROM_SYSCALL, path);
	while (intake->census && census_seek_code(intake->census, observation, path));
}

static void take_address(struct intake *intake, const struct observation *observation)
{
	struct call_path *path = &intake->path;
	path->is_complete = true;
	if (!observation->user)
		return;
	path->addresses[path->count++] = observation->user->registers[USER_IP];
	if (intake->census)
		census_seek_code(intake->census, observation, path);
}

void intake_add_observation(struct intake *intake, const struct observation *observation)
{
	if (intake->census && !census_admit_observation(intake->census, observation))
		return;
	intake->path.count = 0;
	intake->path.is_complete = false;
	if (observation->is_pathless)
		take_address(intake, observation);
	else if (!observation->is_exit && observation->user)
		walk_stack(intake, observation);
	sample_encode(observation, &intake->path, &intake->sample);
	intake->counts.samples++;
	put_sample(intake, observation);
	if (intake->observer)
		intake->observer(observation, intake->observer_context);
}

void intake_add_event(struct intake *intake, enum extension_event_type type,
		      const struct extension_event *event)
{
	if (intake->census && !census_admit_event(intake->census, type, event))
		return;
	if (type == EXTENSION_EVENT_LOST)
		intake->counts.lost_records += event->value;
	put_event(intake, BACKLOG_EVENT, type, event, sizeof(*event));
}

static const struct call_path *add_stack(struct intake *intake, enum backlog_kind kind,
					 struct extension_event event,
					 const struct user_state *user)
{
	struct call_path *path = &intake->path;
	stack_walk(intake_code_map(intake, event.pid, event.tid), user, STACK_WALK_FROM_INSTRUCTION,
		   path);
	/* An event is ordered by its time only if it fits in one record. */
	size_t count = MIN(path->count, STACK_EVENT_FRAMES_MAX);
	if (count && path->addresses[count - 1] == PERF_CONTEXT_USER)
		count--;
	event.value = count;
	event.code = (user->is_32_bit ? SAMPLE_TAIL_I386 : 0) |
		     (count < path->count || !path->is_complete ? SAMPLE_TAIL_STACK_CUT : 0);
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)&event, sizeof(event));
	g_byte_array_append(payload, (const uint8_t *)path->addresses, count * sizeof(uint64_t));
	put_event(intake, kind, EXTENSION_EVENT_STACK, (const void *)payload->data, payload->len);
	return path;
}

const struct call_path *intake_add_stack(struct intake *intake, struct extension_event event,
					 const struct user_state *user)
{
	return add_stack(intake, BACKLOG_EVENT, event, user);
}

void intake_add_checkpoint(struct intake *intake, struct extension_event event,
			   const struct user_state *user)
{
	add_stack(intake, BACKLOG_CHECKPOINT, event, user);
}

static void hold_trace(struct intake *intake, const struct perfdata_auxtrace *chunk,
		       const struct iovec pieces[2])
{
	const struct backlog_entry facts = {
		.time = chunk->reference,
		.cpu = chunk->cpu,
		.size = (uint32_t)(sizeof(*chunk) + pieces[0].iov_len + pieces[1].iov_len),
		.kind = BACKLOG_TRACE,
	};
	struct backlog_entry *entry = backlog_entry_create(&facts, NULL);
	void *at = mempcpy(entry->words, chunk, sizeof(*chunk));
	for (size_t i = 0; i < 2; i++)
		if (pieces[i].iov_len)
			at = mempcpy(at, pieces[i].iov_base, pieces[i].iov_len);
	backlog_add(intake->snapshots->backlog, entry);
}

void intake_add_trace(struct intake *intake, struct perfdata_auxtrace chunk,
		      const struct iovec pieces[2])
{
	intake->counts.trace_bytes += pieces[0].iov_len + pieces[1].iov_len;
	if (intake->snapshots && intake->trace_source.flush)
		hold_trace(intake, &chunk, pieces);
	else
		perfdata_writer_add_auxtrace(intake->writer, chunk, pieces);
}

void intake_add_lost(struct intake *intake, uint64_t count,
		     const struct perfdata_writer_trailer *trailer)
{
	intake->counts.lost_records += count;
	perfdata_writer_add_lost(intake->writer, count, trailer);
}

static void put_generated_code(struct intake *intake, const struct perf_event_header *mapping,
			       const char *name, const GByteArray *image)
{
	if (!intake->snapshots) {
		mapped_code_save_image(intake->code, name, 64, image->data, image->len);
		perfdata_writer_add_record(intake->writer, mapping);
		return;
	}
	struct backlog_entry *entry = backlog_entry_of_record(mapping);
	entry->image = mapped_code_encode_image(name, image->data, image->len);
	backlog_add(intake->snapshots->backlog, entry);
}

void intake_add_generated_code(struct intake *intake, const struct perfdata_writer_trailer *trailer,
			       uint64_t address, const void *code, size_t size)
{
	g_autofree char *name = g_strdup_printf("[generated-%u]", ++intake->generated_images);
	g_autoptr(GByteArray) image = g_byte_array_new();
	generated_code_wrap(address, code, size, image);
	const struct perfdata_writer_mapping mapping = {
		.start = address,
		.size = size,
		.offset = GENERATED_CODE_OFFSET,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = name,
	};
	union perfdata_built_record record;
	put_generated_code(intake, perfdata_build_mmap(&mapping, trailer, &record), name, image);
	process_maps_add_image(intake->maps, mmap2_record_from(&record.header), image->data,
			       image->len);
}

bool intake_wants_snapshots(const struct intake *intake)
{
	return record_takes_snapshots(intake->options);
}

void intake_request_snapshot(struct intake *intake, const char *cause,
			     const struct extension_event *at)
{
	if (!intake->snapshots || snapshots_are_enough(intake->snapshots))
		return;
	struct snapshot_request request = { SNAPSHOT_BY_TRIGGER, (char *)cause, at->time, *at };
	const struct trace_source *source = &intake->trace_source;
	if (source->flush)
		request.until = request.at.time = source->flush(source->context);
	snapshots_request(intake->snapshots, request);
}

void intake_say(const struct intake *intake, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (intake->options->message)
		intake->options->message(line, intake->options->context);
}

void intake_save_note(struct intake *intake, const char *line)
{
	perfdata_writer_add_extension(intake->writer, EXTENSION_NOTE, 0, line, strlen(line));
}

void intake_note(struct intake *intake, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	intake_save_note(intake, line);
	intake_say(intake, "%s", line);
}

struct perfdata_writer *intake_writer(const struct intake *intake)
{
	return intake->writer;
}

struct file_keeper *intake_keeper(const struct intake *intake)
{
	return mapped_code_keeper(intake->code);
}

const struct intake_counts *intake_counts(const struct intake *intake)
{
	return &intake->counts;
}

const struct code_map *intake_code_map(struct intake *intake, uint32_t pid, uint32_t tid)
{
	return process_maps_of_thread(intake->maps, pid, tid);
}

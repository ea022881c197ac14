#include "record/sink/sink.h"

#include "base/clock.h"
#include "base/proc_task.h"
#include "base/siginfo_layout.h"
#include "perfdata/record_layouts.h"
#include "record/sink/code/generated_code.h"
#include "record/sink/code/jit_files.h"
#include "record/sink/code/process_maps.h"
#include "record/sink/known_tasks.h"
#include "record/sink/moved_code.h"
#include "record/sink/stack_walker.h"
#include "record/sink/unwinder.h"

#include <sys/mman.h>

struct sink *sink_create(const struct messages *messages, const struct target *target,
			 struct snapshots *snapshots, uint64_t event_id, GError **error)
{
	const struct record_options *options = messages->options;
	enum keep_policy policy = options->progress ? KEEP_FOR_LIVE : KEEP_MISSING;
	struct sink *sink = g_new0(struct sink, 1);
	sink->messages = messages;
	sink->store = (struct store){ messages->writer,
				      mapped_code_create(messages->writer,
							 options->bundles ? KEEP_ALL : policy),
				      snapshots };
	sink->maps = process_maps_create();
	sink->jit = jit_files_create(messages);
	sink->known_tasks = known_tasks_create(sink, target, options, event_id, error);
	if (!sink->known_tasks)
		g_clear_pointer(&sink, sink_destroy);
	return sink;
}

void sink_destroy(struct sink *sink)
{
	if (!sink)
		return;
	known_tasks_destroy(sink->known_tasks);
	process_maps_destroy(sink->maps);
	mapped_code_destroy(sink->store.code);
	jit_files_destroy(sink->jit);
	g_free(sink);
}

void sink_finish(struct sink *sink)
{
	file_keeper_finish(mapped_code_keeper(sink->store.code));
	jit_files_finish(sink->jit);
}

void sink_count_record(struct sink_counts *counts, const struct perf_event_header *record)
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

void sink_add_record(struct sink *sink, const struct perf_event_header *record)
{
	if (!known_tasks_admit_record(sink->known_tasks, record))
		return;
	sink_count_record(&sink->counts, record);
	const struct code_file *file = process_maps_add_record(sink->maps, record);
	if (record->type == PERF_RECORD_MMAP2) {
		g_autofree struct perf_event_header *marked = g_memdup2(record, record->size);
		mapped_code_add(sink->store.code, marked, file);
		store_record(&sink->store, marked);
	} else {
		store_record(&sink->store, record);
	}
	jit_files_add_record(sink->jit, record);
	const struct mmap2_record *mapping =
		record->type == PERF_RECORD_MMAP2 && !code_file_is_elf(file)
			? mmap2_record_from(record)
			: NULL;
	if (mapping && !(record->misc & PERF_RECORD_MISC_MMAP_DATA))
		moved_code_check_range(sink, record_trailer(record), mapping->address,
				       mapping->address + mapping->length);
}

void sink_add_observation(struct sink *sink, const struct observation *observation)
{
	if (!known_tasks_admit_observation(sink->known_tasks, observation))
		return;
	sample_encode(observation, unwinder_walk_syscall(sink, observation), &sink->sample);
	sink->counts.samples++;
	store_sample(&sink->store, observation, &sink->sample.header);
	if (sink->observer)
		sink->observer(observation, sink->observer_context);
}

void sink_add_captures(struct sink *sink, const struct observation *observation)
{
	size_t size = sample_encode_captures(observation, &sink->sample);
	const struct extension_event *event = (const void *)&sink->sample;
	if (known_tasks_admit_event(sink->known_tasks, EXTENSION_EVENT_CAPTURES, event))
		store_event(&sink->store, BACKLOG_EVENT, EXTENSION_EVENT_CAPTURES, event,
			    (uint32_t)size);
}

void sink_add_found_thread(struct sink *sink, struct observation *observation,
			   enum extension_found_state state, uint64_t clock_offset)
{
	observation->time = clock_now() + clock_offset;
	if (!known_tasks_admit_observation(sink->known_tasks, observation))
		return;
	struct call_path *path = &sink->path;
	path->count = 0;
	path->is_complete = false;
	if (observation->user)
		stack_walk(sink_code_map(sink, observation->pid, observation->tid),
			   observation->user,
			   observation->call.has_args ? STACK_WALK_FROM_SYSCALL
						      : STACK_WALK_FROM_INSTRUCTION,
			   path);
	observation->time = clock_now() + clock_offset;
	size_t size = sample_encode_found(observation, state, path, &sink->sample);
	sink->counts.found_threads++;
	store_event(&sink->store, BACKLOG_EVENT, EXTENSION_EVENT_FOUND, (const void *)&sink->sample,
		    (uint32_t)size);
}

void sink_add_event(struct sink *sink, enum extension_event_type type,
		    const struct extension_event *event)
{
	if (!known_tasks_admit_event(sink->known_tasks, type, event))
		return;
	if (type == EXTENSION_EVENT_LOST)
		sink->counts.lost_records += event->value;
	store_event(&sink->store, BACKLOG_EVENT, type, event, sizeof(*event));
}

void sink_add_signal(struct sink *sink, struct extension_event event, const void *siginfo,
		     const uint64_t *ip)
{
	siginfo_t info = { 0 };
	memcpy(&info, siginfo, EXTENSION_SIGINFO_BYTES);
	enum siginfo_layout layout = siginfo_layout_of(info.si_signo, info.si_code);
	event.value = (uint64_t)info.si_signo;
	event.code = info.si_code;
	if (layout == SIGINFO_FAULT)
		event.detail = (uintptr_t)info.si_addr;
	else if (layout == SIGINFO_SENDER || layout == SIGINFO_QUEUED || layout == SIGINFO_CHILD)
		event.detail = (uint64_t)info.si_pid;
	struct {
		struct extension_event event;
		uint8_t info[EXTENSION_SIGINFO_BYTES];
		uint64_t ip;
	} payload = { event, .ip = ip ? *ip : 0 };
	memcpy(payload.info, siginfo, sizeof(payload.info));
	if (known_tasks_admit_event(sink->known_tasks, EXTENSION_EVENT_SIGNAL, &event))
		store_event(&sink->store, BACKLOG_EVENT, EXTENSION_EVENT_SIGNAL, &payload.event,
			    sizeof(payload) - (ip ? 0 : sizeof(payload.ip)));
}

void sink_add_text_event(struct sink *sink, enum extension_event_type type,
			 struct extension_event event, const char *text)
{
	event.value = strlen(text);
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)&event, sizeof(event));
	g_byte_array_append(payload, (const uint8_t *)text, (guint)event.value);
	store_event(&sink->store, BACKLOG_EVENT, type, (const void *)payload->data, payload->len);
}

void sink_add_trace(struct sink *sink, struct perfdata_auxtrace chunk, const struct iovec pieces[2])
{
	sink->counts.trace_bytes += pieces[0].iov_len + pieces[1].iov_len;
	perfdata_writer_add_auxtrace(sink->store.writer, chunk, pieces);
}

void sink_hold_trace(struct sink *sink, struct perfdata_auxtrace chunk, struct iovec packets,
		     uint64_t time, uint32_t checkpoint)
{
	sink->counts.trace_bytes += packets.iov_len;
	store_hold_trace(&sink->store, &chunk, packets, time, checkpoint);
}

void sink_add_lost(struct sink *sink, uint64_t count, const struct perfdata_writer_trailer *trailer)
{
	sink->counts.lost_records += count;
	perfdata_writer_add_lost(sink->store.writer, count, trailer);
}

void sink_add_generated_code(struct sink *sink, const struct perfdata_writer_trailer *trailer,
			     uint64_t address, const void *code, size_t size)
{
	if (moved_code_offer(sink, trailer, address, code, size))
		return;
	g_autofree char *name = g_strdup_printf("[generated-%u]", ++sink->generated_images);
	g_autoptr(GByteArray) image = g_byte_array_new();
	generated_code_wrap(address, code, size, image);
	const struct proc_mapping mapping = {
		.start = address,
		.size = size,
		.offset = GENERATED_CODE_OFFSET,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = name,
	};
	union perfdata_built_record record;
	store_generated_code(&sink->store, perfdata_build_mmap(&mapping, trailer, &record), name,
			     image);
	process_maps_add_image(sink->maps, mmap2_record_from(&record.header), image->data,
			       image->len);
}

void sink_forget_code(struct sink *sink, const struct perfdata_writer_trailer *trailer,
		      uint64_t start, uint64_t end)
{
	if (sink->store.snapshots &&
	    process_maps_forget_generated(sink->maps, trailer->pid, start, end))
		store_unmapping(&sink->store, trailer, start, end);
}

const struct code_map *sink_code_map(struct sink *sink, uint32_t pid, uint32_t tid)
{
	return process_maps_of_thread(sink->maps, pid, tid);
}

void sink_describe_thread(struct sink *sink, const struct perfdata_writer_trailer *trailer)
{
	g_autofree char *name = proc_read_name((pid_t)trailer->tid);
	union perfdata_built_record record;
	if (name)
		sink_add_record(sink, perfdata_build_comm(name, false, trailer, &record));
}

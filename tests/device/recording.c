#include "recording.h"

#include "scenario.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { AUXTRACE_INFO = 70, AUXTRACE = 71, FILE_HEADER_SIZE = 104, MAX_PROCESSORS = 4096 };

struct span {
	const uint8_t *at;
	size_t left;
};

struct loader {
	struct recording *recording;
	struct span file, attrs;
	uint64_t attr_size;
	size_t capacity;
	struct origin latest;
};

static struct span take(struct span *span, uint64_t size)
{
	if (size > span->left)
		device_abort("the recording is damaged");
	struct span taken = { span->at, size };
	span->at += size;
	span->left -= size;
	return taken;
}

static uint64_t take_number(struct span *span, size_t size)
{
	uint64_t number = 0;
	memcpy(&number, take(span, size).at, size);
	return number;
}

static uint64_t take_field(struct span *span, uint64_t sample_type, uint64_t field)
{
	return sample_type & field ? take_number(span, 8) : 0;
}

static struct span take_section(struct span *span, struct span file)
{
	take(&file, take_number(span, 8));
	return take(&file, take_number(span, 8));
}

/* An unknown id, as in records that perf made up, means the first event. */
static struct perf_event_attr attr_with_id(const struct loader *loader, uint64_t id)
{
	struct perf_event_attr attr = { 0 };
	const uint8_t *found = loader->attrs.at;
	for (struct span attrs = loader->attrs; attrs.left;) {
		const uint8_t *entry = take(&attrs, loader->attr_size).at;
		for (struct span ids = take_section(&attrs, loader->file); ids.left;)
			if (take_number(&ids, 8) == id)
				found = entry;
	}
	memcpy(&attr, found, loader->attr_size < sizeof(attr) ? loader->attr_size : sizeof(attr));
	if (!(attr.sample_type & PERF_SAMPLE_IDENTIFIER) || !attr.sample_id_all)
		device_abort("the recording's events need IDENTIFIER and sample_id_all");
	return attr;
}

static struct origin take_origin(struct span *span, uint64_t type)
{
	uint64_t task = take_field(span, type, PERF_SAMPLE_TID);
	struct origin origin = { .pid = (uint32_t)task, .tid = task >> 32 };
	origin.time = take_field(span, type, PERF_SAMPLE_TIME);
	take_field(span, type, PERF_SAMPLE_ADDR);
	take_field(span, type, PERF_SAMPLE_ID);
	take_field(span, type, PERF_SAMPLE_STREAM_ID);
	origin.cpu = (uint32_t)take_field(span, type, PERF_SAMPLE_CPU);
	/* A step recording gives a thread no processor while it runs free. */
	if (origin.cpu == UINT32_MAX)
		origin.cpu = 0;
	return origin;
}

static void add(struct loader *loader, struct happening happening)
{
	struct recording *recording = loader->recording;
	if (recording->count == loader->capacity) {
		loader->capacity = 2 * loader->capacity + 64;
		recording->happenings =
			device_resize(recording->happenings, loader->capacity * sizeof(happening));
	}
	happening.order = recording->count;
	recording->happenings[recording->count++] = happening;
	if (happening.origin.time >= loader->latest.time)
		loader->latest = happening.origin;
	if (!recording->first_pid)
		recording->first_pid = happening.origin.pid;
}

static void load_sample(struct loader *loader, uint16_t misc, struct span body)
{
	struct perf_event_attr attr = attr_with_id(loader, take_number(&body, 8));
	uint64_t type = attr.sample_type;
	if (attr.type != PERF_TYPE_TRACEPOINT || !(type & PERF_SAMPLE_RAW))
		return;
	struct happening happening = { .type = PERF_RECORD_SAMPLE, .misc = misc };
	struct sample sample = { .ip = take_field(&body, type, PERF_SAMPLE_IP) };
	happening.origin = take_origin(&body, type);
	take_field(&body, type, PERF_SAMPLE_PERIOD);
	take(&body, 8 * take_field(&body, type, PERF_SAMPLE_CALLCHAIN));
	sample.raw_size = take_number(&body, 4);
	sample.raw = take(&body, sample.raw_size).at;
	sample.abi = take_field(&body, type, PERF_SAMPLE_REGS_USER);
	if (sample.abi) {
		sample.register_mask = attr.sample_regs_user;
		sample.registers =
			take(&body, 8UL * __builtin_popcountll(attr.sample_regs_user)).at;
	}
	happening.sample = sample;
	add(loader, happening);
}

static void load_sideband(struct loader *loader, uint32_t type, uint16_t misc, struct span rest)
{
	struct span last = rest;
	take(&last, rest.left - 8);
	uint64_t fields = attr_with_id(loader, take_number(&last, 8)).sample_type &
			  (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	struct span body = take(&rest, rest.left - 8UL * __builtin_popcountll(fields));
	struct happening happening = { .type = type,
				       .misc = misc,
				       .origin = take_origin(&rest, fields) };
	if (type == PERF_RECORD_AUX) {
		happening.stretch.end = take_number(&body, 8);
		happening.stretch.end += take_number(&body, 8);
		happening.stretch.flags = take_number(&body, 8);
	} else {
		happening.body = body.at;
		happening.body_size = body.left;
	}
	add(loader, happening);
}

static struct stream *stream_of(struct recording *recording, uint32_t cpu)
{
	if (cpu >= MAX_PROCESSORS)
		device_abort("the recording names processor %u", cpu);
	if (cpu >= recording->stream_count) {
		recording->streams =
			device_resize(recording->streams, (cpu + 1) * sizeof(struct stream));
		while (recording->stream_count <= cpu)
			recording->streams[recording->stream_count++] = (struct stream){ 0 };
	}
	return &recording->streams[cpu];
}

static void load_trace(struct loader *loader, struct span body, struct span *data)
{
	struct recording *recording = loader->recording;
	struct span bytes = take(data, take_number(&body, 8));
	uint64_t offset = take_number(&body, 8);
	uint64_t reference = take_number(&body, 8);
	take(&body, 8);
	uint32_t cpu = take_number(&body, 4);
	cpu = cpu == UINT32_MAX ? 0 : cpu;

	/* Each chunk overwrites the padding of the one before. */
	struct stream *stream = stream_of(recording, cpu);
	if (offset > stream->size)
		device_abort("the trace of processor %u has a hole", cpu);
	stream->size = offset + bytes.left;
	stream->bytes = device_resize(stream->bytes, stream->size);
	memcpy(stream->bytes + offset, bytes.at, bytes.left);

	/* Whatever no AUX record accounts for was traced by the time that it was read. */
	struct happening read = { .type = AUXTRACE, .origin = loader->latest };
	uint64_t time = recording->time_zero +
			(uint64_t)((unsigned __int128)reference * recording->time_mult >>
				   recording->time_shift);
	read.origin.cpu = cpu;
	read.origin.time = time > read.origin.time ? time : read.origin.time;
	read.stretch.end = stream->size;
	add(loader, read);
}

static void load_record(struct loader *loader, struct span *data)
{
	uint32_t type = take_number(data, 4);
	uint16_t misc = take_number(data, 2);
	struct span body = take(data, take_number(data, 2) - sizeof(struct perf_event_header));
	switch (type) {
	case PERF_RECORD_SAMPLE:
		load_sample(loader, misc, body);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_AUX:
		load_sideband(loader, type, misc, body);
		break;
	case AUXTRACE_INFO:
		take(&body, 16);
		loader->recording->time_shift = take_number(&body, 8);
		loader->recording->time_mult = take_number(&body, 8);
		loader->recording->time_zero = take_number(&body, 8);
		loader->recording->has_time_zero = take_number(&body, 8);
		break;
	case AUXTRACE:
		load_trace(loader, body, data);
		break;
	default:
		break;
	}
}

/* Turns reads into stretches, for the processors that have no AUX records to say it better. */
static void settle_stretches(struct recording *recording)
{
	bool has_records[MAX_PROCESSORS] = { 0 };
	size_t kept = 0;
	for (size_t i = 0; i < recording->count; i++) {
		const struct happening *happening = &recording->happenings[i];
		stream_of(recording, happening->origin.cpu);
		has_records[happening->origin.cpu] |= happening->type == PERF_RECORD_AUX;
	}
	for (size_t i = 0; i < recording->count; i++) {
		struct happening happening = recording->happenings[i];
		if (happening.type == AUXTRACE && !has_records[happening.origin.cpu])
			happening.type = PERF_RECORD_AUX;
		if (happening.type != AUXTRACE)
			recording->happenings[kept++] = happening;
	}
	recording->count = kept;
}

static int compare_happenings(const void *left, const void *right)
{
	const struct happening *a = left;
	const struct happening *b = right;
	if (a->origin.time != b->origin.time)
		return a->origin.time < b->origin.time ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static struct span map_file(const char *path)
{
	struct stat status;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		device_abort("cannot open %s", path);
	const uint8_t *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		device_abort("cannot map %s", path);
	close(fd);
	return (struct span){ bytes, status.st_size };
}

void recording_init(struct recording *recording, const char *path)
{
	*recording = (struct recording){ .time_mult = 1, .has_time_zero = true };
	if (!path)
		return;
	struct loader loader = { .recording = recording, .file = map_file(path) };
	struct span header = loader.file;
	if (memcmp(take(&header, 8).at, "PERFILE2", 8) != 0 ||
	    take_number(&header, 8) != FILE_HEADER_SIZE)
		device_abort("%s is not a plain perf.data file", path);
	loader.attr_size = take_number(&header, 8) - 16;
	loader.attrs = take_section(&header, loader.file);
	for (struct span data = take_section(&header, loader.file); data.left;)
		load_record(&loader, &data);

	settle_stretches(recording);
	if (recording->count)
		qsort(recording->happenings, recording->count, sizeof(struct happening),
		      compare_happenings);
	for (size_t cpu = 0; cpu < recording->stream_count; cpu++)
		recording->trace_size += recording->streams[cpu].size;
}

void recording_delay(struct recording *recording, uint64_t nanoseconds)
{
	recording->time_zero += nanoseconds;
	for (size_t i = 0; i < recording->count; i++)
		recording->happenings[i].origin.time += nanoseconds;
}

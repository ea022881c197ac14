#include "event.h"

#include "scenario.h"

#include <string.h>

/* PERF_FORMAT_LOST, which older headers lack. */
enum { FORMAT_LOST = 1 << 4 };

struct record {
	size_t size;
	uint8_t bytes[2 * PAGE_BYTES];
};

bool event_format_is_modelled(const struct perf_event_attr *attr)
{
	uint64_t fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
			  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER |
			  PERF_SAMPLE_STACK_USER;
	return !(attr->sample_type & ~fields) && !(attr->read_format & PERF_FORMAT_GROUP) &&
	       !attr->write_backward;
}

static void put(struct record *record, const void *bytes, size_t size)
{
	if (size > sizeof(record->bytes) - record->size)
		device_abort("a record is too long");
	memcpy(record->bytes + record->size, bytes, size);
	record->size += size;
}

static void put_field(struct record *record, uint64_t sample_type, uint64_t field, uint64_t value)
{
	if (sample_type & field)
		put(record, &value, sizeof(value));
}

static void put_origin(struct record *record, const struct event *event, uint64_t type,
		       const struct origin *origin)
{
	put_field(record, type, PERF_SAMPLE_TID, (uint64_t)origin->tid << 32 | origin->pid);
	put_field(record, type, PERF_SAMPLE_TIME, origin->time);
	put_field(record, type, PERF_SAMPLE_ADDR, 0);
	put_field(record, type, PERF_SAMPLE_ID, event->id);
	put_field(record, type, PERF_SAMPLE_STREAM_ID, event->id);
	put_field(record, type, PERF_SAMPLE_CPU, origin->cpu);
}

static void finish(struct record *record, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc, .size = record->size };
	memcpy(record->bytes, &header, sizeof(header));
}

static void put_trailer(struct record *record, const struct event *event,
			const struct origin *origin)
{
	uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
	put_origin(record, event, type & ~(uint64_t)PERF_SAMPLE_ADDR, origin);
	put_field(record, type, PERF_SAMPLE_IDENTIFIER, event->id);
}

/* A loss is reported only together with the next record that fits. */
static void deliver(struct event *event, const struct record *record, const struct origin *origin)
{
	struct ring *ring = event->ring;
	if (!ring)
		return;
	struct record loss;
	loss.size = 0;
	if (ring->lost) {
		loss.size = sizeof(struct perf_event_header);
		put(&loss, (uint64_t[]){ event->id, ring->lost }, 2 * sizeof(uint64_t));
		put_trailer(&loss, event, origin);
		finish(&loss, PERF_RECORD_LOST, 0);
	}
	if (!ring_has_room(ring, loss.size + record->size)) {
		ring->lost++;
		event->lost++;
		return;
	}
	if (ring->lost)
		ring_write(ring, loss.bytes, loss.size);
	ring->lost = 0;
	ring_write(ring, record->bytes, record->size);
}

void event_write(struct event *event, uint32_t type, uint16_t misc, const void *body, size_t size,
		 const struct origin *origin)
{
	struct record record;
	record.size = sizeof(struct perf_event_header);
	put(&record, body, size);
	put_trailer(&record, event, origin);
	finish(&record, type, misc);
	deliver(event, &record, origin);
}

static void put_raw(struct record *record, const struct event *event, const struct sample *sample,
		    const struct origin *origin)
{
	struct {
		uint16_t type;
		uint8_t flags, preempt_count;
		uint32_t tid;
	} common = { .type = event->attr.config, .tid = origin->tid };
	put(record, &sample->raw_size, sizeof(sample->raw_size));
	put(record, &common, sizeof(common));
	put(record, sample->raw + sizeof(common), sample->raw_size - sizeof(common));
}

/* A register that the recording lacks reads as zero. */
static void put_registers(struct record *record, uint64_t wanted, const struct sample *sample)
{
	put(record, &sample->abi, sizeof(sample->abi));
	const uint8_t *next = sample->registers;
	for (uint64_t bit = 1; sample->abi && bit; bit <<= 1) {
		uint64_t value = 0;
		if (sample->register_mask & bit) {
			memcpy(&value, next, sizeof(value));
			next += sizeof(value);
		}
		put_field(record, wanted, bit, value);
	}
}

void event_write_sample(struct event *event, uint16_t misc, const struct sample *sample,
			const struct origin *origin)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t type = attr->sample_type;
	struct record record;
	record.size = sizeof(struct perf_event_header);
	put_field(&record, type, PERF_SAMPLE_IDENTIFIER, event->id);
	put_field(&record, type, PERF_SAMPLE_IP, sample->ip);
	put_origin(&record, event, type, origin);
	put_field(&record, type, PERF_SAMPLE_PERIOD, 1);
	put_field(&record, type, PERF_SAMPLE_CALLCHAIN, 0);
	if (type & PERF_SAMPLE_RAW)
		put_raw(&record, event, sample, origin);
	if (type & PERF_SAMPLE_REGS_USER)
		put_registers(&record, attr->sample_regs_user, sample);
	put_field(&record, type, PERF_SAMPLE_STACK_USER, 0);
	finish(&record, PERF_RECORD_SAMPLE, misc);
	deliver(event, &record, origin);

	event->count++;
	if (event->ring && !attr->watermark && attr->wakeup_events &&
	    ++event->ring->samples % attr->wakeup_events == 0)
		event->ring->readable = true;
}

size_t event_read(const struct event *event, uint64_t ret[5])
{
	uint64_t format = event->attr.read_format;
	size_t count = 0;
	ret[count++] = event->count;
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		ret[count++] = 0;
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		ret[count++] = 0;
	if (format & PERF_FORMAT_ID)
		ret[count++] = event->id;
	if (format & FORMAT_LOST)
		ret[count++] = event->lost;
	return count * sizeof(*ret);
}

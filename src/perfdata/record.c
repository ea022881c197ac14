#include "perfdata/record.h"

#include "base/cache_line.h"
#include "perfdata/sample.h"
#include "perfdata/sample_tail.h"

#include <asm/perf_regs.h>
#include <sys/mman.h>

enum { WORD = sizeof(uint64_t), BUILD_ID_FIELD = 20, BRANCH_ENTRY = 3 * WORD };
enum { PREFETCH_BYTES = 1024 };

/* For the path of samples, whose cursors must stay in registers. */
#define HOT static inline __attribute__((always_inline))

static void skip_words(struct cursor *body, uint64_t present, uint64_t fields)
{
	cursor_take_array(body, (uint64_t)__builtin_popcountll(present & fields), WORD);
}

static void read_task(struct cursor *body, struct perfdata_record *record)
{
	record->pid = (int32_t)cursor_u32(body);
	record->tid = (int32_t)cursor_u32(body);
}

/* Of any record but a sample. */
static void read_trailer(struct cursor *body, uint64_t fields, struct perfdata_record *record)
{
	if (fields & PERF_SAMPLE_TID)
		read_task(body, record);
	if (fields & PERF_SAMPLE_TIME)
		record->time = cursor_u64(body);
	if (record->time == UINT64_MAX)
		record->time = 0;
	skip_words(body, fields, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU)
		record->cpu = (int32_t)cursor_u64(body);
}

static void skip_counter_values(struct cursor *body, uint64_t format)
{
	const uint64_t format_lost = 1 << 4;
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
	skip_words(body, format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t each = 1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | format_lost));
	cursor_take_array(body, count, each * WORD);
}

static void read_user_registers(struct cursor *body, uint64_t mask, struct perfdata_sample *sample)
{
	uint64_t abi = cursor_u64(body);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->user_is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	const uint64_t ip = 1 << PERF_REG_X86_IP;
	skip_words(body, mask, ip - 1);
	if (mask & ip)
		sample->user_ip = cursor_u64(body);
	skip_words(body, mask, ~(2 * ip - 1));
}

static void skip_branch_stack(struct cursor *body, uint64_t branch_type)
{
	uint64_t count = cursor_u64(body);
	skip_words(body, branch_type, PERF_SAMPLE_BRANCH_HW_INDEX);
	cursor_take_array(body, count, BRANCH_ENTRY);
}

/* What follows the raw data. */
static void read_late_fields(struct cursor *body, const struct perf_event_attr *attr,
			     struct perfdata_sample *sample)
{
	uint64_t fields = attr->sample_type;
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		skip_branch_stack(body, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		read_user_registers(body, attr->sample_regs_user, sample);
	if (fields & PERF_SAMPLE_STACK_USER) {
		uint64_t size = cursor_u64(body);
		cursor_take(body, size);
		cursor_take(body, size ? WORD : 0);
	}
	skip_words(body, fields,
		   PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION);
	if ((fields & PERF_SAMPLE_REGS_INTR) && cursor_u64(body))
		skip_words(body, attr->sample_regs_intr, UINT64_MAX);
	skip_words(body, fields, PERF_SAMPLE_PHYS_ADDR);
	if (fields & PERF_SAMPLE_CGROUP)
		sample->cgroup = cursor_u64(body);
}

/* NULL if the sample is of an unknown event, or too short for that event's identity. */
HOT const struct perfdata_event *event_of(const struct perfdata_attrs *attrs, const uint8_t *bytes,
					  size_t size)
{
	const struct perfdata_event *event = perfdata_attrs_of_sample(attrs, bytes, size);
	return event && size >= event->identity_size ? event : NULL;
}

HOT uint64_t time_of_sample(const struct perfdata_event *event, const uint8_t *bytes)
{
	uint64_t time = perfdata_sample_word(bytes, event->time_offset, 0);
	return time == UINT64_MAX ? 0 : time;
}

bool perfdata_sample_read_rare(const struct perf_event_attr *attr, const uint8_t *bytes,
			       size_t size, struct perfdata_sample *sample)
{
	struct cursor body = cursor_over(bytes, size);
	cursor_skip(&body, attr->sample_type & PERF_SAMPLE_PERIOD ? WORD : 0);
	if (attr->sample_type & PERF_SAMPLE_READ)
		skip_counter_values(&body, attr->read_format);
	if (!perfdata_sample_read_usual(&body, attr->sample_type, sample))
		return false;
	cursor_set(&sample->tail, body.at, body.left);
	read_late_fields(&sample->tail, attr, sample);
	return !sample->tail.overrun;
}

static void read_mmap(struct cursor *body, struct perfdata_record *record)
{
	struct perfdata_mmap *mmap = &record->mmap;
	read_task(body, record);
	mmap->start = cursor_u64(body);
	mmap->size = cursor_u64(body);
	mmap->offset = cursor_u64(body);
	mmap->is_user_code =
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER &&
		!(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		struct cursor rest = *body;
		mmap->identity = cursor_split(&rest, sizeof(uint32_t) + BUILD_ID_FIELD);
		uint32_t id_size = cursor_u32(body) & UINT8_MAX;
		struct cursor id = cursor_split(body, BUILD_ID_FIELD);
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			mmap->build_id = cursor_split(&id, MIN(id_size, BUILD_ID_FIELD));
		uint32_t protection = cursor_u32(body);
		/* Tools that make up records may leave the protection out. */
		mmap->is_user_code &= !protection || (protection & PROT_EXEC);
		mmap->is_copy = cursor_u32(body) & MAP_ANONYMOUS;
	}
	mmap->path = cursor_string(body);
	mmap->is_copy &= mmap->path && mmap->path[0] == '/' && mmap->path[1] != '/';
	record->type = PERF_RECORD_MMAP2;
}

static void read_body(struct cursor *body, struct perfdata_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(body, record);
		break;
	case PERF_RECORD_COMM:
		read_task(body, record);
		record->comm = cursor_string(body);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = (int32_t)cursor_u32(body);
		record->parent.pid = (int32_t)cursor_u32(body);
		record->tid = (int32_t)cursor_u32(body);
		record->parent.tid = (int32_t)cursor_u32(body);
		break;
	case PERF_RECORD_ITRACE_START:
		read_task(body, record);
		break;
	case PERF_RECORD_AUX:
		record->aux.offset = cursor_u64(body);
		record->aux.size = cursor_u64(body);
		record->aux.flags = cursor_u64(body);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(body);
		record->lost = cursor_u64(body);
		break;
	case PERF_RECORD_CGROUP:
		record->cgroup.id = cursor_u64(body);
		record->cgroup.path = cursor_string(body);
		break;
	default:
		break;
	}
}

bool perfdata_record_is_event(struct cursor bytes)
{
	struct extension_record record;
	cursor_copy(&bytes, &record, sizeof(record));
	return record.header.type == PERFDATA_RECORD_EXTENSION && record.magic == EXTENSION_MAGIC &&
	       record.kind == EXTENSION_EVENT;
}

static bool read_event(struct cursor *bytes, struct perfdata_record *ret)
{
	struct extension_record record;
	struct extension_event event;
	cursor_copy(bytes, &record, sizeof(record));
	cursor_copy(bytes, &event, sizeof(event));
	*ret = (struct perfdata_record){
		.type = PERFDATA_RECORD_EXTENSION,
		.time = event.time,
		.pid = event.pid,
		.tid = event.tid,
		.cpu = event.cpu,
		.event = { record.key, event.code, event.value, event.detail, *bytes },
	};
	return !bytes->overrun;
}

/* Of any record but a sample: reads its header and trailer, and leaves `bytes` on the rest. */
static bool read_envelope(const struct perfdata_attrs *attrs, struct cursor *bytes,
			  struct perfdata_record *ret)
{
	struct cursor whole = *bytes;
	struct perf_event_header header;
	cursor_copy(bytes, &header, sizeof(header));
	if (header.type == PERFDATA_RECORD_EXTENSION)
		return read_event(&whole, ret);
	*ret = (struct perfdata_record){
		.type = header.type,
		.misc = header.misc,
		.size = header.size,
		.attr = perfdata_attrs_of_record(attrs, *bytes),
		.pid = PERFDATA_NO_ID,
		.tid = PERFDATA_NO_ID,
		.cpu = PERFDATA_NO_ID,
	};
	if (!ret->attr)
		return false;

	uint64_t fields = ret->attr->sample_type;
	if (ret->attr->sample_id_all) {
		fields &= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
		struct cursor trailer = *bytes;
		uint64_t size = (uint64_t)__builtin_popcountll(fields) * WORD;
		*bytes = cursor_split(&trailer, trailer.left - size);
		read_trailer(&trailer, fields, ret);
	}
	return !bytes->overrun;
}

HOT struct perf_event_header header_at(struct cursor bytes, uint64_t offset)
{
	struct perf_event_header header;
	cursor_take(&bytes, offset);
	cursor_copy(&bytes, &header, sizeof(header));
	return header;
}

G_GNUC_NO_INLINE static bool parse_other(const struct perfdata_attrs *attrs,
					 const struct timed_record *record,
					 struct perfdata_record *ret)
{
	struct cursor body = cursor_over(record->bytes, record->size);
	if (!read_envelope(attrs, &body, ret))
		return false;
	read_body(&body, ret);
	return !body.overrun;
}

bool perfdata_record_parse(const struct perfdata_attrs *attrs, const struct timed_record *record,
			   struct perfdata_record *ret)
{
	const struct cursor bytes = cursor_over(record->bytes, record->size);
	struct perf_event_header header = header_at(bytes, 0);
	if (header.type != PERF_RECORD_SAMPLE)
		return parse_other(attrs, record, ret);
	struct timed_record sample = *record;
	sample.event = event_of(attrs, bytes.at, bytes.left);
	if (!sample.event)
		return false;
	sample.time = time_of_sample(sample.event, bytes.at);
	return perfdata_sample_parse(&sample, ret);
}

uint64_t perfdata_record_time(const struct perfdata_attrs *attrs, struct cursor bytes)
{
	if (header_at(bytes, 0).type == PERF_RECORD_SAMPLE) {
		const struct perfdata_event *event = event_of(attrs, bytes.at, bytes.left);
		return event ? time_of_sample(event, bytes.at) : 0;
	}
	struct perfdata_record record;
	return read_envelope(attrs, &bytes, &record) ? record.time : 0;
}

/* Spare bytes alone are no damage: a later release or kernel may add fields. */
HOT bool has_record_after(struct cursor bytes, uint64_t contents)
{
	return perfdata_header_is_plausible(header_at(bytes, (contents + WORD - 1) / WORD * WORD));
}

/* For the types whose layout is not known here. */
static bool ends_with_record(struct cursor bytes)
{
	for (uint64_t offset = WORD; offset < bytes.left; offset += WORD) {
		struct perf_event_header header = header_at(bytes, offset);
		if (header.size == bytes.left - offset && perfdata_header_is_plausible(header))
			return true;
	}
	return false;
}

/* `event` is NULL, or the fields are cut, in a sample that will be counted as malformed. */
HOT bool sample_overreaches(const struct perfdata_event *event, const uint8_t *start, size_t size)
{
	struct perfdata_sample sample;
	if (!event || !perfdata_sample_read(event, start, size, &sample))
		return false;
	const uint64_t fields_read = 2 * (uint64_t)PERF_SAMPLE_CGROUP - 1;
	uint64_t fields = event->attr.sample_type;
	struct cursor tail = { sample.tail.at, sample.tail.left };
	if (!tail.left || (fields & (~fields_read | PERF_SAMPLE_AUX | PERF_SAMPLE_BRANCH_STACK)))
		return false;
	struct sample_tail header;
	cursor_copy(&tail, &header, sizeof(header));
	if (header.magic != SAMPLE_TAIL_MAGIC)
		return true;
	for (unsigned i = 0; i < header.capture_count; i++)
		cursor_take(&tail, (uint16_t)cursor_unsigned(&tail, SAMPLE_TAIL_CAPTURE_HEADER));
	return has_record_after((struct cursor){ start, size }, size - tail.left);
}

static bool is_read(uint32_t type)
{
	return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT || type == PERF_RECORD_ITRACE_START ||
	       type == PERF_RECORD_AUX || type == PERF_RECORD_LOST || type == PERF_RECORD_CGROUP ||
	       type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static bool kernel_record_overreaches(const struct perfdata_attrs *attrs, struct cursor bytes)
{
	struct perfdata_record record;
	struct cursor body = bytes;
	/* One that cannot be parsed is counted as malformed. */
	if (!read_envelope(attrs, &body, &record))
		return false;
	read_body(&body, &record);
	if (body.overrun)
		return false;
	/* The time in a task record, and the other task in a switch, are not read. */
	if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT ||
	    record.type == PERF_RECORD_SWITCH_CPU_WIDE)
		cursor_take(&body, WORD);
	return body.left >= WORD &&
	       (is_read(record.type) ? has_record_after(bytes, bytes.left - body.left)
				     : ends_with_record(bytes));
}

bool perfdata_record_overreaches(const struct perfdata_attrs *attrs, struct cursor bytes)
{
	struct cursor rest = bytes;
	struct extension_record extension;
	uint32_t type = header_at(bytes, 0).type;
	switch (type) {
	case PERF_RECORD_SAMPLE:
		return sample_overreaches(event_of(attrs, bytes.at, bytes.left), bytes.at,
					  bytes.left);
	case PERFDATA_RECORD_EXTENSION:
		cursor_copy(&rest, &extension, sizeof(extension));
		return extension.magic == EXTENSION_MAGIC &&
		       has_record_after(bytes, sizeof(extension) + extension.size);
	case PERFDATA_RECORD_FINISHED_ROUND:
		return bytes.left > sizeof(struct perf_event_header);
	case PERFDATA_RECORD_AUXTRACE:
		return bytes.left > sizeof(struct perfdata_auxtrace);
	case PERFDATA_RECORD_COMPRESSED:
	case PERFDATA_RECORD_COMPRESSED2:
		return false; /* zstd notices. */
	default:
		return type < PERFDATA_RECORD_ATTR ? kernel_record_overreaches(attrs, bytes)
						   : ends_with_record(bytes);
	}
}

/* For any record but a sample. False if skimming ends at it. */
static bool skim_other(const struct perfdata_attrs *attrs, const uint8_t *start,
		       struct perf_event_header header, bool is_checked, uint64_t *time_ret)
{
	const struct cursor bytes = cursor_over(start, header.size);
	if ((header.type >= PERFDATA_RECORD_ATTR && !perfdata_record_is_event(bytes)) ||
	    (!is_checked && perfdata_record_overreaches(attrs, bytes)))
		return false;
	*time_ret = perfdata_record_time(attrs, bytes);
	return true;
}

size_t perfdata_records_skim(const struct perfdata_attrs *attrs, struct cursor *rest,
			     bool is_checked, struct timed_record *ret, size_t room)
{
	struct cursor ahead = { rest->at, rest->left };
	size_t count = 0;
	for (; count < room; count++) {
		struct perf_event_header header = header_at(ahead, 0);
		if (!perfdata_header_is_plausible(header) || header.size > ahead.left)
			break;
		if (ahead.left > PREFETCH_BYTES + 2 * CACHE_LINE) {
			__builtin_prefetch(ahead.at + PREFETCH_BYTES);
			__builtin_prefetch(ahead.at + PREFETCH_BYTES + CACHE_LINE);
			__builtin_prefetch(ahead.at + PREFETCH_BYTES + (size_t)2 * CACHE_LINE);
		}
		uint64_t time;
		const struct perfdata_event *event = NULL;
		if (header.type == PERF_RECORD_SAMPLE) {
			event = event_of(attrs, ahead.at, header.size);
			if (!is_checked && sample_overreaches(event, ahead.at, header.size))
				break;
			time = event ? time_of_sample(event, ahead.at) : 0;
		} else if (!skim_other(attrs, ahead.at, header, is_checked, &time)) {
			break;
		}
		ret[count] = (struct timed_record){ time, ahead.at, header.size, event };
		cursor_take(&ahead, header.size);
	}
	cursor_take(rest, rest->left - ahead.left);
	return count;
}

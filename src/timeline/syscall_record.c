#include "timeline/syscall_record.h"

#include "perfdata/sample_tail.h"
#include "syscalls/describe.h"

/* The kernel's results for a syscall that goes on once the thread does. */
enum { FIRST_RESTART = -516, LAST_RESTART = -512 };

bool syscall_sample_parse(const struct syscall_layout *layout, const struct perfdata_record *record,
			  struct syscall_sample *ret)
{
	const struct perf_event_attr *attr = record->attr;
	ret->earlier_batches = (struct cursor){ 0 };
	ret->is_exit = layout->exit.is_known && attr->config == layout->exit.id;
	const struct syscall_tracepoint *tracepoint = ret->is_exit ? &layout->exit : &layout->enter;
	if (attr->type != PERF_TYPE_TRACEPOINT || !tracepoint->is_known ||
	    attr->config != tracepoint->id)
		return false;

	struct cursor nr = record->sample.raw;
	cursor_take(&nr, tracepoint->nr_offset);
	ret->nr = (int64_t)cursor_u64(&nr);
	struct cursor values = record->sample.raw;
	cursor_take(&values, tracepoint->values_offset);
	cursor_copy(&values, ret->values,
		    ret->is_exit ? sizeof(ret->values[0]) : sizeof(ret->values));
	return !nr.overrun && !values.overrun;
}

static void take_user_stack(struct syscall_record *syscall, struct cursor callchain)
{
	while (callchain.left && cursor_u64(&callchain) != (uint64_t)PERF_CONTEXT_USER)
		continue;
	if (!callchain.left)
		return;
	syscall->stack.size = (uint32_t)(callchain.left / sizeof(uint64_t));
	syscall->stack.words = g_memdup2(callchain.at, callchain.left);
	if (!syscall->return_address)
		syscall->return_address = syscall->stack.words[0];
}

G_STATIC_ASSERT(sizeof(struct capture_header) == SAMPLE_TAIL_CAPTURE_HEADER &&
		offsetof(struct capture_header, size) == 0);

/* Passes over one capture. */
static struct syscall_capture take_capture(struct cursor *batch)
{
	struct capture_header header;
	cursor_copy(batch, &header, sizeof(header));
	struct syscall_capture capture = { cursor_take(batch, header.size), header.size,
					   header.argument, header.flags };
	if (capture.bytes && capture.argument == CAPTURE_BY_ADDRESS &&
	    !(capture.flags & SYSCALL_CAPTURE_CONTINUED) && capture.size >= sizeof(uint64_t)) {
		memcpy(&capture.address, capture.bytes, sizeof(uint64_t));
		capture.bytes += sizeof(uint64_t);
		capture.size -= sizeof(uint64_t);
	}
	return capture;
}

uint8_t syscall_tail_parse(struct cursor tail, struct cursor *batch_ret)
{
	struct sample_tail header;
	cursor_copy(&tail, &header, sizeof(header));
	*batch_ret = (struct cursor){ 0 };
	if (header.magic != SAMPLE_TAIL_MAGIC)
		return 0;
	const uint8_t *start = tail.at;
	for (size_t i = 0; i < header.capture_count; i++)
		take_capture(&tail);
	if (!tail.overrun)
		*batch_ret = cursor_over(start, (size_t)(tail.at - start));
	return header.flags;
}

/* Gives the record its own copy of its captures, but for those with any of the `unwanted` flags. */
static void copy_captures(struct syscall_record *syscall, size_t more_captures, size_t more_bytes,
			  unsigned unwanted)
{
	const struct syscall_call *call = &syscall->call;
	size_t count = call->capture_count + more_captures;
	size_t size = more_bytes;
	for (size_t i = 0; i < call->capture_count; i++)
		size += call->captures[i].size;
	struct syscall_capture *captures = g_malloc(count * sizeof(*captures) + size);
	syscall->captured_end = (uint8_t *)(captures + count);
	count = 0;
	for (size_t i = 0; i < call->capture_count; i++) {
		const struct syscall_capture *capture = &call->captures[i];
		if (capture->flags & unwanted)
			continue;
		captures[count] = *capture;
		captures[count++].bytes = syscall->captured_end;
		syscall->captured_end =
			mempcpy(syscall->captured_end, capture->bytes, capture->size);
	}
	syscall->call.captures = captures;
	syscall->call.capture_count = count;
}

/* Adds the captures of the earlier batches and of the last, and joins those that go on. */
static void add_captures(struct syscall_record *syscall, const struct cursor batches[2])
{
	size_t added = 0;
	for (size_t i = 0; i < 2; i++) {
		for (struct cursor rest = batches[i]; rest.left; added++)
			take_capture(&rest);
	}
	if (!added)
		return;
	const struct syscall_capture *former = syscall->call.captures;
	copy_captures(syscall, added, batches[0].left + batches[1].left, 0);
	g_free((void *)former);
	struct syscall_capture *captures = (struct syscall_capture *)syscall->call.captures;
	struct syscall_capture *last = NULL;
	for (size_t i = 0; i < 2; i++) {
		for (struct cursor rest = batches[i]; rest.left;) {
			struct syscall_capture piece = take_capture(&rest);
			if (!(piece.flags & SYSCALL_CAPTURE_CONTINUED)) {
				last = &captures[syscall->call.capture_count++];
				*last = (struct syscall_capture){ syscall->captured_end, 0,
								  piece.argument,
								  .address = piece.address };
			}
			if (!last || !piece.bytes)
				continue;
			last->size += piece.size;
			last->flags = piece.flags & ~SYSCALL_CAPTURE_CONTINUED;
			syscall->captured_end =
				mempcpy(syscall->captured_end, piece.bytes, piece.size);
		}
	}
}

/* Returns its sample_tail_flags. */
static uint8_t take_tail(struct syscall_record *syscall, struct cursor tail, struct cursor earlier)
{
	struct cursor batches[2] = { 0 };
	uint8_t flags = syscall_tail_parse(tail, &batches[1]);
	if (flags & SAMPLE_TAIL_FOLLOWS_BATCHES)
		batches[0] = earlier;
	add_captures(syscall, batches);
	return flags;
}

struct syscall_record *syscall_record_create(const struct perfdata_record *record,
					     const struct syscall_sample *sample)
{
	struct syscall_record *syscall = g_new(struct syscall_record, 1);
	*syscall = (struct syscall_record){
		.call.abi = record->sample.user_is_32_bit ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64,
		.call.nr = sample->nr,
		.pid = record->pid,
		.cgroup = record->sample.cgroup,
		.references = 1,
	};
	if (sample->is_exit) {
		syscall_record_add_exit(syscall, record, sample);
		return syscall;
	}
	syscall->call.has_args = true;
	memcpy(syscall->call.args, sample->values, sizeof(syscall->call.args));
	syscall->enter_time = record->time;
	syscall->return_address = record->sample.user_ip;
	take_user_stack(syscall, record->sample.callchain);
	uint8_t flags = take_tail(syscall, record->sample.tail, sample->earlier_batches);
	if (flags & SAMPLE_TAIL_I386)
		syscall->call.abi = SYSCALL_ABI_I386;
	syscall->stack.is_cut = flags & SAMPLE_TAIL_STACK_CUT;
	syscall->began_earlier = flags & SAMPLE_TAIL_BEGAN_EARLIER;
	syscall->is_settled = !syscall_returns(syscall->call.abi, sample->nr);
	return syscall;
}

struct syscall_record *syscall_record_create_found(const struct perfdata_record *record,
						   struct stack_sample stack, struct cursor rest)
{
	struct syscall_record *syscall = g_new(struct syscall_record, 1);
	*syscall = (struct syscall_record){
		.call.abi = record->event.code & SAMPLE_TAIL_I386 ? SYSCALL_ABI_I386
								  : SYSCALL_ABI_X86_64,
		.call.has_args = true,
		.call.nr = (int64_t)cursor_u64(&rest),
		.enter_time = record->time,
		.began_earlier = true,
		.return_address = stack.size ? stack.words[0] : 0,
		.stack = stack,
		.pid = record->pid,
		/* Its instruction ran before any trace. */
		.is_claimed = true,
		.references = 1,
	};
	cursor_copy(&rest, syscall->call.args, sizeof(syscall->call.args));
	if (rest.overrun)
		g_clear_pointer(&syscall, syscall_record_unref);
	else
		take_tail(syscall, rest, (struct cursor){ 0 });
	return syscall;
}

void syscall_record_add_exit(struct syscall_record *syscall, const struct perfdata_record *record,
			     const struct syscall_sample *sample)
{
	syscall->call.has_result = true;
	syscall->call.result = (int64_t)sample->values[0];
	syscall->exit_time = record->time;
	if (syscall->call.result < FIRST_RESTART || syscall->call.result > LAST_RESTART)
		syscall->open_until = 0;
	syscall->is_settled = true;
	if ((take_tail(syscall, record->sample.tail, sample->earlier_batches) & SAMPLE_TAIL_I386) &&
	    !syscall->call.has_args)
		syscall->call.abi = SYSCALL_ABI_I386;
}

static struct syscall_record *copy_without(const struct syscall_record *syscall, unsigned unwanted)
{
	struct syscall_record *copy = g_memdup2(syscall, sizeof(*syscall));
	copy->references = 1;
	copy->stack.words = g_memdup2(syscall->stack.words, syscall->stack.size * sizeof(uint64_t));
	if (syscall->call.captures)
		copy_captures(copy, 0, 0, unwanted);
	return copy;
}

struct syscall_record *syscall_record_copy(const struct syscall_record *syscall)
{
	return copy_without(syscall, 0);
}

struct syscall_record *syscall_record_copy_without_paths(const struct syscall_record *syscall)
{
	return copy_without(syscall, SYSCALL_CAPTURE_DESCRIPTOR_PATH);
}

struct syscall_record *syscall_record_ref(struct syscall_record *syscall)
{
	syscall->references++;
	return syscall;
}

void syscall_record_unref(struct syscall_record *syscall)
{
	if (!syscall || --syscall->references)
		return;
	g_free(syscall->stack.words);
	g_free((void *)syscall->call.captures);
	g_free(syscall);
}

bool syscall_record_is_partial(const struct syscall_record *syscall)
{
	return syscall->began_earlier || syscall->open_until;
}

bool syscall_record_least_duration(const struct syscall_record *syscall, uint64_t *ret)
{
	uint64_t end = MAX(syscall->exit_time, syscall->open_until);
	bool is_timed = syscall->enter_time && end >= syscall->enter_time;
	*ret = is_timed ? end - syscall->enter_time : 0;
	return is_timed;
}

bool syscall_record_duration(const struct syscall_record *syscall, uint64_t *ret)
{
	*ret = 0;
	return !syscall_record_is_partial(syscall) && syscall_record_least_duration(syscall, ret);
}

struct off_cpu syscall_record_off_cpu(const struct syscall_record *syscall)
{
	uint64_t duration;
	if (!syscall_record_duration(syscall, &duration))
		return (struct off_cpu){ 0 };
	uint64_t blocked = MIN(syscall->off_cpu.blocked, duration);
	return (struct off_cpu){ blocked, MIN(syscall->off_cpu.preempted, duration - blocked) };
}

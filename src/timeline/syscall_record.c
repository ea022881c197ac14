#include "timeline/syscall_record.h"

#include "perfdata/sample_tail.h"
#include "syscalls/describe.h"

/* The kernel's results for a syscall that goes on once the thread does. */
enum { FIRST_RESTART = -516, LAST_RESTART = -512 };

bool syscall_sample_parse(const struct syscall_layout *layout, const struct perfdata_record *record,
			  struct syscall_sample *ret)
{
	const struct perf_event_attr *attr = record->attr;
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

/* Passes over one capture. */
static struct syscall_capture take_capture(struct cursor *bytes)
{
	struct sample_tail_capture head;
	cursor_copy(bytes, &head, sizeof(head));
	return (struct syscall_capture){ cursor_take(bytes, head.size), head.size, head.argument,
					 head.flags };
}

static void index_captures(struct syscall_record *syscall, size_t count)
{
	struct syscall_capture *captures = g_new(struct syscall_capture, count);
	struct cursor bytes = cursor_over(syscall->captured, syscall->captured_size);
	for (size_t i = 0; i < count; i++)
		captures[i] = take_capture(&bytes);
	syscall->call.captures = captures;
	syscall->call.capture_count = count;
}

/* Returns its sample_tail_flags. A tail that is not whole adds no captures. */
static uint8_t take_tail(struct syscall_record *syscall, struct cursor bytes)
{
	struct sample_tail tail;
	cursor_copy(&bytes, &tail, sizeof(tail));
	if (tail.magic != SAMPLE_TAIL_MAGIC)
		return 0;
	const uint8_t *start = bytes.at;
	for (size_t i = 0; i < tail.capture_count; i++)
		take_capture(&bytes);
	if (bytes.overrun || !tail.capture_count)
		return tail.flags;

	size_t size = (size_t)(bytes.at - start);
	syscall->captured = g_realloc(syscall->captured, syscall->captured_size + size);
	memcpy(syscall->captured + syscall->captured_size, start, size);
	syscall->captured_size += (uint32_t)size;
	g_free((void *)syscall->call.captures);
	index_captures(syscall, syscall->call.capture_count + tail.capture_count);
	return tail.flags;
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
	uint8_t flags = take_tail(syscall, record->sample.tail);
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
		take_tail(syscall, rest);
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
	if ((take_tail(syscall, record->sample.tail) & SAMPLE_TAIL_I386) && !syscall->call.has_args)
		syscall->call.abi = SYSCALL_ABI_I386;
}

struct syscall_record *syscall_record_copy(const struct syscall_record *syscall)
{
	struct syscall_record *copy = g_memdup2(syscall, sizeof(*syscall));
	copy->references = 1;
	copy->stack.words = g_memdup2(syscall->stack.words, syscall->stack.size * sizeof(uint64_t));
	copy->captured = g_memdup2(syscall->captured, syscall->captured_size);
	index_captures(copy, syscall->call.capture_count);
	return copy;
}

struct syscall_record *syscall_record_copy_without_paths(const struct syscall_record *syscall)
{
	struct syscall_record *copy = syscall_record_copy(syscall);
	struct cursor bytes = cursor_over(syscall->captured, syscall->captured_size);
	size_t count = 0;
	copy->captured_size = 0;
	for (size_t i = 0; i < syscall->call.capture_count; i++) {
		const uint8_t *start = bytes.at;
		if (take_capture(&bytes).flags & SYSCALL_CAPTURE_DESCRIPTOR_PATH)
			continue;
		memcpy(copy->captured + copy->captured_size, start, (size_t)(bytes.at - start));
		copy->captured_size += (uint32_t)(bytes.at - start);
		count++;
	}
	g_free((void *)copy->call.captures);
	index_captures(copy, count);
	return copy;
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
	g_free(syscall->captured);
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

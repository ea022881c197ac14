#include "timeline/syscall_record.h"

#include "syscalls/describe.h"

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
	syscall->stack_size = (uint32_t)(callchain.left / sizeof(uint64_t));
	syscall->stack = g_memdup2(callchain.at, callchain.left);
}

struct syscall_record *syscall_record_create(const struct perfdata_record *record,
					     const struct syscall_sample *sample)
{
	struct syscall_record *syscall = g_new(struct syscall_record, 1);
	*syscall = (struct syscall_record){
		.call.abi = record->sample.user_is_32_bit ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64,
		.call.nr = sample->nr,
		.pid = record->pid,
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
	return syscall;
}

void syscall_record_add_exit(struct syscall_record *syscall, const struct perfdata_record *record,
			     const struct syscall_sample *sample)
{
	syscall->call.has_result = true;
	syscall->call.result = (int64_t)sample->values[0];
	syscall->exit_time = record->time;
	syscall->is_settled = true;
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
	g_free(syscall->stack);
	g_free(syscall);
}

bool syscall_record_duration(const struct syscall_record *syscall, uint64_t *ret)
{
	*ret = syscall->exit_time - syscall->enter_time;
	return syscall->enter_time && syscall->exit_time >= syscall->enter_time;
}

bool syscall_record_is(const struct syscall_record *syscall, const char *name)
{
	return !g_strcmp0(syscall_name(syscall->call.abi, syscall->call.nr), name);
}

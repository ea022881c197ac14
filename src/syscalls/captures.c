#include "syscalls/captures.h"

#include <fcntl.h>
#include <sys/param.h>

/* Most strings end within this many bytes. */
enum { USUAL_STRING_BYTES = 256 };

struct job {
	struct captures *captures;
	const struct syscall_call *call;
	const struct capture_source *source;
};

static size_t read_bytes(const struct job *job, uint64_t address, void *ret, size_t size)
{
	return job->source->read(job->source->context, address, ret, size, false);
}

static size_t read_string(const struct job *job, uint64_t address, void *ret, size_t size)
{
	return job->source->read(job->source->context, address, ret, size, true);
}

static void expect(const struct job *job, uint64_t address, size_t size)
{
	if (job->source->expect)
		job->source->expect(job->source->context, address, size);
}

static uint8_t *next_bytes(struct captures *captures)
{
	return captures->bytes[captures->count];
}

static void keep(struct captures *captures, unsigned argument, size_t size, unsigned flags)
{
	captures->items[captures->count] =
		(struct syscall_capture){ next_bytes(captures), (uint16_t)size, (uint8_t)argument,
					  (uint8_t)flags };
	captures->count++;
}

static bool is_due(const struct syscall_step *step, const struct syscall_call *call)
{
	return (step->when == SYSCALL_STEP_AT_EXIT) == call->has_result &&
	       call->args[step->argument] &&
	       syscall_step_applies(step, call->args[step->condition_argument]);
}

static size_t room_of(const struct job *job, const struct syscall_step *step)
{
	return step->limited ? MIN(step->size, job->source->string_limit) : step->size;
}

/* Element `index` of an array of pointers or lengths. */
static bool read_word(const struct job *job, uint64_t array, size_t index, uint64_t *ret)
{
	size_t size = job->call->abi == SYSCALL_ABI_I386 ? 4 : 8;
	*ret = 0;
	return read_bytes(job, array + index * size, ret, size) == size;
}

static void take_string(const struct job *job, const struct syscall_step *step, uint64_t address)
{
	uint8_t *bytes = next_bytes(job->captures);
	size_t size = read_string(job, address, bytes, room_of(job, step));
	if (size)
		keep(job->captures, step->argument, size,
		     bytes[size - 1] ? SYSCALL_CAPTURE_CUT : 0);
}

static void take_argv(const struct job *job, const struct syscall_step *step, uint64_t array)
{
	uint8_t *bytes = next_bytes(job->captures);
	size_t size = 0;
	uint64_t string = 0;
	for (size_t i = 0; read_word(job, array, i, &string); i++) {
		if (!string) {
			keep(job->captures, step->argument, size, 0);
			return;
		}
		size_t added = read_string(job, string, bytes + size, room_of(job, step) - size);
		size += added;
		if (!added || bytes[size - 1])
			break;
	}
	if (size)
		keep(job->captures, step->argument, size, SYSCALL_CAPTURE_CUT);
}

static bool locate(const struct job *job, const struct syscall_step *step, uint64_t *address,
		   uint64_t *length)
{
	const struct syscall_call *call = job->call;
	uint64_t given = call->args[step->length_argument];
	switch (step->how) {
	case SYSCALL_STEP_LENGTH_IN_ARGUMENT:
		/* Many lengths are ints, which leave the register's upper half undefined. */
		*length = (uint64_t)(uint32_t)given << step->length_shift;
		return true;
	case SYSCALL_STEP_LENGTH_IN_RESULT:
		*length = MIN((uint64_t)call->result, given);
		return true;
	case SYSCALL_STEP_LENGTH_BEHIND_POINTER:
		*length = 0;
		return read_bytes(job, given, length, 4) == 4;
	case SYSCALL_STEP_FIRST_IOVEC:
		if (!(uint32_t)given || !read_word(job, *address, 1, length) ||
		    !read_word(job, *address, 0, address))
			return false;
		if (call->has_result)
			*length = MIN(*length, (uint64_t)call->result);
		return true;
	default:
		*length = step->size;
		return true;
	}
}

static void take_bytes(const struct job *job, const struct syscall_step *step, uint64_t address)
{
	uint64_t length = 0;
	if (!locate(job, step, &address, &length))
		return;
	size_t wanted = MIN(length, room_of(job, step));
	expect(job, address, wanted);
	size_t size = read_bytes(job, address, next_bytes(job->captures), wanted);
	if (size == wanted)
		keep(job->captures, step->argument, size, size < length ? SYSCALL_CAPTURE_CUT : 0);
}

static void take_descriptor(const struct job *job, unsigned argument, int fd)
{
	const struct capture_source *source = job->source;
	if (fd < 0 && fd != AT_FDCWD)
		return;
	int64_t size = source->read_link(source->context, fd, next_bytes(job->captures),
					 SYSCALL_PLAN_MAX_SIZE);
	if (size > 0)
		keep(job->captures, argument, (size_t)size,
		     SYSCALL_CAPTURE_DESCRIPTOR_PATH |
			     (size == SYSCALL_PLAN_MAX_SIZE ? SYSCALL_CAPTURE_CUT : 0));
}

static void take_descriptors(const struct job *job, unsigned descriptors)
{
	const struct syscall_call *call = job->call;
	if (call->has_result) {
		if (descriptors & SYSCALL_PLAN_RESULT_DESCRIPTOR)
			take_descriptor(job, SYSCALL_MAX_ARGS, (int)call->result);
		return;
	}
	for (unsigned i = 0; i < SYSCALL_MAX_ARGS; i++) {
		if (descriptors >> i & 1)
			take_descriptor(job, i, (int)call->args[i]);
	}
}

void captures_take(struct captures *captures, const struct syscall_call *call,
		   const struct syscall_plan *plan, const struct capture_source *source)
{
	captures->count = 0;
	if (call->has_result && call->result < 0)
		return;
	const struct job job = { captures, call, source };

	const struct syscall_step *end = plan->steps + plan->step_count;
	for (const struct syscall_step *step = plan->steps; step < end; step++) {
		if (is_due(step, call))
			expect(&job, call->args[step->argument],
			       MIN(room_of(&job, step), USUAL_STRING_BYTES));
	}
	for (const struct syscall_step *step = plan->steps; step < end; step++) {
		if (!is_due(step, call))
			continue;
		if (step->how == SYSCALL_STEP_STRING)
			take_string(&job, step, call->args[step->argument]);
		else if (step->how == SYSCALL_STEP_ARGV)
			take_argv(&job, step, call->args[step->argument]);
		else
			take_bytes(&job, step, call->args[step->argument]);
	}
	if (source->read_link)
		take_descriptors(&job, plan->descriptors);
}

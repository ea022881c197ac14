#include "record/engines/step/clock_watch.h"

#include <errno.h>
#include <sys/ptrace.h>

enum { READINGS_MAX = 8 };

static uint64_t top_of_stack(const struct tracee *tracee, uint64_t stack_pointer,
			     enum pt_exec_mode mode)
{
	errno = 0;
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKDATA, tracee->tid, stack_pointer, NULL);
	if (errno)
		return 0;
	return mode == ptem_32bit ? (uint32_t)word : word;
}

uint64_t clock_watch_follow(struct clock_watch *watch, const struct tracee *tracee,
			    const struct fetched *previous, const struct fetched *next,
			    uint64_t stack_pointer)
{
	enum instruction_kind arrival = previous->instruction.kind;
	if (!next->is_in_vdso)
		*watch = (struct clock_watch){ 0 };
	else if (!previous->is_in_vdso &&
		 (arrival == INSTRUCTION_INDIRECT_CALL || arrival == INSTRUCTION_INDIRECT_JUMP))
		watch->return_address = top_of_stack(tracee, stack_pointer, next->position.mode);
	else if (next->reads_clock && ++watch->readings > READINGS_MAX)
		return watch->return_address;
	return 0;
}

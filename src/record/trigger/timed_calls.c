#include "record/trigger/timed_calls.h"

#include "record/ptrace/memory.h"

/* 0 if it cannot be read. */
static uint64_t read_slot(pid_t tid, const struct user_regs_struct *registers, uint64_t slot)
{
	uint64_t word = 0;
	size_t size = tracee_is_32_bit(registers) ? sizeof(uint32_t) : sizeof(word);
	return tracee_memory_peek(tid, slot, (uint8_t *)&word, size) == size ? word : 0;
}

/* A function that was reached by a tail call returns for its caller too. */
static bool encloses(const struct timed_call *outer, const struct timed_call *inner)
{
	return outer->slot > inner->slot ||
	       (outer->slot == inner->slot && outer->return_address == inner->return_address &&
		outer->function != inner->function);
}

void timed_calls_enter(struct timed_calls *calls, pid_t tid,
		       const struct user_regs_struct *registers, uint64_t deadline,
		       const char *cause)
{
	const struct timed_call call = { registers->rip, read_slot(tid, registers, registers->rsp),
					 registers->rsp, deadline, cause };
	unsigned kept = 0;
	while (kept < calls->count && encloses(&calls->open[kept], &call))
		kept++;
	calls->count = kept;
	if (call.return_address && kept < TIMED_CALLS_MAX)
		calls->open[calls->count++] = call;
}

const char *timed_calls_return(struct timed_calls *calls, pid_t tid,
			       const struct user_regs_struct *registers, uint64_t now)
{
	const char *cause = NULL;
	while (calls->count && calls->open[calls->count - 1].slot < registers->rsp) {
		const struct timed_call *call = &calls->open[--calls->count];
		/* A jump may lead here too, long after the call was left and its slot reused. */
		if (now >= call->deadline && call->return_address == registers->rip &&
		    registers->rsp - call->slot <= sizeof(uint64_t) &&
		    read_slot(tid, registers, call->slot) == call->return_address)
			cause = call->cause;
	}
	return cause;
}

void timed_calls_list_returns(const struct timed_calls *calls, uint64_t ret[2])
{
	ret[0] = calls->count ? calls->open[calls->count - 1].return_address : 0;
	ret[1] = calls->count && calls->open[0].return_address != ret[0]
			 ? calls->open[0].return_address
			 : 0;
}

#include "record/perf/stack_sample.h"

#include "perfdata/record_layouts.h"

#include <asm/perf_regs.h>
#include <string.h>
#include <sys/syscall.h>

/* Every sample takes all of this in the ring. Half of it cuts some of Python's stacks. */
enum { STACK_BYTES = 32 << 10 };
/* In a tracepoint's record, after the common fields. */
enum { NUMBER_OFFSET = 8, VALUES_OFFSET = 16 };

/* In the order of perf's register numbers: AX to IP, then R8 to R15. */
static const enum user_register sampled[USER_REGISTERS] = {
	USER_AX, USER_BX, USER_CX,  USER_DX,  USER_SI,	USER_DI,  USER_BP,  USER_SP,  USER_IP,
	USER_R8, USER_R9, USER_R10, USER_R11, USER_R12, USER_R13, USER_R14, USER_R15,
};

void stack_sample_select(struct perf_event_attr *attr, bool is_exit)
{
	attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user =
		((UINT64_C(2) << PERF_REG_X86_IP) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8;
	if (is_exit)
		return;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = STACK_BYTES;
}

/* These two return what follows. */
static const uint64_t *read_registers(const uint64_t *words, struct user_state *ret)
{
	uint64_t abi = *words++;
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return words;
	ret->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	ret->known_registers = (1U << USER_REGISTERS) - 1;
	for (size_t i = 0; i < USER_REGISTERS; i++)
		ret->registers[sampled[i]] = *words++;
	return words;
}

static const uint64_t *read_stack(const uint64_t *words, struct user_state *ret)
{
	size_t count = *words++ / sizeof(*words);
	if (!count)
		return words;
	ret->copies[0] = (struct memory_copy){ ret->registers[USER_SP], (const uint8_t *)words,
					       words[count] };
	return words + count + 1;
}

/*
 * The syscall instruction leaves its return address in CX, and int $0x80 does not. The registers
 * tell nothing after a call that has replaced them.
 */
static enum syscall_abi abi_of(const struct user_state *user, bool is_exit, int64_t nr)
{
	if (user->is_32_bit)
		return SYSCALL_ABI_I386;
	bool are_replaced = is_exit && (nr == -1 || nr == SYS_execve || nr == SYS_execveat);
	return are_replaced || user->registers[USER_CX] == user->registers[USER_IP]
		       ? SYSCALL_ABI_X86_64
		       : SYSCALL_ABI_I386;
}

void stack_sample_read_user(const uint64_t *words, struct user_state *ret)
{
	read_stack(read_registers(words, ret), ret);
}

void stack_sample_read(const struct perf_event_header *record, bool is_exit,
		       struct stack_sample *ret)
{
	const struct ring_sample *sample = (const void *)record;
	*ret = (struct stack_sample){
		.observation = { sample->time, sample->pid, sample->tid, (int32_t)sample->cpu,
				 is_exit, .call = { .has_args = !is_exit, .has_result = is_exit } },
	};
	struct syscall_call *call = &ret->observation.call;
	const uint32_t *raw_size = (const void *)(sample + 1);
	const uint8_t *raw = (const uint8_t *)(raw_size + 1);
	memcpy(&call->nr, raw + NUMBER_OFFSET, sizeof(call->nr));
	if (is_exit)
		memcpy(&call->result, raw + VALUES_OFFSET, sizeof(call->result));
	else
		memcpy(call->args, raw + VALUES_OFFSET, sizeof(call->args));

	const uint64_t *words = read_registers((const void *)(raw + *raw_size), &ret->user);
	if (!is_exit) {
		words = read_stack(words, &ret->user);
		ret->observation.user = &ret->user;
	}
	if ((const uint8_t *)words < (const uint8_t *)record + record->size)
		ret->cgroup = *words;
	call->abi = abi_of(&ret->user, is_exit, call->nr);
}

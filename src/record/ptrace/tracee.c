#include "record/ptrace/tracee.h"

#include <errno.h>
#include <linux/audit.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
	CODE_SEGMENT_32 = 0x23,
	/* The two bytes of `int $0x80`, read as a number. */
	INT_80 = 0x80cd,
	NR_CLONE_32 = 120,
	NR_VFORK_32 = 190,
	NR_CLONE3 = 435,
};

bool tracee_read_registers(const struct tracee *tracee, struct user_regs_struct *ret)
{
	return ptrace(PTRACE_GETREGS, tracee->tid, NULL, ret) == 0;
}

bool tracee_write_registers(const struct tracee *tracee, const struct user_regs_struct *registers)
{
	return ptrace(PTRACE_SETREGS, tracee->tid, NULL, registers) == 0;
}

uint64_t tracee_signal_mask(const struct tracee *tracee)
{
	uint64_t mask = 0;
	ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask);
	return mask;
}

bool tracee_set_signal_mask(const struct tracee *tracee, uint64_t mask)
{
	return ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0;
}

bool tracee_is_32_bit(const struct user_regs_struct *registers)
{
	return registers->cs == CODE_SEGMENT_32;
}

bool tracee_clone_shares_memory(const struct tracee *parent,
				const struct user_regs_struct *registers)
{
	bool is_32_bit = tracee_is_32_bit(registers);
	uint64_t first = is_32_bit ? registers->rbx : registers->rdi;
	if (registers->orig_rax == NR_CLONE3)
		return ptrace(PTRACE_PEEKDATA, parent->tid, first, NULL) & CLONE_VM;
	if (registers->orig_rax == (is_32_bit ? NR_CLONE_32 : SYS_clone))
		return first & CLONE_VM;
	return registers->orig_rax == (is_32_bit ? NR_VFORK_32 : SYS_vfork);
}

/* For kernels before 5.3. The aligned words cannot reach into a page that is not mapped. */
static bool follows_int_80(const struct tracee *tracee, uint64_t ip)
{
	unsigned code = 0;
	for (uint64_t at = ip - 1; at != ip - 3; at--) {
		uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tracee->tid, at & ~7ULL, NULL);
		code = code << 8 | (uint8_t)(word >> (at % 8 * 8));
	}
	return code == INT_80;
}

static enum syscall_abi abi_at_entry(const struct tracee *tracee,
				     const struct user_regs_struct *registers)
{
	if (tracee_is_32_bit(registers))
		return SYSCALL_ABI_I386;
	/* The `syscall` instruction leaves these copies, which saves asking the kernel. */
	if (registers->rcx == registers->rip && registers->r11 == registers->eflags)
		return SYSCALL_ABI_X86_64;
	struct __ptrace_syscall_info info = { 0 };
	bool is_i386 = ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info) > 0
			       ? info.arch == AUDIT_ARCH_I386
			       : follows_int_80(tracee, registers->rip);
	return is_i386 ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64;
}

void tracee_note_syscall(struct tracee *tracee, const struct user_regs_struct *registers)
{
	const struct user_regs_struct *r = registers;
	struct syscall_call *call = &tracee->call;
	/* The kernel presets the result to -ENOSYS before every entry. */
	tracee->is_in_syscall = !tracee->is_in_syscall && (int64_t)r->rax == -ENOSYS;
	if (!tracee->is_in_syscall) {
		call->has_result = true;
		call->result = (int64_t)r->rax;
		return;
	}
	*call = (struct syscall_call){
		.abi = abi_at_entry(tracee, r),
		.nr = (int32_t)r->orig_rax,
		.has_args = true,
		.args = { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 },
	};
	if (call->abi == SYSCALL_ABI_I386) {
		const uint64_t args[] = { r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp };
		for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
			call->args[i] = (uint32_t)args[i];
	}
}

struct user_state tracee_user_state(const struct user_regs_struct *registers)
{
	const struct user_regs_struct *r = registers;
	return (struct user_state){
		.registers = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
			       r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
			       r->rip },
		.known_registers = (1U << USER_REGISTERS) - 1,
		.is_32_bit = tracee_is_32_bit(r),
	};
}

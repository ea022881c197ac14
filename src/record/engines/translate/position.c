#include "record/engines/translate/position.h"

#include "record/engines/translate/image.h"
#include "record/ptrace/memory.h"
#include "runtime/packets.h"

#include <glib.h>

enum { GATE_SIZE = 2, INSTRUCTION_MAX = 15 };

/* The last one at or before `address`. */
static bool find_mark(pid_t tid, uint64_t address, struct mark *ret)
{
	uint32_t low = 0, high = 0;
	if (!tracee_memory_fetch(tid, RUNTIME_SETUP + offsetof(struct runtime_setup, mark_count),
				 &high, sizeof(high)))
		return false;
	high = MIN(high, (RUNTIME_EXITS - RUNTIME_MARKS) / sizeof(*ret));
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		struct mark mark;
		if (!tracee_memory_fetch(tid, RUNTIME_MARKS + middle * sizeof(mark), &mark,
					 sizeof(mark)))
			return false;
		if (mark.address > address) {
			high = middle;
		} else {
			*ret = mark;
			low = middle + 1;
		}
	}
	return low;
}

static void restore_spilled(const struct runtime_thread *state, unsigned spilled,
			    struct user_regs_struct *r)
{
	unsigned long long *const places[GPR_COUNT] = { &r->rax, &r->rcx, &r->rdx, &r->rbx,
							&r->rsp, &r->rbp, &r->rsi, &r->rdi,
							&r->r8,	 &r->r9,  &r->r10, &r->r11,
							&r->r12, &r->r13, &r->r14, &r->r15 };
	for (unsigned i = 0; i < GPR_COUNT; i++)
		if (spilled >> i & 1)
			*places[i] = state->registers[i];
}

static void find_in_cache(pid_t tid, const struct runtime_thread *state, bool has_faulted,
			  struct position *position)
{
	struct user_regs_struct *registers = &position->registers;
	struct mark mark;
	if (!find_mark(tid, registers->rip, &mark))
		return;
	uint64_t offset = registers->rip - mark.address;
	if (offset && mark.kind != MARK_COPIES) {
		if (!has_faulted)
			return;
		restore_spilled(state, mark.spilled, registers);
		offset = 0;
	}
	position->kind = has_faulted && mark.kind == MARK_CHECK ? POSITION_RUNTIME_FAULTED
								: POSITION_AT_INSTRUCTION;
	position->pending = MIN(mark.pending, PENDING_MAX);
	registers->rip = mark.pc + offset;
}

static bool is_gate(uint64_t address)
{
	const struct runtime_image *image = runtime_image();
	return address == image->gates[0] || address == image->gates[1] ||
	       address == image->clone_gate || address == image->sigreturn_gate ||
	       address == image->sigreturn_syscall;
}

static void find_in_runtime(const struct runtime_thread *state, struct position *position)
{
	const struct runtime_image *image = runtime_image();
	struct user_regs_struct *registers = &position->registers;
	uint64_t rip = registers->rip;
	bool is_on_way_out = rip == image->go || rip == image->trap;
	bool is_after_native = rip == image->gates[SYSCALL_ABI_X86_64] + GATE_SIZE ||
			       rip == image->clone_gate + GATE_SIZE;
	if (is_after_native || rip == image->gates[SYSCALL_ABI_I386] + GATE_SIZE ||
	    rip == image->sigreturn_end) {
		position->kind = POSITION_AFTER_SYSCALL;
		registers->rip = state->resume_pc;
		if (is_after_native)
			registers->rcx = registers->rip;
	} else if (is_gate(is_on_way_out ? state->target : rip)) {
		position->kind = POSITION_BEFORE_SYSCALL;
		registers->rip = state->pc;
		registers->rsp = state->registers[RSP];
	} else if (is_on_way_out || rip == image->resume) {
		position->kind = is_on_way_out ? POSITION_AT_INSTRUCTION : POSITION_AT_START;
		registers->rip = state->pc;
	}
}

void position_restore_saved(const struct runtime_thread *state, uint64_t rip,
			    struct user_regs_struct *registers)
{
	restore_spilled(state, UINT16_MAX, registers);
	registers->eflags = state->flags;
	registers->rip = rip;
	registers->orig_rax = UINT64_MAX;
}

struct position position_find(const struct tracee *tracee, const struct runtime_thread *state,
			      const struct user_regs_struct *registers, bool has_faulted)
{
	struct position position = { POSITION_BETWEEN, *registers };
	uint64_t rip = registers->rip;
	if (rip < RUNTIME_BASE || rip >= RUNTIME_END) {
		/* The runtime lets an instruction that must raise a signal run where it is. */
		position.kind = rip == state->pc ? POSITION_AT_INSTRUCTION : POSITION_AFTER_TRAP;
		if (rip - state->pc > INSTRUCTION_MAX)
			position.kind = POSITION_ESCAPED;
	} else if (rip >= RUNTIME_CODE) {
		find_in_cache(tracee->tid, state, has_faulted, &position);
	} else {
		find_in_runtime(state, &position);
	}
	if (position.kind == POSITION_BETWEEN && has_faulted) {
		position.kind = POSITION_RUNTIME_FAULTED;
		position_restore_saved(state, state->pc, &position.registers);
	}
	return position;
}

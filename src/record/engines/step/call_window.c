#include "record/engines/step/call_window.h"

#include "base/proc_maps.h"
#include "record/ptrace/tracee.h"

#include <glib.h>
#include <sys/ptrace.h>

enum {
	INSTRUCTION_MAX = 15,
	/* Past the return address: the base and the size of ucontext's uc_stack. */
	FRAME_STACK_BASE = 24,
	FRAME_STACK_SIZE = 40,
	/* For the frames of i386, not all of which name their stack. */
	ASSUMED_HANDLER_STACK = 64 * 1024,
	/* What a handler's return and the trampoline pop. */
	POPPED_BEFORE_SIGRETURN = 16,
};

static uint64_t read_word(pid_t tid, const struct user_regs_struct *registers, uint64_t offset)
{
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, registers->rsp + offset, NULL);
	return tracee_is_32_bit(registers) ? (uint32_t)word : word;
}

static bool holds(struct stack_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

void call_window_init(struct call_window *window, pid_t tid,
		      const struct user_regs_struct *registers, bool is_in_handler)
{
	*window = (struct call_window){ .stack_pointer = registers->rsp,
					.return_address = read_word(tid, registers, 0),
					.previous_ip = registers->rip,
					.is_in_handler = is_in_handler };
}

void call_window_enter_handler(struct call_window *window, pid_t tid,
			       const struct user_regs_struct *registers)
{
	uint64_t top = registers->rsp;
	if (holds(window->handler_stack, top))
		return;
	uint64_t base = read_word(tid, registers, FRAME_STACK_BASE);
	struct stack_range stack = { base, base + read_word(tid, registers, FRAME_STACK_SIZE) };
	if (tracee_is_32_bit(registers) || !holds(stack, top))
		stack.start = top - MIN(top, ASSUMED_HANDLER_STACK);
	if (top > window->stack_pointer)
		stack.start = MAX(stack.start, window->stack_pointer + POPPED_BEFORE_SIGRETURN);
	stack.end = top + POPPED_BEFORE_SIGRETURN;
	window->handler_stack = stack;
}

static struct stack_range find_mapping(pid_t tid, uint64_t address)
{
	g_autoptr(GArray) mappings = proc_maps_read(tid, PROT_NONE);
	const struct proc_mapping *found = proc_maps_find(mappings, address);
	return found ? (struct stack_range){ found->start, found->start + found->size }
		     : (struct stack_range){ 0, UINT64_MAX };
}

bool call_window_is_left(struct call_window *window, pid_t tid,
			 const struct user_regs_struct *registers)
{
	uint64_t sp = registers->rsp;
	bool has_jumped = registers->rip - window->previous_ip > INSTRUCTION_MAX;
	window->previous_ip = registers->rip;
	if (holds(window->handler_stack, sp))
		return false;
	window->handler_stack = (struct stack_range){ 0 };
	bool is_above = sp > window->stack_pointer;
	if (is_above && registers->rip == window->return_address)
		return true;
	/* longjmp sets the stack pointer before it jumps, and vfork pops its return address. */
	if (!has_jumped || (!is_above && !window->is_in_handler))
		return false;
	if (!window->call_stack.end)
		window->call_stack = find_mapping(tid, window->stack_pointer);
	if (holds(window->call_stack, sp))
		return is_above;
	/* On another stack runs a coroutine, or the code that a handler has jumped back to. */
	if (!window->is_in_handler)
		return false;
	window->call_stack = find_mapping(tid, window->stack_pointer); /* it may have grown */
	return !holds(window->call_stack, sp);
}

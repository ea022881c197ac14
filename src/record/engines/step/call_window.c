#include "record/engines/step/call_window.h"

#include "base/proc_maps.h"
#include "record/ptrace/tracee.h"

#include <glib.h>
#include <string.h>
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
	/* The stacks of two fibers are taken to lie further apart. */
	STACK_DISTANCE_MIN = 256,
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
		      const struct user_regs_struct *registers, const struct call_path *path)
{
	*window = (struct call_window){ .stack_pointer = registers->rsp,
					.return_address = read_word(tid, registers, 0),
					.previous_ip = registers->rip,
					.previous_stack_pointer = registers->rsp };
	for (size_t i = 0; i < path->count; i++)
		window->is_in_handler |= path->addresses[i] == PERF_CONTEXT_USER;
	if (path->is_complete && !window->is_in_handler && path->count > 1 &&
	    path->count <= CALL_WINDOW_CALLERS) {
		window->caller_count = path->count - 1;
		memcpy(window->callers, path->addresses + 1,
		       window->caller_count * sizeof(uint64_t));
	}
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

/* The instruction at `ip` has moved the stack pointer far from `before`. */
static void take_move(struct call_window *window, struct code_lookup *lookup,
		      const struct tracee *tracee, uint64_t ip, uint64_t before)
{
	const struct function *function = code_lookup_find(lookup, tracee, ip).function;
	if (!function)
		return;
	if (function->stack_use == STACK_LOADS && !window->loaded_from)
		window->loaded_from = before;
	if (function->stack_use != STACK_SWAPS && function->stack_use != STACK_HOPS)
		return;
	window->suspended_at = before;
	if (g_str_has_prefix(function->name, "runtime.morestack"))
		window->growth_return =
			(uint64_t)ptrace(PTRACE_PEEKDATA, tracee->tid, before, NULL);
}

/* Ends a suspension if the thread is among the call's frames again. */
static void watch_for_resumption(struct call_window *window, pid_t tid,
				 const struct user_regs_struct *registers)
{
	uint64_t sp = registers->rsp;
	uint64_t frames_size = window->stack_pointer - window->suspended_at - sizeof(uint64_t);
	if (window->growth_return && registers->rip == window->growth_return &&
	    read_word(tid, registers, frames_size) == window->return_address) {
		window->stack_pointer = sp + frames_size;
		window->call_stack = (struct stack_range){ 0 };
	} else if (sp < window->suspended_at || sp > window->stack_pointer + sizeof(uint64_t)) {
		return;
	}
	window->suspended_at = window->growth_return = window->loaded_from = 0;
}

/* longjmp and exceptions lead into the body of a caller. Any other target is another fiber's. */
static bool is_in_other_fiber(const struct call_window *window, struct code_lookup *lookup,
			      const struct tracee *tracee, uint64_t ip)
{
	struct code_place target = code_lookup_find(lookup, tracee, ip);
	if (!target.function || target.function->role != FUNCTION_PLAIN ||
	    binary_is_landing_pad(target.function->binary, target.offset))
		return false;
	for (size_t i = 0; i < window->caller_count; i++) {
		const struct function *caller =
			code_lookup_find(lookup, tracee, window->callers[i] - 1).function;
		if (caller == target.function || (caller && caller->role == FUNCTION_FRAGMENT))
			return false;
	}
	return window->caller_count || target.offset == target.function->start;
}

bool call_window_is_left(struct call_window *window, struct code_lookup *lookup,
			 const struct tracee *tracee, const struct user_regs_struct *registers)
{
	pid_t tid = tracee->tid;
	uint64_t sp = registers->rsp;
	uint64_t previous_ip = window->previous_ip, before = window->previous_stack_pointer;
	bool has_jumped = registers->rip - previous_ip > INSTRUCTION_MAX;
	window->previous_ip = registers->rip;
	window->previous_stack_pointer = sp;
	if (holds(window->handler_stack, sp))
		return false;
	window->handler_stack = (struct stack_range){ 0 };
	bool is_above = sp > window->stack_pointer;
	if (!window->suspended_at && !has_jumped && before <= window->stack_pointer &&
	    (is_above || MAX(sp, before) - MIN(sp, before) >= STACK_DISTANCE_MIN))
		take_move(window, lookup, tracee, previous_ip, before);
	if (window->suspended_at)
		watch_for_resumption(window, tid, registers);
	if (window->suspended_at)
		return false;
	is_above = sp > window->stack_pointer;
	if (is_above && registers->rip == window->return_address)
		return true;
	if (has_jumped && window->loaded_from) {
		if ((is_above || sp < window->loaded_from) &&
		    is_in_other_fiber(window, lookup, tracee, registers->rip))
			window->suspended_at = window->loaded_from;
		window->loaded_from = 0;
		if (window->suspended_at)
			return false;
	}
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

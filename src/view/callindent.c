/* The columns of `perf script -F +callindent`, with ptflow's names and depths. */
#include "view/gap_words.h"
#include "view/text.h"
#include "view/view.h"

enum {
	PREFIX_SIZE = 128,
	COMM_WIDTH = 16,
	FLAGS_WIDTH = 24,
	ADDRESS_WIDTH = 16,
	/* The name column widens in steps, and narrows again once it is this much too wide. */
	NAME_STEP = 32,
	NAME_EXCESS = 52,
};

/* Deeper calls line up with these, or a runaway recursion would print terabytes of spaces. */
enum { MAX_INDENTED_DEPTH = 256 };

struct callindent {
	const struct timeline_facts *facts;
	const struct wall_time *wall;
	GString *out;
	size_t name_width;
	/* The columns up to the time, kept while they stay the same. */
	const struct thread_identity *thread;
	int16_t cpu;
	uint64_t prefix_valid_until;
	char prefix[PREFIX_SIZE];
	size_t prefix_length, time_column;
};

static char *put_task(char *at, const struct flow_event *event, bool is_timed)
{
	const struct thread_identity *thread = event->thread;
	char unnamed[COMM_WIDTH] = ":";
	*put_signed(unnamed + 1, thread->tid) = '\0';
	const char *comm = thread->comm ? thread->comm : unnamed;
	at = put_string(put_spaces(at, COMM_WIDTH - MIN(strlen(comm), COMM_WIDTH)), comm);
	*at++ = ' ';
	at = thread->pid < 0 ? put_string(at, "   -1")
			     : put_padded(at, (uint64_t)thread->pid, 5, ' ');
	*at++ = ' ';
	if (!is_timed || event->cpu < 0)
		return at;
	*at++ = '[';
	at = put_padded(at, (uint64_t)event->cpu, 3, '0');
	return put_string(at, "] ");
}

static void update_prefix(struct callindent *view, const struct flow_event *event)
{
	bool is_timed = view->facts->is_timed;
	if (event->thread != view->thread || event->cpu != view->cpu) {
		view->time_column =
			(size_t)(put_task(view->prefix, event, is_timed) - view->prefix);
		view->thread = event->thread;
		view->cpu = event->cpu;
	}
	char *at = view->prefix + view->time_column;
	if (view->wall->style)
		at = put_string(put_wall_time(at, view->wall, event->time), ": ");
	else if (is_timed)
		at = put_string(put_seconds(at, event->time, 5), ": ");
	view->prefix_length = (size_t)(at - view->prefix);
	view->prefix_valid_until = event->time + (1000 - (event->time + view->wall->offset) % 1000);
}

static inline char *begin_line(struct callindent *view, const struct flow_event *event, size_t size)
{
	if (G_UNLIKELY(event->thread != view->thread || event->cpu != view->cpu ||
		       event->time >= view->prefix_valid_until))
		update_prefix(view, event);
	char *at = text_reserve(view->out, size);
	memcpy(at, view->prefix, PREFIX_SIZE / 2);
	if (G_UNLIKELY(view->prefix_length > PREFIX_SIZE / 2))
		memcpy(at, view->prefix, PREFIX_SIZE);
	return at + view->prefix_length;
}

static inline size_t name_size(const struct function *function)
{
	return function ? function->name_length : 0;
}

static inline char *put_place(char *at, uint64_t address, const struct function *function)
{
	memset(at, ' ', 1 + ADDRESS_WIDTH);
	at = put_hex(at + 1 + ADDRESS_WIDTH - hex_digits(address), address);
	*at++ = ' ';
	if (G_UNLIKELY(!function || function->role == FUNCTION_UNKNOWN))
		return put_string(at, "[unknown]");
	return put_bytes(at, function->name, function->name_length);
}

/* Always inlined, so that `flags` is copied as a constant. */
static inline __attribute__((always_inline)) void write_branch(struct callindent *view,
							       const struct flow_event *event,
							       const char *flags, uint32_t depth,
							       const struct function *function)
{
	depth = MIN(depth, MAX_INDENTED_DEPTH);
	size_t width = 4 * (size_t)depth + name_size(function);
	if (width >= view->name_width || width + NAME_EXCESS < view->name_width)
		view->name_width = (width + 4 + NAME_STEP - 1) / NAME_STEP * NAME_STEP;

	char *at = begin_line(view, event,
			      view->name_width + name_size(event->from_function) +
				      name_size(event->to_function));
	char *name = at + FLAGS_WIDTH;
	char *places = put_spaces(at, FLAGS_WIDTH + view->name_width);
	put_string(at + 2, flags);
	if (G_UNLIKELY(event->branch_flags & BRANCH_IN_TRANSACTION))
		put_string(name - 4, "(x)");
	if (function)
		put_bytes(name + 4 * (size_t)depth, function->name, function->name_length);
	at = put_string(put_place(places, event->from, event->from_function), " =>");
	at = put_place(at, event->to, event->to_function);
	*at++ = '\n';
	text_commit(view->out, at);
}

static const char *flags_of_exit(enum branch_exit exit)
{
	static const char *const flags[] = {
		[BRANCH_EXIT_OTHER] = "tr end",		 [BRANCH_EXIT_CALL] = "tr end  call",
		[BRANCH_EXIT_RETURN] = "tr end  return", [BRANCH_EXIT_JUMP] = "tr end  jmp",
		[BRANCH_EXIT_CONDITION] = "tr end  jcc", [BRANCH_EXIT_TRAP] = "tr end  int",
	};
	return flags[exit];
}

static void write_raw_branch(struct callindent *view, const struct flow_event *event)
{
	const char *flags = NULL;
	const struct function *function = event->from_function;
	switch (event->kind) {
	case BRANCH_CALL:
		flags = "call";
		break;
	case BRANCH_RETURN:
		flags = "return";
		break;
	case BRANCH_ENABLE:
		flags = "tr strt";
		function = event->to_function;
		break;
	case BRANCH_SYSCALL:
		flags = "tr end  syscall";
		function = NULL;
		break;
	case BRANCH_INTERRUPT:
		flags = "tr end  async";
		break;
	case BRANCH_DISABLE:
		flags = flags_of_exit(event->branch_detail);
		break;
	default:
		return;
	}
	write_branch(view, event, flags, event->depth, function);
}

static void write_tracepoint(struct callindent *view, const struct flow_event *event)
{
	const struct syscall_call *call = &event->syscall->call;
	bool is_entry = event->type == FLOW_SYSCALL && call->has_args;
	char *at = begin_line(view, event, 0);
	at = put_string(at, is_entry ? "raw_syscalls:sys_enter: " : " raw_syscalls:sys_exit: ");
	at = put_signed(put_string(put_spaces(at, FLAGS_WIDTH), "NR "), call->nr);
	if (is_entry) {
		for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
			at = put_hex(put_string(at, i ? ", " : " ("), call->args[i]);
		*at++ = ')';
	} else {
		at = put_signed(put_string(at, " = "), call->result);
	}
	*at++ = '\n';
	text_commit(view->out, at);
}

static void format_callindent(const struct view_context *context, const struct flow_batch *batch,
			      GString *out)
{
	struct callindent view = { .facts = context->facts, .wall = &context->wall, .out = out };
	/* perf has a line for each instruction, and none for a frame that changes otherwise. */
	enum frame_kind shown = context->facts->has_branches ? FRAME_INSTRUCTION : FRAME_INFERRED;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (event->type == FLOW_CALL) {
			if (event->kind == shown)
				write_branch(&view, event, "call", event->depth + 1,
					     event->function);
		} else if (event->type == FLOW_RETURN) {
			if (event->kind == shown)
				write_branch(&view, event, "return", event->depth + 1,
					     event->function);
		} else if (event->type == FLOW_RAW_BRANCH) {
			write_raw_branch(&view, event);
		} else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) {
			if (event->syscall)
				write_tracepoint(&view, event);
		} else if (event->type == FLOW_GAP) {
			g_string_append_printf(out, "# gap in thread %d, ", event->thread->tid);
			gap_append_description(event->gap, out);
			g_string_append_c(out, '\n');
		}
	}
}

const struct view callindent_view = {
	.name = "callindent",
	.wants_raw = true,
	.replaces_tail_callers = true,
	.format = format_callindent,
};

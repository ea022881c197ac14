/* One line a syscall, in the layout of `strace -f -o FILE`, with the caller as a comment. */
#include "syscalls/describe.h"
#include "view/event_words.h"
#include "view/path_text.h"
#include "view/runtime_code.h"
#include "view/signal_words.h"
#include "view/text.h"
#include "view/view.h"

#include <inttypes.h>
#include <signal.h>

enum { RESULT_COLUMN = 40, FIRST_RESTART_ERROR = 512 };

struct flat_thread {
	GArray *frames; /* struct path_frame */
	uint64_t line_time;
	bool has_line;
};

struct flat {
	struct runtime_code code;
	GHashTable *threads; /* by thread_key() */
};

static void destroy_thread(void *thread)
{
	g_array_unref(((struct flat_thread *)thread)->frames);
	g_free(thread);
}

static void *create_flat(void)
{
	struct flat *flat = g_new0(struct flat, 1);
	runtime_code_init(&flat->code, NULL);
	flat->threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
	return flat;
}

static void destroy_flat(void *state)
{
	struct flat *flat = state;
	g_hash_table_unref(flat->threads);
	runtime_code_deinit(&flat->code);
	g_free(flat);
}

static struct flat_thread *find_thread(struct flat *flat, const struct thread_identity *identity)
{
	struct flat_thread *thread = g_hash_table_lookup(flat->threads, thread_key(identity));
	if (!thread) {
		thread = g_new0(struct flat_thread, 1);
		thread->frames = g_array_new(false, false, sizeof(struct path_frame));
		g_hash_table_insert(flat->threads, thread_key(identity), thread);
	}
	return thread;
}

static void begin_line(const struct view_context *context, struct flat_thread *thread,
		       const struct flow_event *event, GString *out)
{
	g_string_append_printf(out, "%-5d ", event->thread->tid);
	char *at = text_reserve(out, 0);
	if (context->wall.style)
		at = put_string(put_wall_time(at, &context->wall, event->time), " ");
	if (context->line_times && context->facts->is_timed) {
		uint64_t before = thread->has_line ? thread->line_time : event->time;
		at = put_string(at, context->wall.style ? "(+" : "");
		at = put_seconds(at, event->time - MIN(before, event->time), 6);
		at = put_string(at, context->wall.style ? ") " : " ");
	}
	text_commit(out, at);
	thread->line_time = event->time;
	thread->has_line = true;
}

static void append_result(const struct view_context *context, const struct syscall_record *syscall,
			  GString *out)
{
	const struct syscall_call *call = &syscall->call;
	if (!call->has_result) {
		g_string_append_c(out, '?');
		return;
	}
	syscall_append_result(call, out);
	if (syscall_error_name(call) && syscall_error(call) < FIRST_RESTART_ERROR)
		g_string_append_printf(out, " (%s)", g_strerror(syscall_error(call)));
	uint64_t duration = 0;
	if (context->shows_durations && syscall_record_duration(syscall, &duration)) {
		char *at = put_string(text_reserve(out, 0), " <");
		text_commit(out, put_string(put_seconds(at, duration, 0), ">"));
	}
}

static void append_syscall(const struct view_context *context, const struct syscall_record *syscall,
			   size_t line_start, GString *out)
{
	char room[SYSCALL_NAME_SIZE];
	g_string_append_printf(out, syscall->is_resumed ? "<... %s resumed>" : "%s(",
			       syscall_name_or_number(&syscall->call, room));
	if (syscall->call.has_args)
		syscall_append_args(&syscall->call, out);
	else
		g_string_append(out, "<entry not recorded>");
	if (syscall->is_blocked) {
		g_string_append(out, " <unfinished ...>");
		return;
	}
	g_string_append(out, ") ");
	while (out->len - line_start < RESULT_COLUMN)
		g_string_append_c(out, ' ');
	append_result(context, syscall, g_string_append(out, "= "));
}

/* The innermost frame outside the language's runtime, or else the innermost of all. */
static struct path_frame find_caller(struct flat *flat, const struct path_frame *frames,
				     size_t count)
{
	for (size_t i = count; i--;) {
		const struct function *function = frames[i].function;
		if (function && runtime_code_class(&flat->code, function) == CODE_PROGRAM)
			return (struct path_frame){ function,
						    i + 1 < count ? frames[i + 1].site : NULL };
	}
	return (struct path_frame){ frames[count - 1].function };
}

static void append_caller(const struct view_context *context, const GArray *stack,
			  const struct syscall_record *syscall, GString *out)
{
	if (!stack->len)
		return;
	const struct path_frame *frames = (const void *)stack->data;
	g_string_append(out, " /* ");
	if (context->shows_whole_paths) {
		path_text_append(frames, stack->len, syscall, out);
	} else {
		struct path_frame caller = find_caller(context->state, frames, stack->len);
		path_text_append(&caller, 1, syscall, out);
	}
	g_string_append(out, syscall->stack.is_cut ? ", stack cut */" : " */");
}

static void append_signal(const struct signal_delivery *signal, GString *out)
{
	signal_append_name(signal->number, g_string_append(out, "--- "));
	signal_append_info(signal, g_string_append_c(out, ' '));
	g_string_append(out, " ---");
}

static void write_line(const struct view_context *context, struct flat_thread *thread,
		       const struct flow_event *event, GString *out)
{
	size_t line_start = out->len;
	begin_line(context, thread, event, out);
	if ((event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) && event->syscall) {
		append_syscall(context, event->syscall, line_start, out);
		append_caller(context, thread->frames, event->syscall, out);
	} else if (event->type == FLOW_SIGNAL) {
		append_signal(event->signal, out);
	} else {
		event_append_description(event, out);
		g_string_append(out, event->type == FLOW_EXIT ? " +++" : "");
	}
	g_string_append_c(out, '\n');
}

static void format_flat(const struct view_context *context, const struct flow_batch *batch,
			GString *out)
{
	struct flat *flat = context->state;
	struct flat_thread *thread = NULL;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (!thread || event->thread != event[-1].thread)
			thread = find_thread(flat, event->thread);
		if (event->type == FLOW_CALL) {
			struct path_frame frame = { event->function, event->site };
			g_array_append_val(thread->frames, frame);
		} else if (event->type == FLOW_RETURN) {
			g_array_set_size(thread->frames, MAX(thread->frames->len, 1) - 1);
		} else if (event->type != FLOW_FORK && event->type != FLOW_EXEC) {
			write_line(context, thread, event, out);
		}
		if (event->type == FLOW_EXIT) {
			g_hash_table_remove(flat->threads, thread_key(event->thread));
			thread = NULL;
		}
	}
}

const struct view flat_view = {
	.name = "flat",
	.replaces_tail_callers = true,
	.create_state = create_flat,
	.destroy_state = destroy_flat,
	.format = format_flat,
};

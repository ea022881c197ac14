/* One JSON object a line, for programs. docs/viewing.md lists the keys. */
#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "view/event_words.h"
#include "view/gap_words.h"
#include "view/signal_words.h"
#include "view/syscall_json.h"
#include "view/text.h"
#include "view/values_json.h"
#include "view/view.h"

#include <sys/wait.h>

enum { COMMON_SIZE = 112 };

struct jsonl {
	const struct timeline_facts *facts;
	const struct wall_time *wall;
	GString *out;
	GString *text; /* room for a syscall's */
	/* The keys that every event has, kept while they stay the same. */
	const struct thread_identity *thread;
	uint64_t time;
	char common[COMMON_SIZE];
	size_t common_length;
};

static void update_common(struct jsonl *view, const struct flow_event *event)
{
	char *at = put_string(view->common, "\",\"time_ns\":");
	at = view->facts->is_timed ? put_unsigned(at, event->time) : put_string(at, "null");
	if (G_UNLIKELY(view->wall->style)) {
		at = put_wall_time(put_string(at, ",\"time\":\""), view->wall, event->time);
		*at++ = '"';
	}
	at = put_signed(put_string(at, ",\"pid\":"), event->thread->pid);
	at = put_signed(put_string(at, ",\"tid\":"), event->thread->tid);
	view->common_length = (size_t)(at - view->common);
	view->thread = event->thread;
	view->time = event->time;
}

/* Always inlined, so that `name` is copied as a constant. */
static inline __attribute__((always_inline)) char *
begin_object(struct jsonl *view, const struct flow_event *event, const char *name, size_t size)
{
	if (event->thread != view->thread || event->time != view->time)
		update_common(view, event);
	char *at = put_string(put_string(text_reserve(view->out, size), "{\"event\":\""), name);
	memcpy(at, view->common, COMMON_SIZE);
	return put_unsigned(put_string(at + view->common_length, ",\"depth\":"), event->depth);
}

static void append_number(GString *out, const char *key, int64_t number, bool is_known)
{
	char *at = put_string(text_reserve(out, 0), key);
	text_commit(out, is_known ? put_signed(at, number) : put_string(at, "null"));
}

static inline char *put_address(char *at, uint64_t address)
{
	if (G_UNLIKELY(!address))
		return put_string(at, "null");
	return put_string(put_hex(put_string(at, "\"0x"), address), "\"");
}

static char *put_site(GString *out, char *at, const struct source_place *site)
{
	if (!site->file)
		return at;
	text_commit(out, at);
	text_append_json_value(out, ",\"file\":", site->file);
	return put_unsigned(put_string(text_reserve(out, 0), ",\"line\":"), site->line);
}

static void write_frame(struct jsonl *view, const struct flow_event *event)
{
	static const char *const kinds[] = {
		[FRAME_TAIL] = ",\"kind\":\"tail\"",
		[FRAME_SIGNAL] = ",\"kind\":\"signal\"",
		[FRAME_UNWOUND] = ",\"kind\":\"unwound\"",
		[FRAME_INFERRED] = ",\"kind\":\"inferred\"",
		[FRAME_FIBER] = ",\"kind\":\"fiber\"",
		[FRAME_INLINE] = ",\"kind\":\"inline\"",
	};
	const struct function *function = event->function;
	bool is_named = function && function->role != FUNCTION_UNKNOWN;
	size_t size = is_named ? function->name_length + function->short_name_length : 0;
	char *at = event->type == FLOW_CALL ? begin_object(view, event, "call", size)
					    : begin_object(view, event, "return", size);
	if (G_LIKELY(is_named && function->name_is_json_safe)) {
		at = put_bytes(put_string(at, ",\"name\":\""), function->name,
			       function->name_length);
		at = put_bytes(put_string(at, "\",\"short_name\":\""), function->short_name,
			       function->short_name_length);
		at = put_string(at, "\"");
	} else {
		text_commit(view->out, at);
		text_append_json_value(view->out, ",\"name\":", is_named ? function->name : NULL);
		text_append_json_value(view->out,
				       ",\"short_name\":", is_named ? function->short_name : NULL);
		at = text_reserve(view->out, 0);
	}
	if (G_UNLIKELY(event->kind == FRAME_INFERRED)) {
		at = put_string(at, ",\"from\":null,\"to\":null");
		if (event->from)
			at = put_address(put_string(at, ",\"returns_to\":"), event->from);
		if (event->to)
			at = put_address(put_string(at, ",\"seen_at\":"), event->to);
	} else {
		at = put_address(put_string(at, ",\"from\":"), event->from);
		at = put_address(put_string(at, ",\"to\":"), event->to);
	}
	if (event->type == FLOW_RETURN && event->duration != FLOW_NO_DURATION) {
		if (view->facts->counts_instructions)
			at = put_unsigned(put_string(at, ",\"instructions\":"), event->duration);
		else if (G_UNLIKELY(event->had_overhead))
			at = put_unsigned(put_string(at, ",\"duration_ns\":"), event->duration);
	}
	if (event->kind != FRAME_INSTRUCTION)
		at = put_string(at, kinds[event->kind]);
	if (event->type == FLOW_CALL && G_UNLIKELY(event->site))
		at = put_site(view->out, at, event->site);
	if (G_UNLIKELY(event->is_uncertain))
		at = put_string(at, ",\"uncertain\":true");
	if (G_UNLIKELY(flow_event_values(event))) {
		text_commit(view->out, at);
		call_values_append_json(flow_event_values(event), view->text, view->out);
		at = text_reserve(view->out, 0);
	}
	text_commit(view->out, put_string(at, "}\n"));
}

static void append_args(GString *out, const struct syscall_call *call,
			const struct syscall_values *brief)
{
	struct syscall_plain_arg values[SYSCALL_MAX_ARGS];
	size_t count = syscall_plain_values(call, brief, values);
	g_string_append_c(out, '[');
	for (size_t i = 0; i < count; i++) {
		if (i)
			g_string_append_c(out, ',');
		if (values[i].text)
			text_append_json(out, values[i].text, values[i].text_size);
		else if (values[i].is_signed)
			append_number(out, "", (int64_t)values[i].number, true);
		else
			text_commit(out, put_unsigned(text_reserve(out, 0), values[i].number));
	}
	g_string_append_c(out, ']');
}

/* `syscall` may be NULL, and `brief` is unless that has arguments. */
static void append_syscall_keys(struct jsonl *view, const struct syscall_record *syscall,
				const struct syscall_values *brief)
{
	GString *out = view->out;
	const struct syscall_call none = { 0 };
	const struct syscall_call *call = syscall ? &syscall->call : &none;
	text_append_json_value(out,
			       ",\"name\":", syscall ? syscall_name(call->abi, call->nr) : NULL);
	append_number(out, ",\"nr\":", call->nr, syscall);
	if (call->abi == SYSCALL_ABI_I386)
		g_string_append(out, ",\"abi\":\"i386\"");
	g_string_append(out, ",\"args\":");
	if (brief)
		append_args(out, call, brief);
	else
		g_string_append(out, "null");
	append_number(out, ",\"ret\":", call->result, call->has_result);
	const char *error = syscall_error_name(call);
	if (error)
		text_append_json_value(out, ",\"errno\":", error);
	uint64_t duration = 0;
	bool is_timed = syscall && syscall_record_least_duration(syscall, &duration);
	bool is_partial = syscall && syscall_record_is_partial(syscall);
	append_number(out, ",\"duration_ns\":", (int64_t)duration, is_timed && !is_partial);
	if (is_timed && is_partial)
		append_number(out, ",\"min_duration_ns\":", (int64_t)duration, true);
	if (syscall)
		off_cpu_append_json(syscall_record_off_cpu(syscall), out);
	if (syscall && syscall->began_earlier)
		g_string_append(out, ",\"began_earlier\":true");
	if (syscall && syscall->stack.is_cut)
		g_string_append(out, ",\"stack_cut\":true");
	if (syscall)
		syscall_append_text(syscall, brief, g_string_truncate(view->text, 0));
	text_append_json_value(out, ",\"text\":", syscall ? view->text->str : NULL);
	syscall_append_decoded(call, brief, view->text, out);
}

static void append_syscall(struct jsonl *view, const struct syscall_record *syscall)
{
	if (!syscall || !syscall->call.has_args) {
		append_syscall_keys(view, syscall, NULL);
		return;
	}
	g_auto(SyscallValues) brief;
	syscall_decode_args(&syscall->call, SYSCALL_DETAIL_BRIEF, &brief);
	append_syscall_keys(view, syscall, &brief);
}

static void append_signal_name(GString *out, const char *key, int number)
{
	g_string_append_printf(out, ",\"%s\":\"", key);
	signal_append_name(number, out);
	g_string_append_c(out, '"');
}

static void append_signal(GString *out, const struct signal_delivery *signal)
{
	append_signal_name(out, "name", signal->number);
	append_number(out, ",\"nr\":", signal->number, true);
	append_number(out, ",\"code\":", signal->code, true);
	struct signal_field fields[SIGNAL_FIELDS_MAX];
	size_t count = signal_fields(signal, fields);
	for (const struct signal_field *field = fields; field < fields + count; field++) {
		if (!field->key)
			continue;
		g_string_append_printf(out, ",\"%s\":", field->key);
		if (field->word)
			g_string_append_printf(out, "\"%s\"", field->word);
		else if (field->form == SIGNAL_FIELD_ADDRESS)
			g_string_append_printf(out, "\"0x%" G_GINT64_MODIFIER "x\"",
					       (uint64_t)field->number);
		else
			append_number(out, "", field->number, true);
	}
	signal_append_json_instruction(signal, out);
}

static void append_exit(GString *out, int32_t status)
{
	bool was_killed = status >= 0 && WIFSIGNALED(status);
	append_number(out, ",\"status\":", WEXITSTATUS(status), status >= 0 && !was_killed);
	if (was_killed)
		append_signal_name(out, "signal", WTERMSIG(status));
}

static void append_gap(GString *out, const struct gap *gap)
{
	g_autoptr(GString) description = g_string_new(NULL);
	gap_append_description(gap, description);
	text_append_json_value(out, ",\"reason\":", gap_reason_name(gap->reason));
	if (gap->records)
		append_number(out, ",\"records\":", (int64_t)gap->records, true);
	text_append_json_value(out, ",\"text\":", description->str);
}

static void write_other(struct jsonl *view, const struct flow_event *event)
{
	static const char *const names[] = {
		[FLOW_SYSCALL] = "syscall",   [FLOW_GAP] = "gap",
		[FLOW_FORK] = "fork",	      [FLOW_EXEC] = "exec",
		[FLOW_EXIT] = "exit",	      [FLOW_SIGNAL] = "signal",
		[FLOW_SNAPSHOT] = "snapshot", [FLOW_SYSCALL_EXIT] = "syscall_exit",
		[FLOW_FOUND] = "found",	      [FLOW_OFF_CPU] = "off_cpu",
	};
	GString *out = view->out;
	text_commit(out, begin_object(view, event, names[event->type], 0));
	if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) {
		append_syscall(view, event->syscall);
	} else if (event->type == FLOW_SIGNAL) {
		append_signal(out, event->signal);
	} else if (event->type == FLOW_SNAPSHOT) {
		text_append_json_value(out, ",\"cause\":", event->cause);
	} else if (event->type == FLOW_OFF_CPU) {
		text_append_json_value(
			out, ",\"state\":", event->is_preempted ? "preempted" : "blocked");
		append_number(out, ",\"duration_ns\":", (int64_t)event->duration, true);
	} else if (event->type == FLOW_FOUND) {
		text_append_json_value(out, ",\"state\":", event->state);
	} else if (event->type == FLOW_EXIT) {
		append_exit(out, event->wait_status);
	} else if (event->type == FLOW_GAP) {
		append_gap(out, event->gap);
	} else if (event->type == FLOW_FORK) {
		append_number(out, ",\"parent_pid\":", event->parent->pid, true);
		append_number(out, ",\"parent_tid\":", event->parent->tid, true);
	}
	text_append_json_value(out, ",\"comm\":", event->thread->comm);
	if (event->thread->cgroup)
		text_append_json_value(out, ",\"cgroup\":", event->thread->cgroup);
	g_string_append(out, "}\n");
}

static void format_jsonl(const struct view_context *context, const struct flow_batch *batch,
			 GString *out)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct jsonl view = {
		.facts = context->facts, .wall = &context->wall, .out = out, .text = text
	};
	update_common(&view, batch->events);
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (event->type == FLOW_CALL || event->type == FLOW_RETURN)
			write_frame(&view, event);
		else
			write_other(&view, event);
	}
}

const struct view jsonl_view = {
	.name = "jsonl",
	.replaces_tail_callers = true,
	.shows_off_cpu = true,
	.format = format_jsonl,
};

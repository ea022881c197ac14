#include "view/slow_words.h"

#include "view/event_words.h"
#include "view/text.h"

#include <inttypes.h>

static void append_amount(const struct timeline_facts *facts, uint64_t amount, GString *out)
{
	if (facts->counts_instructions)
		g_string_append_printf(out, "%" PRIu64 " in", amount);
	else if (amount)
		duration_append(amount, out);
	else
		g_string_append(out, "no measurable time");
}

static const char *name_place(const struct slow_place *place, char room[SYSCALL_NAME_SIZE])
{
	if (place->kind == SLOW_SYSCALL)
		return syscall_name_or_number(
			&(struct syscall_call){ .abi = place->abi, .nr = place->nr }, room);
	if (place->kind == SLOW_FUNCTION)
		return place->function ? place->function->short_name : "?";
	return place->kind == SLOW_PREEMPTED ? "<pre-empted>" : "<blocked>";
}

/* The names from below the `from` call down to `place`, as text or as a JSON array's members. */
static void append_path(const struct slow_place *place, bool is_json, GString *out)
{
	const struct slow_place *path[SLOW_MAX_DEPTH];
	size_t count = 0;
	for (; place->parent; place = place->parent)
		path[count++] = place;
	for (const char *separator = ""; count; separator = is_json ? "," : " > ") {
		char room[SYSCALL_NAME_SIZE];
		const char *name = name_place(path[--count], room);
		if (is_json)
			text_append_json_value(out, separator, name);
		else
			g_string_append(g_string_append(out, separator), name);
	}
}

static void append_cause(const struct slow_cause *cause, const struct timeline_facts *facts,
			 GString *out)
{
	append_amount(facts, cause->cost.time - cause->typical.time,
		      g_string_append(out, "#     +"));
	g_string_append(out, "  ");
	if (cause->is_self)
		g_string_append(out, facts->has_branches ? "its own code" : "between syscalls");
	append_path(cause->place, false, out);
	g_string_append(out, cause->place->kind == SLOW_SYSCALL ? " (syscall): " : ": ");
	bool has_counts = !cause->is_self && cause->cost.calls != cause->typical.calls;
	append_amount(facts, cause->cost.time, out);
	if (has_counts && cause->cost.calls > 1)
		g_string_append_printf(out, " x %" PRIu64, cause->cost.calls);
	if (cause->typical.calls)
		append_amount(facts, cause->typical.time, g_string_append(out, ", typically "));
	else
		g_string_append(out, ", not in the typical call");
	if (has_counts && cause->typical.calls)
		g_string_append_printf(out, " x %" PRIu64, cause->typical.calls);
	off_cpu_append_mark(cause->cost.off_cpu, out);
	g_string_append_c(out, '\n');
}

void slow_calls_append_text(const struct slow_calls *calls, const struct view_context *context,
			    GString *out)
{
	const struct timeline_facts *facts = context->facts;
	if (!calls->slowest->len)
		return;
	g_string_append_printf(out, "# The slowest %u of %" PRIu64 " call%s; a typical one took ",
			       calls->slowest->len, calls->timed, calls->timed == 1 ? "" : "s");
	append_amount(facts, calls->typical, out);
	g_string_append(out, ".\n");
	if (facts->has_branches && !facts->counts_instructions && !facts->has_cycles)
		g_string_append(out, "# The trace's clock is coarse, so short times are rough.\n");
	if (!facts->has_branches)
		g_string_append(out,
				"# Each is timed from its first syscall to its last. Calls from "
				"one place with no other syscall between them count as one.\n");
	for (guint i = 0; i < calls->slowest->len; i++) {
		const struct slow_call *call = &g_array_index(calls->slowest, struct slow_call, i);
		g_string_append_printf(out, "# %u. %s took ", i + 1,
				       call->function ? call->function->short_name : "?");
		append_amount(facts, call->duration, out);
		uint64_t start = call->start_time - MIN(call->start_time, context->start_time);
		char *at = put_string(text_reserve(out, 0), ", at ");
		at = context->wall.style ? put_wall_time(at, &context->wall, call->start_time)
					 : put_seconds(at, start, 0);
		text_commit(out, put_string(at, " in "));
		thread_append_heading(call->thread, out);
		g_string_append(out, call->has_gap ? ", with a gap\n" : "\n");
		for (size_t j = 0; j < call->cause_count; j++)
			append_cause(&call->causes[j], facts, out);
	}
}

static void append_cause_json(const struct slow_cause *cause, const char *unit, GString *out)
{
	static const char *const kinds[] = { [SLOW_FUNCTION] = "function",
					     [SLOW_SYSCALL] = "syscall",
					     [SLOW_BLOCKED] = "blocked",
					     [SLOW_PREEMPTED] = "preempted" };
	g_string_append_printf(out, "{\"kind\":\"%s\",\"path\":[",
			       cause->is_self ? "self" : kinds[cause->place->kind]);
	append_path(cause->place, true, out);
	g_string_append_printf(out,
			       "],\"%s\":%" PRIu64 ",\"typical_%s\":%" PRIu64 ",\"calls\":%" PRIu64
			       ",\"typical_calls\":%" PRIu64,
			       unit, cause->cost.time, unit, cause->typical.time, cause->cost.calls,
			       cause->typical.calls);
	off_cpu_append_json(cause->cost.off_cpu, out);
	g_string_append_c(out, '}');
}

void slow_calls_append_jsonl(const struct slow_calls *calls, const struct view_context *context,
			     GString *out)
{
	const char *unit = context->facts->counts_instructions ? "instructions" : "duration_ns";
	for (guint i = 0; i < calls->slowest->len; i++) {
		const struct slow_call *call = &g_array_index(calls->slowest, struct slow_call, i);
		const struct function *function = call->function;
		g_string_append_printf(out, "{\"event\":\"slow_call\",\"time_ns\":%" PRIu64,
				       call->start_time);
		if (context->wall.style) {
			char *at = put_string(text_reserve(out, 0), ",\"time\":\"");
			at = put_wall_time(at, &context->wall, call->start_time);
			text_commit(out, put_string(at, "\""));
		}
		g_string_append_printf(out, ",\"pid\":%d,\"tid\":%d,\"depth\":%u",
				       call->thread->pid, call->thread->tid, call->depth);
		text_append_json_value(out, ",\"name\":", function ? function->name : NULL);
		text_append_json_value(out,
				       ",\"short_name\":", function ? function->short_name : NULL);
		g_string_append_printf(out,
				       ",\"rank\":%u,\"of\":%" PRIu64 ",\"%s\":%" PRIu64
				       ",\"typical_%s\":%" PRIu64 "%s,\"causes\":[",
				       i + 1, calls->timed, unit, call->duration, unit,
				       calls->typical, call->has_gap ? ",\"has_gap\":true" : "");
		for (size_t j = 0; j < call->cause_count; j++)
			append_cause_json(&call->causes[j], unit,
					  g_string_append(out, j ? "," : ""));
		text_append_json_value(out, "],\"comm\":", call->thread->comm);
		if (call->thread->cgroup)
			text_append_json_value(out, ",\"cgroup\":", call->thread->cgroup);
		g_string_append(out, "}\n");
	}
}

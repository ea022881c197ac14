#include "view/event_words.h"

#include "syscalls/describe.h"
#include "values/text.h"
#include "view/gap_words.h"
#include "view/signal_words.h"
#include "view/text.h"

static void append_ids(const struct thread_identity *thread, bool has_pid, GString *out)
{
	char *at = text_reserve(out, 0);
	*at++ = '[';
	if (has_pid) {
		at = put_signed(at, thread->pid);
		*at++ = '/';
	}
	at = put_signed(at, thread->tid);
	if (thread->tid_reuses)
		at = put_unsigned(put_string(at, "#"), thread->tid_reuses + 1);
	*at++ = ']';
	text_commit(out, at);
}

void thread_append_ids(const struct thread_identity *thread, GString *out)
{
	append_ids(thread, thread->pid != thread->tid, out);
}

static void thread_append_name(const struct thread_identity *thread, GString *out)
{
	thread_append_ids(thread, g_string_append(out, thread->comm ? thread->comm : "?"));
}

void thread_append_heading(const struct thread_identity *thread, GString *out)
{
	thread_append_name(thread, out);
	if (thread->cgroup)
		g_string_append_printf(out, " in %s", thread->cgroup);
}

void thread_append_label(const struct thread_identity *thread, GString *out)
{
	text_append(out, thread->comm ? thread->comm : "?");
	append_ids(thread, false, out);
	if (thread->cgroup)
		g_string_append_printf(out, " in %s", thread->cgroup);
}

const char *syscall_name_or_number(const struct syscall_call *call, char room[SYSCALL_NAME_SIZE])
{
	const char *name = syscall_name(call->abi, call->nr);
	if (name)
		return name;
	*put_signed(put_string(room, "syscall_"), call->nr) = '\0';
	return room;
}

static const char *progress_words(const struct syscall_record *syscall)
{
	if (syscall->is_blocked)
		return ", blocked";
	if (syscall->open_until)
		return ", unfinished";
	return syscall->is_resumed ? ", resumed" : "";
}

void syscall_append_text(const struct syscall_record *syscall, const struct syscall_values *brief,
			 GString *out)
{
	const struct syscall_call *call = &syscall->call;
	char room[SYSCALL_NAME_SIZE];
	text_append(out, syscall_name_or_number(call, room));
	text_append(out, "(");
	if (brief)
		syscall_append_values(call, brief, out);
	else if (call->has_args)
		syscall_append_args(call, out);
	else
		g_string_append(out, "<entry not recorded>");
	if (syscall->is_blocked) {
		g_string_append(out, ") ...");
	} else {
		text_append(out, ") = ");
		if (call->has_result)
			syscall_append_result(call, out);
		else
			g_string_append_c(out, '?');
	}
}

static void append_syscall(GString *out, const struct syscall_record *syscall)
{
	syscall_append_text(syscall, NULL, out);
	if (syscall->is_blocked || syscall->is_resumed || syscall->stack.is_cut ||
	    syscall_record_is_partial(syscall))
		g_string_append_printf(
			out, "  <syscall%s%s%s>", syscall->began_earlier ? ", began earlier" : "",
			progress_words(syscall), syscall->stack.is_cut ? ", stack cut" : "");
}

void off_cpu_append_mark(struct off_cpu off_cpu, GString *out)
{
	bool was_blocked = off_cpu.blocked >= LEAST_OFF_CPU;
	bool was_preempted = off_cpu.preempted >= LEAST_OFF_CPU;
	if (was_blocked)
		duration_append(off_cpu.blocked, g_string_append(out, "  <blocked "));
	if (was_preempted)
		duration_append(
			off_cpu.preempted,
			g_string_append(out, was_blocked ? ", pre-empted " : "  <pre-empted "));
	if (was_blocked || was_preempted)
		g_string_append_c(out, '>');
}

void off_cpu_append_json(struct off_cpu off_cpu, GString *out)
{
	if (off_cpu.blocked)
		g_string_append_printf(out, ",\"blocked_ns\":%" G_GUINT64_FORMAT, off_cpu.blocked);
	if (off_cpu.preempted)
		g_string_append_printf(out, ",\"preempted_ns\":%" G_GUINT64_FORMAT,
				       off_cpu.preempted);
}

void event_append_description(const struct flow_event *event, GString *out)
{
	switch (event->type) {
	case FLOW_SYSCALL:
	case FLOW_SYSCALL_EXIT:
		if (event->syscall)
			append_syscall(out, event->syscall);
		else
			g_string_append(out, "<syscall, not recorded>");
		break;
	case FLOW_GAP:
		g_string_append(out, "!!! gap, ");
		gap_append_description(event->gap, out);
		break;
	case FLOW_FORK:
		g_string_append(out, event->parent->pid == event->thread->pid
					     ? "+++ new thread of "
					     : "+++ new child of ");
		thread_append_name(event->parent, out);
		break;
	case FLOW_EXEC:
		g_string_append(out, "+++ now running ");
		g_string_append(out, event->thread->comm);
		break;
	case FLOW_SNAPSHOT:
		g_string_append_printf(out, "=== snapshot: %s", event->cause);
		break;
	case FLOW_FOUND:
		g_string_append_printf(out, "=== found %s", event->state);
		break;
	case FLOW_OFF_CPU:
		g_string_append(out, event->is_preempted ? "~~~ pre-empted" : "~~~ blocked");
		break;
	case FLOW_SIGNAL:
		g_string_append(out, "--- ");
		signal_append_description(event->signal, out);
		break;
	default:
		g_string_append(out, "+++ ");
		wait_status_append_description(event->wait_status, out);
		break;
	}
}

/* The length of an overload's name without its parameters. */
static size_t plain_name_length(const struct function *function)
{
	const char *name = function->short_name;
	const char *at = function->has_parameters ? strrchr(name, ')') : NULL;
	for (unsigned open = 0; at && at > name; at--) {
		open += *at == ')';
		if (*at == '(' && !--open)
			return (size_t)(at - name);
	}
	return function->short_name_length;
}

void call_append_with_arguments(const struct function *function, const struct call_values *values,
				GString *out)
{
	if (function)
		g_string_append_len(out, function->short_name, (gssize)plain_name_length(function));
	call_values_append(values, g_string_append(out, function ? "(" : "?("));
	g_string_append_c(out, ')');
}

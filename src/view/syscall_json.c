#include "view/syscall_json.h"

#include "syscalls/decode.h"
#include "syscalls/describe.h"
#include "syscalls/value_text.h"
#include "view/text.h"

#include <fcntl.h>
#include <sys/wait.h>

static void append_sigset(uint64_t set, GString *out)
{
	g_string_append_c(out, '[');
	for (const char *separator = ""; set; set &= set - 1, separator = ",")
		text_append_json_value(out, separator,
				       syscall_signal_name(__builtin_ctzll(set) + 1));
	g_string_append_c(out, ']');
}

static void append_wait_status(int status, GString *out)
{
	if (WIFEXITED(status))
		g_string_append_printf(out, "{\"exited\":%d", WEXITSTATUS(status));
	else if (WIFSTOPPED(status))
		text_append_json_value(
			out, "{\"stopped\":", syscall_signal_name(WSTOPSIG(status) & 0x7f));
	else if (WIFCONTINUED(status))
		g_string_append(out, "{\"continued\":true");
	else
		text_append_json_value(out, "{\"killed\":", syscall_signal_name(WTERMSIG(status)));
	if (WIFSIGNALED(status) && WCOREDUMP(status))
		g_string_append(out, ",\"core_dumped\":true");
	g_string_append_c(out, '}');
}

/* Whether it is a quantity, rather than something that reads better as its text. */
static bool is_plain(const struct syscall_value *value, uint64_t number)
{
	switch (value->format) {
	case SYSCALL_FORMAT_SIGNAL:
		return !syscall_signal_name((int)number);
	case SYSCALL_FORMAT_DIRFD:
		return (int64_t)number != AT_FDCWD;
	case SYSCALL_FORMAT_LIMIT:
		return number != (value->size == 4 ? UINT32_MAX : UINT64_MAX);
	case SYSCALL_FORMAT_PORT:
		return true;
	default:
		return value->format <= SYSCALL_FORMAT_UNSIGNED;
	}
}

static void append_number(const struct syscall_value *value, uint64_t number, GString *scratch,
			  GString *out)
{
	if (is_plain(value, number)) {
		char *at = text_reserve(out, 0);
		text_commit(out, syscall_format_is_signed(value->format)
					 ? put_signed(at, (int64_t)number)
					 : put_unsigned(at, number));
	} else if (value->format == SYSCALL_FORMAT_POINTER && !number) {
		g_string_append(out, "null");
	} else if (value->format == SYSCALL_FORMAT_SIGSET) {
		append_sigset(number, out);
	} else if (value->format == SYSCALL_FORMAT_WAIT_STATUS) {
		append_wait_status((int)number, out);
	} else {
		syscall_value_append_number(value, number, g_string_truncate(scratch, 0));
		text_append_json(out, scratch->str, scratch->len);
	}
}

static void append_value(const struct syscall_value *value, GString *scratch, GString *out);

/* Appends values with commas between them, and as members of an object if `has_keys`. */
static void append_list(const struct syscall_value *first, const struct syscall_value *end,
			bool has_keys, GString *scratch, GString *out)
{
	for (const struct syscall_value *value = first; value < end;
	     value = syscall_value_next(value)) {
		if (value != first)
			g_string_append_c(out, ',');
		if (has_keys) {
			/* Only poll's note has no name. */
			text_append_json_value(out, "", value->name ?: "ready");
			g_string_append_c(out, ':');
		}
		append_value(value, scratch, out);
	}
}

static void append_uncut(const struct syscall_value *value, GString *scratch, GString *out)
{
	bool is_struct = value->kind == SYSCALL_VALUE_STRUCT;
	if (is_struct || value->kind == SYSCALL_VALUE_ARRAY) {
		g_string_append_c(out, is_struct ? '{' : '[');
		append_list(value + 1, syscall_value_next(value), is_struct, scratch, out);
		g_string_append_c(out, is_struct ? '}' : ']');
	} else if (value->format == SYSCALL_FORMAT_IPV4 || value->format == SYSCALL_FORMAT_IPV6) {
		syscall_value_append_host(value, g_string_truncate(scratch, 0));
		text_append_json(out, scratch->str, scratch->len);
	} else if (value->kind == SYSCALL_VALUE_BYTES) {
		text_append_json(out, value->bytes, value->size);
	} else if (value->has_changed) {
		append_number(value, value->earlier, scratch, g_string_append(out, "{\"in\":"));
		append_number(value, value->number, scratch, g_string_append(out, ",\"out\":"));
		g_string_append_c(out, '}');
	} else if (value->bytes) {
		append_number(value, value->number, scratch, g_string_append(out, "{\"fd\":"));
		text_append_json(g_string_append(out, ",\"path\":"), value->bytes, value->size);
		g_string_append_c(out, '}');
	} else {
		append_number(value, value->number, scratch, out);
	}
}

static void append_value(const struct syscall_value *value, GString *scratch, GString *out)
{
	if (value->is_cut)
		g_string_append(out, "{\"cut\":");
	append_uncut(value, scratch, out);
	if (value->is_cut)
		g_string_append_c(out, '}');
}

void syscall_append_decoded(const struct syscall_call *call, const struct syscall_values *brief,
			    GString *scratch, GString *out)
{
	if (!brief) {
		g_string_append(out, ",\"decoded\":null");
		return;
	}
	g_auto(SyscallValues) room;
	const struct syscall_values *args =
		syscall_refine_args(call, brief, SYSCALL_DETAIL_FULL, &room);
	g_string_append(out, ",\"decoded\":[");
	append_list(args->items, args->items + args->count, false, scratch, out);
	g_string_append_c(out, ']');
	if (!syscall_may_have_notes(call))
		return;

	g_auto(SyscallValues) outcome;
	syscall_decode_outcome(call, SYSCALL_DETAIL_FULL, &outcome);
	if (outcome.count == 1)
		return;
	g_string_append(out, ",\"decoded_ret\":{");
	append_list(outcome.items + 1, outcome.items + outcome.count, true, scratch, out);
	g_string_append_c(out, '}');
}

#include "syscalls/describe.h"

#include "syscalls/decode.h"
#include "syscalls/print.h"
#include "syscalls/tables.h"
#include "syscalls/value_text.h"

enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

const char *syscall_name(enum syscall_abi abi, int64_t nr)
{
	const struct syscall_entry *entry = syscall_entry(abi, nr);

	return entry ? entry->name : NULL;
}

bool syscall_returns(enum syscall_abi abi, int64_t nr)
{
	const struct syscall_entry *entry = syscall_entry(abi, nr);

	return !entry || entry->returns;
}

const char *syscall_signal_name(int signal)
{
	return signal > 0 && signal < SYSCALL_SIGNAL_LIMIT ? syscall_signal_names[signal] : NULL;
}

int syscall_error(const struct syscall_call *call)
{
	int64_t result = call->abi == SYSCALL_ABI_I386 ? (int32_t)call->result : call->result;

	return call->has_result && result < 0 && result >= -SYSCALL_MAX_ERROR ? (int)-result : 0;
}

const char *syscall_error_name(const struct syscall_call *call)
{
	int error = syscall_error(call);

	return error < SYSCALL_ERROR_LIMIT ? syscall_error_names[error] : NULL;
}

bool syscall_returns_descriptor(const struct syscall_call *call)
{
	enum syscall_format format = syscall_result_format(call);
	return format == SYSCALL_FORMAT_FD || format == SYSCALL_FORMAT_DIRFD;
}

static bool are_identical(const struct syscall_capture *a, const struct syscall_capture *b)
{
	return a->size == b->size && a->argument == b->argument && a->flags == b->flags &&
	       a->address == b->address && !memcmp(a->bytes, b->bytes, a->size);
}

bool syscall_is_identical(const struct syscall_call *a, const struct syscall_call *b)
{
	bool is_same = a->nr == b->nr && a->abi == b->abi && a->result == b->result &&
		       a->has_args == b->has_args && a->has_result == b->has_result &&
		       a->hex_strings == b->hex_strings && a->capture_count == b->capture_count;
	for (size_t i = 0, count = syscall_count_used_registers(a); i < count; i++)
		is_same &= a->args[i] == b->args[i];
	for (size_t i = 0; is_same && i < a->capture_count; i++)
		is_same = are_identical(&a->captures[i], &b->captures[i]);
	return is_same;
}

/* Appends the values from `first` on. `joiner` goes between a name and its value. */
static void print_list(const struct syscall_call *call, const struct syscall_values *values,
		       const struct syscall_value *first, const char *joiner, GString *out)
{
	for (const struct syscall_value *value = first; value < values->items + values->count;
	     value = syscall_value_next(value)) {
		if (value != first)
			syscall_print(", ", out);
		if (value->name) {
			syscall_print(value->name, out);
			syscall_print(joiner, out);
		}
		syscall_value_append(value, call->hex_strings, out);
	}
}

void syscall_append_values(const struct syscall_call *call, const struct syscall_values *brief,
			   GString *out)
{
	print_list(call, brief, brief->items, "=", out);
}

void syscall_append_args(const struct syscall_call *call, GString *out)
{
	g_auto(SyscallValues) args;
	syscall_decode_args(call, SYSCALL_DETAIL_BRIEF, &args);
	syscall_append_values(call, &args, out);
}

static void print_error(const struct syscall_call *call, int error, GString *out)
{
	bool restarts = error == ERESTARTSYS || error == ERESTARTNOINTR ||
			error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK;
	const char *name = syscall_error_name(call);

	syscall_print(restarts ? "? " : "-1 ", out);
	if (name) {
		syscall_print(name, out);
		return;
	}
	syscall_print("(errno ", out);
	syscall_print_signed(error, out);
	syscall_print(")", out);
}

/* `0x1 (flags FD_CLOEXEC)`, or for a result with a label `10 (SIGUSR1)`. */
static void print_named_result(const struct syscall_value *result, GString *out)
{
	const struct syscall_set *set = result->set;
	bool has_names = false;
	for (size_t i = 0; i < set->count; i++)
		has_names |= (result->number & set->members[i].mask) == set->members[i].value;
	if (set->members[0].mask == UINT64_MAX)
		syscall_print_unsigned(result->number, out);
	else
		syscall_print_hex(result->number, out);
	if (!has_names)
		return;
	syscall_print(result->name ? " (" : " (flags ", out);
	syscall_print_constants(set, result->number, out);
	syscall_print(")", out);
}

void syscall_append_result(const struct syscall_call *call, GString *out)
{
	int error = syscall_error(call);
	if (error) {
		print_error(call, error, out);
		return;
	}
	if (syscall_has_bare_result(call)) {
		syscall_print_signed(call->result, out);
		return;
	}
	g_auto(SyscallValues) outcome;
	syscall_decode_outcome(call, SYSCALL_DETAIL_BRIEF, &outcome);
	const struct syscall_value *result = outcome.items;
	if (result->format == SYSCALL_FORMAT_CONSTANTS) {
		print_named_result(result, out);
		return;
	}
	syscall_value_append(result, call->hex_strings, out);
	if (result->format == SYSCALL_FORMAT_READY && !result->number) {
		syscall_print(" (Timeout)", out);
	} else if (outcome.count > 1) {
		syscall_print(" (", out);
		print_list(call, &outcome, result + 1, " ", out);
		syscall_print(")", out);
	}
}

/* The value that is an argument's text, or NULL. That of iovecs is the data of the first. */
static const struct syscall_value *text_of(const struct syscall_value *value)
{
	if (value->kind == SYSCALL_VALUE_BYTES || value->format == SYSCALL_FORMAT_ARGV)
		return value;
	bool has_data = value->kind == SYSCALL_VALUE_ARRAY && value->descendants >= 2 &&
			value[2].kind == SYSCALL_VALUE_BYTES &&
			!g_strcmp0(value[2].name, "iov_base");
	return has_data ? &value[2] : NULL;
}

static size_t list_plain(const struct syscall_values *args,
			 struct syscall_plain_arg ret[SYSCALL_MAX_ARGS])
{
	size_t count = 0;
	for (const struct syscall_value *value = args->items; value < args->items + args->count;
	     value = syscall_value_next(value)) {
		const struct syscall_value *text = value->is_undecoded ? NULL : text_of(value);
		bool is_in_register = value->kind == SYSCALL_VALUE_NUMBER && !value->address;
		ret[count++] = (struct syscall_plain_arg){
			.text = text ? text->bytes : NULL,
			.text_size = text ? text->size : 0,
			.number = is_in_register ? value->number : value->address,
			.is_signed = is_in_register && syscall_format_is_signed(value->format),
			.is_path = value->format == SYSCALL_FORMAT_PATH,
			.is_descriptor = is_in_register && syscall_value_is_descriptor(value),
		};
	}
	return count;
}

size_t syscall_plain_args(const struct syscall_call *call,
			  struct syscall_plain_arg ret[SYSCALL_MAX_ARGS])
{
	g_auto(SyscallValues) args;
	syscall_decode_args(call, SYSCALL_DETAIL_PLAIN, &args);
	return list_plain(&args, ret);
}

size_t syscall_plain_values(const struct syscall_call *call, const struct syscall_values *brief,
			    struct syscall_plain_arg ret[SYSCALL_MAX_ARGS])
{
	g_auto(SyscallValues) room;
	return list_plain(syscall_refine_args(call, brief, SYSCALL_DETAIL_PLAIN, &room), ret);
}

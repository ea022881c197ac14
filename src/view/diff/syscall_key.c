#include "view/diff/syscall_key.h"

#include "syscalls/decode.h"
#include "syscalls/describe.h"
#include "view/event_words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* A longer number moves the place where a buffer is cut, so only this much of its shape counts. */
enum { CUT_SHAPE_SIZE = 16 };
/* The kernel's own codes, from ERESTARTSYS on. */
enum { FIRST_RESTART_CODE = 512 };

void syscall_key_init(struct syscall_key *key)
{
	*key = (struct syscall_key){
		.action = g_string_new(NULL),
		.data = g_string_new(NULL),
		.shape = g_string_new(NULL),
		.temporary_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
}

void syscall_key_deinit(struct syscall_key *key)
{
	g_string_free(key->action, true);
	g_string_free(key->data, true);
	g_string_free(key->shape, true);
	g_hash_table_unref(key->temporary_names);
}

bool append_without_numbers(const char *text, size_t size, GString *out)
{
	bool has_any = false;
	for (size_t at = 0, end; at < size; at = end) {
		bool has_digit = false;
		for (end = at; end < size && (g_ascii_isxdigit(text[end]) || text[end] == 'x');)
			has_digit |= g_ascii_isdigit(text[end++]);
		end += end == at;
		has_any |= has_digit;
		if (has_digit)
			g_string_append_c(out, '#');
		else if (text[at] != ' ') /* padding depends on the numbers too */
			g_string_append_len(out, text + at, (gssize)(end - at));
	}
	return has_any;
}

static bool is_incidental(const char *name, int error)
{
	static const char *const memory[] = { "brk",	  "mmap",    "mmap2",  "munmap",
					      "mprotect", "madvise", "mremap", NULL };
	static const char *const waiting[] = {
		"futex",
		"sched_yield",
		"nanosleep",
		"clock_nanosleep",
		"poll",
		"ppoll",
		"select",
		"pselect6",
		"epoll_wait",
		"epoll_pwait",
		"epoll_pwait2",
		"rt_sigreturn",
		"restart_syscall",
		"rt_sigsuspend",
		"getrandom",
		"clock_gettime",
		"gettimeofday",
		"rt_sigprocmask",
		"wait4",
		"waitid",
		"rt_sigaction",
		NULL,
	};
	if (error == EINTR || error >= FIRST_RESTART_CODE)
		return true;
	if (g_strv_contains(waiting, name))
		return !error || error == EAGAIN || error == ETIMEDOUT || error == ECHILD;
	/* From a lock, a fork or a full backlog, EAGAIN is a refusal. */
	static const char *const refusing[] = { "flock", "fcntl", "clone",   "clone3",
						"fork",	 "vfork", "connect", NULL };
	if (error == EAGAIN)
		return !g_strv_contains(refusing, name);
	return !error && g_strv_contains(memory, name);
}

/* mkstemp and mkdtemp choose names at random, and make them in a way that little else does. */
static void learn_temporary_name(struct syscall_key *key, const char *name,
				 const struct syscall_call *call)
{
	bool opens = g_str_equal(name, "open") || g_str_equal(name, "openat");
	if (!opens && !g_str_has_prefix(name, "mkdir"))
		return;
	struct syscall_plain_arg args[SYSCALL_MAX_ARGS];
	syscall_plain_args(call, args);
	const struct syscall_plain_arg *path = &args[g_str_has_suffix(name, "at")];
	if (!path->text || !(opens ? path[1].number & O_EXCL : path[1].number == S_IRWXU))
		return;
	g_autofree char *text = g_strndup((const char *)path->text, path->text_size);
	g_hash_table_add(key->temporary_names, g_path_get_basename(text));
}

/* A path or a buffer as a string, with `*` for each temporary name. */
static char *stable_text(const struct syscall_key *key, const struct syscall_value *value)
{
	char *text = g_malloc(value->size + 1);
	for (uint32_t i = 0; i < value->size; i++)
		text[i] = (char)(value->bytes[i] ? value->bytes[i] : 1);
	text[value->size] = '\0';
	if (!g_hash_table_size(key->temporary_names))
		return text;
	GString *stable = g_string_new(NULL);
	for (char *word = text; *word;) {
		char *end = word + strcspn(word, "/ \t\n\"'=:,");
		char separator = *end;
		*end = '\0';
		g_string_append(stable,
				g_hash_table_contains(key->temporary_names, word) ? "*" : word);
		if (separator)
			g_string_append_c(stable, separator);
		word = separator ? end + 1 : end;
	}
	g_free(text);
	return g_string_free(stable, false);
}

/* False if what it holds is new each time. Folders are left out, as runs may be in two. */
static bool add_descriptor(struct syscall_key *key, const struct syscall_value *value)
{
	if (value->number <= 2) {
		g_string_append_c(key->action, (char)('0' + value->number));
		return true;
	}
	if (!value->bytes)
		return true;
	g_autofree char *path = stable_text(key, value);
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash : path;
	append_without_numbers(name, strcspn(name, slash ? "" : ":"), key->action);
	return !g_str_has_prefix(path, "/proc/") && !g_str_has_prefix(path, "/sys/") &&
	       !(g_str_has_prefix(path, "/dev/") && g_str_has_suffix(path, "random"));
}

static void add_path(struct syscall_key *key, const struct syscall_value *value, bool is_data)
{
	g_autofree char *path = stable_text(key, value);
	if (append_without_numbers(path, strlen(path), is_data ? key->shape : key->action) ||
	    is_data)
		g_string_append_c(g_string_append(key->data, path), '\n');
}

static bool is_binary(const char *text)
{
	while (*text && (!g_ascii_iscntrl(*text) || g_ascii_isspace(*text) || *text == '\033'))
		text++;
	return *text;
}

static void add_buffer(struct syscall_key *key, const struct syscall_value *value)
{
	g_autofree char *text = stable_text(key, value);
	g_string_append(key->data, text);
	/* Any byte of binary output may be part of a time or an id, so it counts as numbers do. */
	if (key->is_result && is_binary(text))
		return;
	size_t limit = key->shape->len + CUT_SHAPE_SIZE;
	if (append_without_numbers(text, strlen(text), key->shape) && value->is_cut)
		g_string_truncate(key->shape, limit);
}

/* False if the call's data is not to be compared. */
static bool add_value(struct syscall_key *key, const struct syscall_value *value, bool is_argument,
		      bool is_exec)
{
	if (value->kind == SYSCALL_VALUE_BYTES && value->bytes) {
		if (value->format == SYSCALL_FORMAT_BUFFER || value->format == SYSCALL_FORMAT_IPV6)
			add_buffer(key, value);
		else /* the first program may be another build, under another name */
			add_path(key, value, !is_argument || (is_exec && !key->has_begun));
	} else if (value->kind != SYSCALL_VALUE_NUMBER) {
		return true;
	} else if (value->format == SYSCALL_FORMAT_FD && is_argument) {
		return add_descriptor(key, value);
	} else if (value->format == SYSCALL_FORMAT_CONSTANTS && is_argument) {
		g_string_append_printf(key->action, " %" PRIx64, value->number);
	} else if (value->format == SYSCALL_FORMAT_PORT || value->format == SYSCALL_FORMAT_IPV4) {
		g_string_append_printf(key->data, " %" PRIu64, value->number);
	}
	return true;
}

static void add_arguments(struct syscall_key *key, const char *name,
			  const struct syscall_call *call)
{
	bool is_exec = g_str_has_prefix(name, "execve");
	key->is_result = is_exec ? key->has_begun : strstr(name, "write") != NULL;
	g_auto(SyscallValues) values;
	syscall_decode_args(call, SYSCALL_DETAIL_BRIEF, &values);
	bool has_stable_data = true;
	const struct syscall_value *argument = values.items;
	for (size_t i = 0; i < values.count; i++) {
		const struct syscall_value *value = &values.items[i];
		has_stable_data &= add_value(key, value, value == argument, is_exec);
		if (value == argument)
			argument = syscall_value_next(value);
	}
	if (!has_stable_data)
		g_string_truncate(key->data, 0);
	else if (key->data->len && call->has_result && !syscall_returns_descriptor(call))
		g_string_append_printf(key->data, " = %" PRId64, call->result);
}

bool syscall_key_fill(struct syscall_key *key, const struct syscall_call *call)
{
	char room[SYSCALL_NAME_SIZE];
	const char *name = syscall_name_or_number(call, room);
	int error = syscall_error(call);
	bool writes_nothing = g_str_equal(name, "write") && call->has_result && !call->result;
	if (writes_nothing || is_incidental(name, error))
		return false;
	g_string_printf(key->action, "\ts%s %d ", name, error);
	g_string_truncate(key->data, 0);
	g_string_truncate(key->shape, 0);
	if (call->has_args) {
		if (!error)
			learn_temporary_name(key, name, call);
		add_arguments(key, name, call);
	}
	key->has_begun = true;
	return true;
}

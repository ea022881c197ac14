#include "cli/filter_flags.h"

#include "flow/filter.h"
#include "flow/path_patterns.h"
#include "syscalls/describe.h"

#include <string.h>

/* Whole, since a C++ name or a path may hold a comma. */
static bool add_word(void *target, const char *value, GError **error)
{
	char ***words = target;
	guint count = *words ? g_strv_length(*words) : 0;
	*words = g_renew(char *, *words, count + 2);
	(*words)[count] = g_strdup(value);
	(*words)[count + 1] = NULL;
	return *value || command_fail(error, "a name is empty");
}

static bool add_list(void *target, const char *value, GError **error)
{
	g_auto(GStrv) words = g_strsplit(value, ",", 0);
	for (char **word = words; *word; word++) {
		if (!add_word(target, g_strstrip(*word), error))
			return false;
	}
	return *words || command_fail(error, "a name is empty");
}

static bool add_path(void *target, const char *value, GError **error)
{
	if (!*value)
		return command_fail(error, "a name is empty");
	struct path_patterns **patterns = target;
	if (!*patterns)
		*patterns = path_patterns_create();
	path_patterns_add(*patterns, value);
	return true;
}

static bool add_functions(void *target, const char *value, GError **error)
{
	return (strpbrk(value, "<(") ? add_word : add_list)(target, value, error);
}

static bool add_syscalls(void *target, const char *value, GError **error)
{
	struct flow_filter *filter = target;
	filter->selects_syscalls = true;
	return syscall_selection_add(&filter->selection, value, error);
}

/* The words of a list that a `!` before it turns into those to leave out. */
static char **split_negatable(const char *value, bool *is_negated_ret, GError **error)
{
	value += strspn(value, " \t");
	*is_negated_ret = *value == '!';
	if (!*is_negated_ret && strchr(value, '!')) {
		command_fail(error, "a '!' goes before the whole list");
		return NULL;
	}
	g_autofree char *list = g_strdelimit(g_strdup(value), "!", ' ');
	return flag_split_words(list, error);
}

static bool set_failed(void *target, const char *value, GError **error)
{
	struct flow_filter *filter = target;
	filter->wants_failures = true;
	if (!value)
		return true;
	bool is_negated;
	g_auto(GStrv) names = split_negatable(value, &is_negated, error);
	if (!names)
		return false;
	if (filter->errors && filter->excludes_errors != is_negated)
		return command_fail(error,
				    "name the errors to show or those to leave out, not both");
	filter->excludes_errors = is_negated;
	if (!filter->errors)
		filter->errors = g_array_new(false, false, sizeof(int));
	for (char **name = names; *name; name++) {
		int number = 0;
		if (!syscall_error_parse(*name, &number, error))
			return false;
		g_array_append_val(filter->errors, number);
	}
	return true;
}

/* Parses a list of what to show, `all` and `none` included, into the bits of what to hide. */
static bool parse_hidden(const char *value, uint64_t all,
			 bool (*parse_member)(const char *word, size_t *bit_ret, GError **error),
			 uint64_t *ret, GError **error)
{
	bool is_negated;
	g_auto(GStrv) words = split_negatable(value, &is_negated, error);
	uint64_t named = 0;
	for (char **word = words; word && *word; word++) {
		size_t bit = 0;
		if (!g_ascii_strcasecmp(*word, "all"))
			named = all;
		else if (!g_ascii_strcasecmp(*word, "none"))
			continue;
		else if (parse_member(*word, &bit, error))
			named |= UINT64_C(1) << bit;
		else
			return false;
	}
	*ret = is_negated ? named : all & ~named;
	return words;
}

static bool parse_status(const char *word, size_t *bit_ret, GError **error)
{
	static const char *const names[] = { [STATUS_SUCCESSFUL] = "successful",
					     [STATUS_FAILED] = "failed",
					     [STATUS_UNFINISHED] = "unfinished",
					     NULL };
	return flag_parse_choice(word, names, bit_ret, error);
}

static bool add_statuses(void *target, const char *value, GError **error)
{
	unsigned *statuses = target;
	uint64_t hidden = 0;
	if (!parse_hidden(value, (2U << STATUS_UNFINISHED) - 1, parse_status, &hidden, error))
		return false;
	*statuses = (unsigned)(*statuses ? *statuses & hidden : hidden);
	return true;
}

static bool parse_signal(const char *word, size_t *bit_ret, GError **error)
{
	uint64_t typed = 0;
	bool is_number = flag_parse_number(word, 1, 64, &typed, NULL);
	for (int number = 1; number <= 64; number++) {
		const char *name = syscall_signal_name(number);
		*bit_ret = (size_t)number - 1;
		if (is_number ? typed == (uint64_t)number
			      : name && (!g_ascii_strcasecmp(word, name) ||
					 !g_ascii_strcasecmp(word, name + strlen("SIG"))))
			return true;
	}
	return command_fail(error, "'%s' is not a signal, such as SIGCHLD, chld or 17", word);
}

static bool add_signals(void *target, const char *value, GError **error)
{
	uint64_t *signals = target;
	uint64_t hidden = 0;
	if (!parse_hidden(value, UINT64_MAX, parse_signal, &hidden, error))
		return false;
	*signals = *signals ? *signals & hidden : hidden;
	return true;
}

/* Empty and zero both leave that end open. */
static bool parse_moment(char *text, uint64_t *ret, GError **error)
{
	g_strstrip(text);
	*ret = 0;
	size_t zeros = strspn(text, "0.");
	if (*text != '0' || g_ascii_isdigit(text[zeros]))
		return !*text || flag_set_duration(ret, text, error);
	g_autofree char *one_unit = g_strconcat("1", text + zeros, NULL);
	return flag_set_duration(&(uint64_t){ 0 }, one_unit, NULL) ||
	       flag_set_duration(ret, text, error);
}

static bool set_time(void *target, const char *value, GError **error)
{
	struct flow_filter *filter = target;
	g_auto(GStrv) ends = g_strsplit(value, ",", 0);
	if (g_strv_length(ends) != 2)
		return command_fail(
			error,
			"give two times, such as 1.5,2 or 20ms,30ms; either may be left out");
	if (!parse_moment(ends[0], &filter->start_time, error) ||
	    !parse_moment(ends[1], &filter->end_time, error))
		return false;
	return !*ends[1] || filter->end_time > filter->start_time ||
	       command_fail(error, "the second time must be the later");
}

static bool set_slower(void *target, const char *value, GError **error)
{
	struct flow_filter *filter = target;
	g_autofree char *text = g_strstrip(g_strdup(value));
	size_t digits = strspn(text, "0123456789");
	const char *unit = text + digits + strspn(text + digits, " ");
	filter->slower_counts_instructions =
		g_str_equal(unit, "in") || g_str_equal(unit, "instructions");
	if (!filter->slower_counts_instructions)
		return flag_set_duration(&filter->slower, value, error);
	text[digits] = '\0';
	return flag_set_count(&filter->slower, text, error);
}

#define FILTER(member) offsetof(struct flow_filter, member)

const struct flag filter_scope_flags[] = {
	{ "from", 0, "FUNCTION", "only what happens under FUNCTION, which may be a glob",
	  add_functions, FILTER(from) },
	{ "count", 0, "N", "with --from, only the first N calls", flag_set_count,
	  FILTER(from_count) },
	{ "tid", 't', "TID,...", "only these threads", flag_add_ids, FILTER(tids) },
	{ "pid", 'p', "PID,...", "only these processes", flag_add_ids, FILTER(pids) },
	{ "cgroup", 'G', "A,B", "only tasks in these cgroups or below; record with --all-cgroups",
	  add_list, FILTER(cgroups) },
	{ "event", 'e', "SYSCALLS", "only the call paths to these: openat,read; !futex; %file",
	  add_syscalls },
	{ 0 },
};

const struct flag filter_flags[] = {
	{ "failed", 0, "[=ERRNO]", "only the call paths to syscalls that failed, or failed so",
	  set_failed },
	{ "status", 0, "LIST", "only syscalls that ended so: successful, failed or unfinished",
	  add_statuses, FILTER(hidden_statuses) },
	{ "signal", 0, "SIGNALS", "only these signals: INT,TERM; !CHLD; none", add_signals,
	  FILTER(hidden_signals) },
	{ "path", 'P', "GLOB", "only the call paths to syscalls on such a file", add_path,
	  FILTER(paths) },
	{ "slower", 0, "TIME", "only calls and syscalls that took this long: 1ms; with step, 500in",
	  set_slower },
	{ "hide", 0, "FUNCTION", "leave out FUNCTION and all under it", add_functions,
	  FILTER(hidden) },
	{ "skip", 0, "FUNCTION", "leave out FUNCTION, but not what it calls", add_functions,
	  FILTER(skipped) },
	{ "depth", 0, "N", "only N levels of calls; deeper syscalls stay", flag_set_count,
	  FILTER(depth) },
	{ "lib", 0, "NAME,...", "only the functions of these files, such as libc", add_list,
	  FILTER(libraries) },
	{ "source", 0, "GLOB,...", "only the functions of these source files: '*.cc', src/",
	  add_list, FILTER(sources) },
	{ "no-libs", 0, NULL, "close libraries and standard templates, but for their callbacks",
	  flag_set_true, FILTER(hides_library_internals) },
	{ "no-syscalls", 0, NULL, "leave out syscalls", flag_set_true, FILTER(hides_syscalls) },
	{ "time", 0, "A,B", "only from A to B, as the tree counts time: 1.5,2 or 20ms,", set_time },
	{ "last", 0, "N", "only the last N events", flag_set_count, FILTER(last) },
	{ 0 },
};

#include "cli/flags.h"

#include "base/quantity.h"
#include "cli/habits.h"
#include "cli/version.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* getopt_long reports a flag as its letter, or as FIRST_LONG_ONLY plus its index. */
enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

#define COLUMN_ADVICE "-a traces the whole machine, as in perf, and no flag sets a column"

struct bound_flag {
	const struct flag *flag;
	void *target;
};

struct parser {
	GArray *bound;	 /* struct bound_flag */
	GArray *options; /* struct option, in the same order */
	GString *letters;
	const struct invocation *invocation;
	const struct usage *usage;
	bool follows_forks; /* -f has been seen */
};

bool flag_set_text(void *target, const char *value, G_GNUC_UNUSED GError **error)
{
	*(const char **)target = value;
	return true;
}

bool flag_set_folder(void *target, const char *value, GError **error)
{
	*(const char **)target = value;
	if (g_file_test(value, G_FILE_TEST_IS_DIR))
		return true;
	return command_fail(error, "%s is not a folder", value);
}

bool flag_set_true(void *target, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED GError **error)
{
	*(bool *)target = true;
	return true;
}

bool flag_set_duration(void *target, const char *value, GError **error)
{
	if (quantity_parse_duration(value, target))
		return true;
	return command_fail(error, "'%s' is not a time above zero, such as 1.5, 500ms, 20us or 2m",
			    value);
}

bool flag_parse_number(const char *value, uint64_t min, uint64_t max, uint64_t *ret, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(value));
	if (g_ascii_string_to_unsigned(trimmed, 10, min, max, ret, NULL))
		return true;
	return command_fail(error,
			    "'%s' is not a number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
			    value, min, max);
}

char **flag_split_words(const char *value, GError **error)
{
	g_auto(GStrv) pieces = g_strsplit_set(value, ", \t\r\n", -1);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	for (char **piece = pieces; *piece; piece++) {
		if (**piece)
			g_strv_builder_add(builder, *piece);
	}
	g_auto(GStrv) words = g_strv_builder_end(builder);
	if (*words)
		return g_steal_pointer(&words);
	command_fail(error, "the list is empty");
	return NULL;
}

bool flag_add_ids(void *target, const char *value, GError **error)
{
	GArray **ids = target;
	g_auto(GStrv) words = flag_split_words(value, error);
	for (char **word = words; word && *word; word++) {
		uint64_t number = 0;
		if (!flag_parse_number(*word, 1, INT32_MAX, &number, error))
			return false;
		if (!*ids)
			*ids = g_array_new(false, false, sizeof(pid_t));
		pid_t id = (pid_t)number;
		g_array_append_val(*ids, id);
	}
	return words;
}

bool flag_set_count(void *target, const char *value, GError **error)
{
	return flag_parse_number(value, 1, INT64_MAX, target, error);
}

bool flag_set_count_or_all(void *target, const char *value, GError **error)
{
	*(uint64_t *)target = UINT64_MAX;
	return !g_ascii_strcasecmp(value, "all") || flag_set_count(target, value, error);
}

bool flag_parse_choice(const char *value, const char *const *choices, size_t *ret, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(value));
	for (*ret = 0; choices[*ret]; (*ret)++) {
		if (!g_ascii_strcasecmp(trimmed, choices[*ret]))
			return true;
	}
	g_autofree char *list = g_strjoinv(", ", (char **)choices);
	return command_fail(error, "'%s' is not one of %s", value, list);
}

int usage_error(const struct usage *usage, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	say("%s; see '%s --help'", problem, usage->command);
	return EXIT_USAGE;
}

static const struct flag help_flag = { "help", 'h', NULL, "print the options and some examples",
				       flag_set_true };
static const struct flag version_flag = {
	"version", 'V', NULL, "print the version, and which optional parts are built in",
	flag_set_true
};

static void print_flag(const struct flag *flag)
{
	int width = flag->letter ? printf("  -%c, --%s", flag->letter, flag->name)
				 : printf("      --%s", flag->name);
	if (flag->value)
		width += printf(*flag->value == '[' ? "%s" : " %s", flag->value);
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", flag->help);
}

static void print_help(const struct usage *usage, const struct flag_group *groups)
{
	printf("%s", usage->synopsis);
	for (const struct flag_group *group = groups; group->flags; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->name; flag++)
			print_flag(flag);
	}
	printf("\nHelp:\n");
	print_flag(&help_flag);
	print_flag(&version_flag);
	printf("\nExamples:\n%s", usage->examples);
}

static void add_flag(struct parser *parser, const struct flag *flag, void *target)
{
	struct option option = {
		.name = flag->name,
		.has_arg = !flag->value		 ? no_argument
			   : *flag->value == '[' ? optional_argument
						 : required_argument,
		.val = flag->letter ? flag->letter : FIRST_LONG_ONLY + (int)parser->bound->len,
	};
	struct bound_flag bound = { flag, (char *)target + flag->offset };
	g_array_append_val(parser->options, option);
	g_array_append_val(parser->bound, bound);
	/* One colon for a value, and two for an optional one. */
	if (flag->letter)
		g_string_append_printf(parser->letters, "%c%.*s", flag->letter, option.has_arg,
				       "::");
}

static const struct bound_flag *find_flag(const struct parser *parser, int code)
{
	for (guint i = 0; i < parser->options->len; i++) {
		if (g_array_index(parser->options, struct option, i).val == code)
			return &g_array_index(parser->bound, struct bound_flag, i);
	}
	return NULL;
}

static const struct bound_flag *find_named(const struct parser *parser, const char *name)
{
	for (guint i = 0; i < parser->bound->len; i++) {
		const struct bound_flag *bound =
			&g_array_index(parser->bound, struct bound_flag, i);
		if (g_str_equal(bound->flag->name, name))
			return bound;
	}
	return NULL;
}

static int refuse_unknown(const struct parser *parser, const char *spelling)
{
	const char *advice = habit_advice(spelling);
	return usage_error(parser->usage, "unknown option %s%s%s", spelling, advice ? ": " : "",
			   advice ?: "");
}

static bool set_flag(const struct bound_flag *bound, const char *value, GError **error)
{
	if (bound->flag->set)
		return bound->flag->set(bound->target, value, error);
	size_t choice;
	if (!flag_parse_choice(value, bound->flag->choices, &choice, error))
		return false;
	*(unsigned *)bound->target = (unsigned)choice;
	return true;
}

/* These return FLAGS_PARSED, or the exit status once an error has been printed. */
static int apply(const struct parser *parser, const struct bound_flag *bound, const char *value)
{
	g_autoptr(GError) error = NULL;
	if (set_flag(bound, value, &error))
		return FLAGS_PARSED;
	/* In strace these two take no value, so what they got may be the command. */
	char letter = bound->flag->letter;
	const char *advice = (letter == 't' || letter == 'C') && value && !g_ascii_isdigit(*value)
				     ? habit_advice(letter == 't' ? "-t" : "-C")
				     : NULL;
	return usage_error(parser->usage, "--%s: %s%s%s", bound->flag->name, error->message,
			   advice ? "; " : "", advice ?: "");
}

/* `value` is what was attached to the flag, or NULL to take the next argument. */
static int apply_with_value(const struct parser *parser, const struct bound_flag *bound,
			    const char *value)
{
	if (!value && optind >= parser->invocation->count)
		return usage_error(parser->usage, "--%s needs a value", bound->flag->name);
	value = value ?: parser->invocation->arguments[optind++];
	if (bound->flag->letter != 'e')
		return apply(parser, bound, value);

	/* strace's `-e status=failed` is `--status=failed`. */
	size_t length = strcspn(value, "=");
	g_autofree char *name = g_strstrip(g_ascii_strdown(value, (gssize)length));
	g_autofree char *spelling = g_strconcat("--", name, NULL);
	bool is_filter = g_str_equal(name, "status") || g_str_equal(name, "signal");
	if (value[length] && is_filter && find_named(parser, name))
		return apply(parser, find_named(parser, name), value + length + 1);
	if (value[length] && habit_advice(spelling))
		return usage_error(parser->usage, "-e %s=: %s", name, habit_advice(spelling));
	return apply(parser, bound, value);
}

/* The long flags that each release added. An abbreviation keeps the meaning that it first had. */
static const char *const releases[] = {
	"all-cgroups all-cpus bundle by by-thread cgroup color count cpu decode-fds decoder "
	"deltatime depth diff duration engine event failed filter format from help hide inline "
	"input jobs last lib lines mmap-pages names no-libs no-pager output path pid slower "
	"snapshot snapshots sort string-limit symfs table tid time timing top trigger unfold "
	"version",
};

static size_t release_of(const struct flag *flag)
{
	size_t release = 0;
	for (; release < G_N_ELEMENTS(releases); release++) {
		g_auto(GStrv) names = g_strsplit(releases[release], " ", -1);
		if (g_strv_contains((const char *const *)names, flag->name))
			break;
	}
	return release;
}

/* For a long spelling that getopt has refused, since it fits several flags or none. */
static int apply_abbreviation(const struct parser *parser, const char *spelling, const char *value)
{
	const struct bound_flag *oldest = NULL;
	size_t first_release = SIZE_MAX;
	g_autoptr(GString) fitting = g_string_new(NULL);
	for (guint i = 0; spelling[2] && i < parser->bound->len; i++) {
		const struct bound_flag *bound =
			&g_array_index(parser->bound, struct bound_flag, i);
		if (!g_str_has_prefix(bound->flag->name, spelling + 2))
			continue;
		g_string_append_printf(fitting, "%s--%s", fitting->len ? " or " : "",
				       bound->flag->name);
		size_t release = release_of(bound->flag);
		if (release <= first_release)
			oldest = release < first_release ? bound : NULL;
		first_release = MIN(first_release, release);
	}
	if (!fitting->len)
		return refuse_unknown(parser, spelling);
	if (!oldest)
		return usage_error(parser->usage, "%s may mean %s", spelling, fitting->str);
	const struct flag *flag = oldest->flag;
	if (!flag->value && value)
		return usage_error(parser->usage, "--%s takes no value", flag->name);
	return flag->value && *flag->value != '[' ? apply_with_value(parser, oldest, value)
						  : apply(parser, oldest, value);
}

/* For a flag that the command does not have. `value` is what followed its `=`, or NULL. */
static int apply_alias(struct parser *parser, const char *spelling, const char *value)
{
	const struct alias *alias =
		habit_find_alias(spelling[1] == '-' ? spelling + 2 : NULL, spelling[1]);
	const struct bound_flag *bound = alias ? find_named(parser, alias->flag) : NULL;
	if (!bound)
		return spelling[1] == '-' ? apply_abbreviation(parser, spelling, value)
					  : refuse_unknown(parser, spelling);
	if (alias->kind == ALIAS_TAKES_VALUE)
		return apply_with_value(parser, bound, value);
	if (value)
		return usage_error(parser->usage, "%s takes no value", spelling);
	if (alias->letter == 'f' && parser->follows_forks)
		return refuse_unknown(parser, "-ff");
	parser->follows_forks |= alias->letter == 'f';
	return alias->kind == ALIAS_SETS ? apply(parser, bound, alias->value) : FLAGS_PARSED;
}

static int apply_unknown_letter(struct parser *parser, char letter)
{
	/* getopt has split strace's -a40 into -a, -4 and -0. */
	if (g_ascii_isdigit(letter) && find_flag(parser, 'a'))
		return usage_error(parser->usage, "unknown option -%c: " COLUMN_ADVICE, letter);
	return apply_alias(parser, (const char[]){ '-', letter, '\0' }, NULL);
}

/* getopt reads -ttT as -t with the value `tT`, which is `letters`. */
static int apply_timestamps(struct parser *parser, const char *letters)
{
	const struct bound_flag *timestamps = find_named(parser, "timestamps");
	if (!timestamps)
		return usage_error(parser->usage, "-tt is for printing, as in 'ptflow show -tt'");
	size_t count = strspn(letters, "t");
	int status = apply(parser, timestamps, count == 1 ? "day" : "unix");
	for (const char *at = letters + count; *at && status == FLAGS_PARSED; at++) {
		const struct bound_flag *bound = find_flag(parser, *at);
		if (bound && bound->flag->value)
			return apply_with_value(parser, bound, at[1] ? at + 1 : NULL);
		status = bound ? apply(parser, bound, NULL) : apply_unknown_letter(parser, *at);
	}
	return status;
}

/* `code` is what getopt_long() has just returned. */
static int take_flag(struct parser *parser, int code)
{
	const char *word = parser->invocation->arguments[optind - 1];
	const struct bound_flag *bound = find_flag(parser, code);
	if (code == 't' && *optarg == 't' && optarg != word && word[1] != '-')
		return apply_timestamps(parser, optarg);
	if (bound)
		return code == 'e' ? apply_with_value(parser, bound, optarg)
				   : apply(parser, bound, optarg);
	bound = find_flag(parser, optopt);
	if (bound)
		return usage_error(parser->usage, "--%s %s", bound->flag->name,
				   bound->flag->value ? "needs a value" : "takes no value");
	if (optopt)
		return apply_unknown_letter(parser, (char)optopt);
	size_t length = strcspn(word, "=");
	g_autofree char *spelling = g_strndup(word, length);
	return apply_alias(parser, spelling, word[length] ? word + length + 1 : NULL);
}

static int run_parser(struct parser *parser)
{
	const struct invocation *invocation = parser->invocation;
	int status = FLAGS_PARSED;
	for (int code;
	     status == FLAGS_PARSED &&
	     (code = getopt_long(invocation->count, invocation->arguments, parser->letters->str,
				 (const struct option *)parser->options->data, NULL)) != -1;)
		status = take_flag(parser, code);
	return status;
}

/* strace's `-a 40 cat` would trace the whole machine while it looks for a command `40`. */
static bool is_column_setting(const struct parser *parser, const char *operand)
{
	const struct bound_flag *all_cpus = find_named(parser, "all-cpus");
	return all_cpus && *(const bool *)all_cpus->target && operand && *operand &&
	       !operand[strspn(operand, "0123456789 ")];
}

int flags_parse(const struct invocation *invocation, const struct usage *usage,
		const struct flag_group *groups, char ***ret)
{
	g_autoptr(GArray) bound = g_array_new(false, false, sizeof(struct bound_flag));
	g_autoptr(GArray) options = g_array_new(true, false, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new(usage->takes_command ? "+:" : ":");
	struct parser parser = { bound, options, letters, invocation, usage };
	bool wants_help = false;
	bool wants_version = false;
	add_flag(&parser, &help_flag, &wants_help);
	add_flag(&parser, &version_flag, &wants_version);
	for (const struct flag_group *group = groups; group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->name; flag++)
			add_flag(&parser, flag, group->target);
	}

	int status = run_parser(&parser);
	*ret = invocation->arguments + optind;
	if (status == FLAGS_PARSED && is_column_setting(&parser, **ret))
		return usage_error(usage, "'%s' is a number, not a command: " COLUMN_ADVICE, **ret);
	if (status != FLAGS_PARSED || (!wants_help && !wants_version))
		return status;
	if (wants_help)
		print_help(usage, groups);
	else
		version_print();
	return finish_output() ? 0 : EXIT_FAILED;
}

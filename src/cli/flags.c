#include "cli/flags.h"

#include "base/quantity.h"
#include "cli/version.h"

#include <getopt.h>
#include <stdio.h>

/* getopt_long reports a flag as its letter, or as FIRST_LONG_ONLY plus its index. */
enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

struct bound_flag {
	const struct flag *flag;
	void *target;
};

struct parser {
	GArray *bound;	 /* struct bound_flag */
	GArray *options; /* struct option, in the same order */
	GString *letters;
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
	/* The micro sign and the Greek letter look alike. */
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "", 1e9 },	  { "ns", 1 },	   { "us", 1e3 },  { "\u00b5s", 1e3 },
		      { "\u03bcs", 1e3 }, { "ms", 1e6 },   { "s", 1e9 },   { "nsec", 1 },
		      { "usec", 1e3 },	  { "msec", 1e6 }, { "sec", 1e9 }, { "m", 60e9 },
		      { "min", 60e9 },	  { "h", 3600e9 } };
	double number;
	g_autofree char *unit = quantity_split(value, &number);
	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
		double ns = number * units[i].ns + 0.5;
		if (!g_ascii_strcasecmp(unit, units[i].name) && ns >= 1 && ns < 0x1p62) {
			*(uint64_t *)target = (uint64_t)ns;
			return true;
		}
	}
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

static int report_bad_flag(const struct parser *parser, const struct usage *usage, const char *word)
{
	const struct bound_flag *bound = find_flag(parser, optopt);
	if (bound)
		return usage_error(usage, "--%s %s", bound->flag->name,
				   bound->flag->value ? "needs a value" : "takes no value");
	return optopt ? usage_error(usage, "unknown option -%c", optopt)
		      : usage_error(usage, "unknown option %s", word);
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

static int run_parser(const struct parser *parser, const struct invocation *invocation,
		      const struct usage *usage)
{
	for (int code;
	     (code = getopt_long(invocation->count, invocation->arguments, parser->letters->str,
				 (const struct option *)parser->options->data, NULL)) != -1;) {
		const struct bound_flag *bound = find_flag(parser, code);
		if (!bound)
			return report_bad_flag(parser, usage, invocation->arguments[optind - 1]);
		g_autoptr(GError) error = NULL;
		if (!set_flag(bound, optarg, &error))
			return usage_error(usage, "--%s: %s", bound->flag->name, error->message);
	}
	return FLAGS_PARSED;
}

int flags_parse(const struct invocation *invocation, const struct usage *usage,
		const struct flag_group *groups, char ***ret)
{
	g_autoptr(GArray) bound = g_array_new(false, false, sizeof(struct bound_flag));
	g_autoptr(GArray) options = g_array_new(true, false, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new(usage->takes_command ? "+:" : ":");
	struct parser parser = { bound, options, letters };
	bool wants_help = false;
	bool wants_version = false;
	add_flag(&parser, &help_flag, &wants_help);
	add_flag(&parser, &version_flag, &wants_version);
	for (const struct flag_group *group = groups; group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->name; flag++)
			add_flag(&parser, flag, group->target);
	}

	int status = run_parser(&parser, invocation, usage);
	*ret = invocation->arguments + optind;
	if (status != FLAGS_PARSED || (!wants_help && !wants_version))
		return status;
	if (wants_help)
		print_help(usage, groups);
	else
		version_print();
	return finish_output() ? 0 : EXIT_FAILED;
}

#include "syscalls/selection.h"

#include "base/near_names.h"
#include "syscalls/tables.h"

#include <fnmatch.h>
#include <string.h>

enum { ABI_COUNT = 2 };

static const struct {
	const char *name;
	enum syscall_class bit;
} classes[] = {
	{ "%file", SYSCALL_CLASS_FILE },       { "%desc", SYSCALL_CLASS_DESC },
	{ "%network", SYSCALL_CLASS_NETWORK }, { "%net", SYSCALL_CLASS_NETWORK },
	{ "%process", SYSCALL_CLASS_PROCESS }, { "%memory", SYSCALL_CLASS_MEMORY },
	{ "%signal", SYSCALL_CLASS_SIGNAL },   { "%ipc", SYSCALL_CLASS_IPC },
	{ "%creds", SYSCALL_CLASS_CREDS },     { "%clock", SYSCALL_CLASS_CLOCK },
};

/* Classes that go by name. Their `%` is not optional, since `stat` is a syscall. */
static const struct {
	const char *name, *regex;
} families[] = {
	{ "%stat", "^(old)?stat(64)?$" },
	{ "%lstat", "^(old)?lstat(64)?$" },
	{ "%fstat", "^((old|new)?fstat(at)?(64)?|statx)$" },
	{ "%%stat", "^((old|new)?[fl]?stat(at)?(64)?|statx)$" },
	{ "%statfs", "^statfs(64)?$" },
	{ "%fstatfs", "^fstatfs(64)?$" },
	{ "%%statfs", "^(f?statfs(64)?|ustat)$" },
};

int64_t syscall_number(enum syscall_abi abi, const char *name)
{
	for (int64_t nr = 0; nr < SYSCALL_NR_LIMIT; nr++) {
		const struct syscall_entry *entry = syscall_entry(abi, nr);

		if (entry && g_ascii_strcasecmp(entry->name, name) == 0)
			return nr;
	}
	return -1;
}

int syscall_error_number(const char *name)
{
	for (size_t i = 0; i < syscall_set_error.count; i++) {
		if (g_ascii_strcasecmp(syscall_set_error.members[i].name, name) == 0)
			return (int)syscall_set_error.members[i].value;
	}
	return 0;
}

struct suggestion {
	const char *typed;
	const char *nearest; /* NULL while nothing is near enough */
	int distance;
};

static void suggestion_consider(struct suggestion *suggestion, const char *name)
{
	int limit = suggestion->nearest ? suggestion->distance - 1
					: (int)strlen(suggestion->typed) / 3 + 1;
	int distance = edit_distance(suggestion->typed, name, limit);

	if (distance < (int)strlen(name))
		*suggestion = (struct suggestion){ suggestion->typed, name, distance };
}

static void report_unknown(const char *what, const struct suggestion *suggestion,
			   const char *advice, GError **error)
{
	g_autofree char *typed = g_strescape(suggestion->typed, NULL);

	if (suggestion->nearest)
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "unknown %s '%s'; did you mean '%s'?", what, typed,
			    suggestion->nearest);
	else
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "unknown %s '%s'; %s",
			    what, typed, advice);
}

static void report_unknown_call(const char *word, GError **error)
{
	struct suggestion suggestion = { word };
	bool is_class = word[0] == '%';

	if (word[0] == '/') {
		g_autofree char *typed = g_strescape(word + 1, NULL);

		g_set_error(
			error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			"'%s' is not a regular expression that matches a syscall, such as ^open",
			typed);
		return;
	}
	for (int abi = 0; !is_class && abi < ABI_COUNT; abi++) {
		for (int64_t nr = 0; nr < SYSCALL_NR_LIMIT; nr++) {
			const struct syscall_entry *entry = syscall_entry(abi, nr);

			if (entry)
				suggestion_consider(&suggestion, entry->name);
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
		suggestion_consider(&suggestion, classes[i].name);
	for (size_t i = 0; is_class && i < G_N_ELEMENTS(families); i++)
		suggestion_consider(&suggestion, families[i].name);
	report_unknown(is_class ? "syscall class" : "syscall", &suggestion,
		       "give a name such as openat, or one of %file, %desc, %network, %process, "
		       "%memory, %signal, %ipc, %creds and %clock",
		       error);
}

bool syscall_error_parse(const char *text, int *ret, GError **error)
{
	guint64 number = (guint64)syscall_error_number(text);

	if (number || g_ascii_string_to_unsigned(text, 10, 1, SYSCALL_MAX_ERROR, &number, NULL)) {
		*ret = (int)number;
		return true;
	}
	struct suggestion suggestion = { text };
	for (size_t i = 0; i < syscall_set_error.count; i++)
		suggestion_consider(&suggestion, syscall_set_error.members[i].name);
	report_unknown("error", &suggestion, "give a name such as ENOENT, or its number", error);
	return false;
}

/* 0 unless `word` is a class, with or without its `%`. */
static unsigned class_named(const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
		if (g_ascii_strcasecmp(classes[i].name + (word[0] != '%'), word) == 0)
			return classes[i].bit;
	}
	return 0;
}

/* NULL unless `word` is `/REGEX` or a family, and valid. */
static GRegex *compile_word(const char *word)
{
	const char *pattern = word[0] == '/' ? word + 1 : NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if (g_str_equal(word, families[i].name))
			pattern = families[i].regex;
	}
	return pattern ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;
}

/* Selects or deselects what one lower-case word stands for. False if that is nothing. */
static bool apply_word(struct syscall_selection *selection, const char *word, bool selected)
{
	bool is_all = g_str_equal(word, "all");
	unsigned class = class_named(word);
	g_autoptr(GRegex) regex = compile_word(word);
	bool found = false;

	for (int abi = 0; abi < ABI_COUNT; abi++) {
		for (int64_t nr = 0; nr < SYSCALL_NR_LIMIT; nr++) {
			const struct syscall_entry *entry = syscall_entry(abi, nr);
			uint64_t *bits = &selection->bits[abi][nr / 64];
			uint64_t bit = UINT64_C(1) << (nr % 64);

			if (is_all ||
			    (entry &&
			     ((entry->classes & class) || fnmatch(word, entry->name, 0) == 0 ||
			      (regex && g_regex_match(regex, entry->name, 0, NULL))))) {
				*bits = selected ? *bits | bit : *bits & ~bit;
				found = true;
			}
		}
	}
	if (is_all)
		selection->others = selected;
	return found || g_str_equal(word, "none");
}

/* Skips `trace=`. NULL for any other of strace's qualifiers. */
static const char *skip_qualifier(const char *text, GError **error)
{
	if (g_str_has_prefix(text, "trace=") || g_str_has_prefix(text, "t="))
		text = strchr(text, '=') + 1;
	if (!strchr(text, '='))
		return text;
	g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "only 'trace=' may come before a list of syscalls, as in "
			    "trace=openat,read");
	return NULL;
}

bool syscall_selection_parse(const char *text, struct syscall_selection *ret, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	const char *list = skip_qualifier(g_strstrip(lower), error);
	if (!list)
		return false;

	g_auto(GStrv) words = g_strsplit_set(list, ", \t\n", -1);
	struct syscall_selection selection = { 0 };
	bool is_empty = true;
	bool selected = true;

	for (size_t i = 0; words[i]; i++) {
		const char *word = words[i];

		/* All that follows a `!` is left out: of what came before it, or of everything. */
		if (word[0] == '!') {
			if (is_empty)
				apply_word(&selection, "all", true);
			selected = false;
			word++;
		}
		if (!word[0])
			continue;
		is_empty = false;
		bool is_optional = word[0] == '?';
		if (!apply_word(&selection, word + is_optional, selected) && !is_optional) {
			report_unknown_call(word, error);
			return false;
		}
	}
	if (is_empty) {
		g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
				    "the list of syscalls is empty; name some, as in openat,read");
		return false;
	}
	*ret = selection;
	return true;
}

void syscall_selection_join(struct syscall_selection *selection,
			    const struct syscall_selection *more)
{
	selection->others |= more->others;
	for (size_t abi = 0; abi < G_N_ELEMENTS(more->bits); abi++) {
		for (size_t i = 0; i < G_N_ELEMENTS(more->bits[abi]); i++)
			selection->bits[abi][i] |= more->bits[abi][i];
	}
}

bool syscall_selection_add(struct syscall_selection *selection, const char *text, GError **error)
{
	struct syscall_selection more;
	if (!syscall_selection_parse(text, &more, error))
		return false;
	syscall_selection_join(selection, &more);
	return true;
}

#include "cli/habits.h"

#include <glib.h>

static const struct alias aliases[] = {
	{ "follow-forks", 'f', ALIAS_IS_DEFAULT, "event" },
	{ "quiet", 'q', ALIAS_IS_DEFAULT, "event" },
	{ "summary-wall-clock", 'w', ALIAS_IS_DEFAULT, "summary-only" },
	{ "no-abbrev", 'v', ALIAS_SETS, "unfold" },
	{ "relative-timestamps", 0, ALIAS_SETS, "deltatime" },
	{ "failed-only", 'Z', ALIAS_SETS, "failed" },
	{ "successful-only", 0, ALIAS_SETS, "status", "successful" },
	{ "trace", 0, ALIAS_TAKES_VALUE, "event" },
	{ "trace-path", 0, ALIAS_TAKES_VALUE, "path" },
	{ "attach", 0, ALIAS_TAKES_VALUE, "pid" },
};

const struct alias *habit_find_alias(const char *name, char letter)
{
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
		if (name ? g_str_equal(name, aliases[i].name) : letter == aliases[i].letter)
			return &aliases[i];
	}
	return NULL;
}

static const struct {
	const char *spellings; /* with a blank between them */
	const char *advice;
} advice[] = {
	{ "-ff --output-separately", "for one thread after another, use --by-thread" },
	{ "-t --absolute-timestamps", "for the time of day, use -tt or -ttt when printing" },
	{ "-c --summary-only", "for a summary, use 'ptflow -c COMMAND' or 'ptflow report'" },
	{ "-C", "for a trace and a summary, use 'ptflow record', then 'show' and 'report'" },
	{ "-U --summary-columns --summary-sort-by -O --summary-syscall-overhead",
	  "a summary's columns are fixed, and 'ptflow report --sort' orders its rows" },
	{ "-k --stack-traces -w --where", "call paths are always recorded" },
	{ "-T --syscall-times -r", "times are always recorded, and 'ptflow show' prints them" },
	{ "-Z --failed-only -P --trace-path --status --signal",
	  "filters apply when printing, as in 'ptflow show --failed --path FILE'" },
	{ "-z", "for the syscalls that succeeded, use --status=successful" },
	{ "-v --no-abbrev --verbose --abbrev",
	  "--format=jsonl has whole structures, and 'ptflow show --unfold' prints every line" },
	{ "-u --user --seccomp-bpf",
	  "it is for recording, with 'ptflow COMMAND' or 'ptflow record'" },
	{ "-X --const-print-style --raw",
	  "ptflow has no equivalent; --format=jsonl has the plain numbers and strings" },
	{ "-x --strings-in-hex", "it applies when printing, as in 'ptflow show -x'" },
	{ "--read --write", "to see more of the data, use -s" },
	{ "-n --syscall-number",
	  "--format=jsonl has syscall numbers, and the tree always indents" },
	{ "-i --instruction-pointer", "--lines shows where calls were made; jsonl has addresses" },
	{ "-Y --decode-pids", "the tree names each thread, and jsonl has 'comm'" },
	{ "-A --output-append-mode --argument -R --retval --auto-args",
	  "ptflow records no arguments or results of functions; to append, use -o '|cat >>FILE'" },
	{ "-D --daemonize",
	  "ptflow cannot run as a daemon; to limit levels of calls, use --depth" },
	{ "-F", "for one function and all under it, use --from" },
	{ "-N --notrace", "to leave out a function and all under it, use --hide" },
	{ "-H", "to leave out a function but not what it calls, use --skip" },
	{ "-l --library --nest-libcall", "for calls in a library, use --calls with --lib" },
	{ "-L --no-libcall --loc-filter", "use --no-libs, or --source for some source files" },
	{ "--time-filter", "use --slower" },
	{ "--time-range", "use --time" },
	{ "--srcline", "use --lines" },
	{ "--demangle", "use --names" },
	{ "--flat", "use --format=flat" },
	{ "--chrome --flame-graph --graphviz --mermaid", "'ptflow export' draws recordings" },
	{ "-d --data", "'ptflow record -o FILE' names a recording; there is no debug output" },
	{ "--force --patch", "programs need no instrumenting; use --calls" },
	{ "-K --kernel --kernel-depth", "ptflow does not trace inside the kernel" },
	{ "--no-signals", "use --signal=none" },
	{ "--inject --fault", "ptflow has no equivalent: it does not tamper with syscalls" },
	{ "-b --detach-on -I --interruptible --kvm --tips --debug --columns --align "
	  "--indent --config -W --watch --script --caller-filter --size-filter",
	  "ptflow has no equivalent" },
	{ "replay", "use 'ptflow show'" },
	{ "live", "use 'ptflow --calls COMMAND'" },
	{ "tui", "use 'ptflow browse'" },
	{ "dump", "use 'ptflow export'" },
	{ "graph", "use 'ptflow report --table=paths' or 'ptflow export --format=flamegraph'" },
	{ "script", "use 'ptflow show --format=jsonl'" },
	{ "recv", "ptflow has no equivalent; copy the file of 'ptflow record --bundle'" },
};

const char *habit_advice(const char *spelling)
{
	for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
		g_auto(GStrv) spellings = g_strsplit(advice[i].spellings, " ", -1);
		if (g_strv_contains((const char *const *)spellings, spelling))
			return advice[i].advice;
	}
	return NULL;
}

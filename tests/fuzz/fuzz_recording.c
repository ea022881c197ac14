/* Any file as a recording, through each subcommand that reads one. */
#include "cli/command.h"
#include "cli/reading.h"
#include "tests/fuzz/target.h"
#include "view/browse/browser.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static int browse_blindly(const struct invocation *invocation);

/* An input is a recording, and then one byte that chooses from these. */
static const struct use {
	int (*run)(const struct invocation *invocation);
	const char *words;
} uses[] = {
	{ command_show, "--no-pager" },
	{ command_report, "" },
	{ command_show, "--format=jsonl" },
	{ command_info, "" },
	{ command_export, "--format=perfetto" },
	{ command_show, "--format=callindent --decoder=libipt" },
	{ browse_blindly, "" },
	{ command_export, "--format=flamegraph" },
	{ command_show, "--by-thread --deltatime --unfold --color=always" },
	{ command_export, "--format=chrome --no-libs" },
	{ command_export, "--format=folded --hide=l* --depth=3" },
	{ command_report, "--format=jsonl --by=thread --table=functions,syscalls,paths,processes" },
	{ command_report, "--by=library --failed" },
	{ command_show, "--last=5" },
	{ command_show, "--from=*a* --count=2" },
	{ command_show, "--slower=1us --time=1us,1" },
	{ command_show, "-e openat,close,write --path=*" },
	{ command_show, "--inline --lines" },
	{ command_report, "--by=cgroup" },
	{ command_show, "--format=jsonl -j3" },
	{ command_export, "--format=perf -o /dev/null" },
};

/* As `ptflow browse` with every key pressed in turn, short of the terminal. */
static int browse_blindly(const struct invocation *invocation)
{
	g_auto(ReadingOptions) options = reading_defaults();
	options.renumbers = true;
	options.jobs = 1;
	g_autoptr(PerfdataFile) file = perfdata_file_open(invocation->arguments[1], NULL);
	g_auto(Reading) reading = { 0 };
	if (!file || !reading_open(&reading, &options, file, NULL))
		return EXIT_FAILED;
	g_autoptr(Outline) outline = outline_load(reading.flow, reading.facts, NULL);
	if (!outline || !outline->lanes->len)
		return EXIT_FAILED;

	struct browser browser;
	browser_init(&browser, outline, 8);
	browser_search(&browser, "e");
	for (enum browser_command key = BROWSE_DOWN; key <= BROWSE_SCROLL_LEFT; key++)
		browser_do(&browser, key);
	browser_deinit(&browser);
	return 0;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
	/* Clearing huge pages would take longer than a run. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* Small recordings then reach the code for --last that skips ahead. */
	g_setenv("PTFLOW_ENDING_SIZE", "32", true);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const struct use *use = &uses[data[--size] % G_N_ELEMENTS(uses)];
	int fd = memfd_create("recording", MFD_CLOEXEC);
	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();

	g_autofree char *line = g_strdup_printf("ptflow /proc/self/fd/%d %s %s", fd,
						use->run == command_info ? "" : "-j1", use->words);
	g_auto(GStrv) words = NULL;
	int count;
	if (!g_shell_parse_argv(line, &count, &words, NULL))
		abort();
	optind = 0;
	int status = use->run(&(struct invocation){ words, count, words });
	if (status && status != EXIT_FAILED)
		abort();
	close(fd);
	return 0;
}

#include "base/crash_stack.h"
#include "cli/command.h"
#include "cli/out_of_memory.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct {
	const char *name;
	int (*run)(const struct invocation *invocation);
} commands[] = {
	{ "browse", command_browse }, { "doctor", command_doctor }, { "export", command_export },
	{ "info", command_info },     { "record", command_record }, { "report", command_report },
	{ "show", command_show },     { "diff", command_diff },
};

/*
 * If a standard descriptor is closed, one of ours would take its number and receive our messages.
 * The stand-ins refuse all input and output, and the command still finds them closed.
 */
static void reserve_standard_descriptors(void)
{
	int fd = -1;
	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* A write past `ulimit -f` then fails with an error. Unlike SIG_IGN, no child inherits this. */
static void survive_file_size_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
	g_auto(CrashStack) crash_stack;
	crash_stack_init(&crash_stack);
	explain_out_of_memory();
	reserve_standard_descriptors();
	survive_file_size_limit();
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(&(struct invocation){ argv, argc - 1, argv + 1 });
	}
	return command_trace(&(struct invocation){ argv, argc, argv });
}

#include "cli/command.h"

#include <string.h>

static const struct {
	const char *name;
	int (*run)(const struct invocation *invocation);
} commands[] = {
	{ "browse", command_browse }, { "doctor", command_doctor }, { "export", command_export },
	{ "info", command_info },     { "record", command_record }, { "report", command_report },
	{ "show", command_show },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(&(struct invocation){ argv, argc - 1, argv + 1 });
	}
	return command_trace(&(struct invocation){ argv, argc, argv });
}

#include "cli/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *choose_pager(void)
{
	const char *command = g_getenv("PTFLOW_PAGER");
	if (!command)
		command = g_getenv("PAGER");
	if (command)
		return *command ? command : NULL;
	g_autofree char *less = g_find_program_in_path("less");
	return less ? "less -FRX" : NULL;
}

GPid pager_start(void)
{
	const char *command = isatty(STDOUT_FILENO) ? choose_pager() : NULL;
	if (!command)
		return 0;
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", "FRX", false);
	char *argv[] = { "/bin/sh", "-c", (char *)command, NULL };
	GPid pager;
	int fd;
	if (!g_spawn_async_with_pipes(NULL, argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
				      NULL, &pager, &fd, NULL, NULL, NULL))
		return 0;
	dup2(fd, STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(fd, STDERR_FILENO);
	close(fd);
	/* To end before the pager would leave it and the shell fighting for the terminal. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	return pager;
}

void pager_finish(GPid pager)
{
	if (!pager)
		return;
	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	close(nowhere);
	waitpid(pager, NULL, 0);
}

/* The user's pager, between a subcommand and the terminal. */
#pragma once

#include <glib.h>

/*
 * If standard output is a terminal, sends it through the pager, and standard error too if that is
 * a terminal. Returns the pager, or 0 if there is none.
 */
GPid pager_start(void);
/* Ends the output, and waits for the user to leave. Accepts 0. */
void pager_finish(GPid pager);

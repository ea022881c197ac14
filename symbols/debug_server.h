/* Debug files from the debuginfod servers that DEBUGINFOD_URLS lists. */
#pragma once

#include <glib.h>
#include <stdatomic.h>

/* Starts zeroed, and may be used from any thread. */
struct debug_server {
	atomic_bool has_failed;
};

/*
 * The path of the build's debug file in libdebuginfod's cache, which may take a download. NULL
 * without an error if no server is listed or none has the file. After one error nothing more is
 * asked, so that a dead server costs one timeout.
 */
char *debug_server_fetch(struct debug_server *server, GBytes *build_id, GError **error);

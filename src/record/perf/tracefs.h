/* Finds tracefs. */
#pragma once

#include <glib.h>

/*
 * Returns a descriptor of its root, or -1 with an obstacle. If it is mounted nowhere that we can
 * read, the descriptor holds a mount that is in no namespace, and ends when it is closed.
 */
int tracefs_open(GError **error);

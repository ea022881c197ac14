/* Which characters may reach a terminal as they are. Each output has its own way to escape. */
#pragma once

#include <stddef.h>

/*
 * The size of the UTF-8 character that the `size` bytes begin with. 0 if they begin with none, or
 * with a control, a direction override or a line separator.
 */
size_t printable_length(const void *bytes, size_t size);

/* A copy, to be freed, with every other byte written as `\x1b`. */
char *printable_copy(const char *text);

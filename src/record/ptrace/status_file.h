/* The fields of /proc/TID/status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The decimal number in a field's `column`, counted from 0; `otherwise` if there is none. */
int64_t status_file_number(pid_t tid, const char *field, unsigned column, int64_t otherwise);
/* The thread is a zombie, or gone. */
bool status_file_is_dead(pid_t tid);
/* For the fields that are sets of signals. */
bool status_file_has_signal(pid_t tid, const char *field, int signal);

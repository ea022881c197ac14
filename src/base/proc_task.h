/* What /proc tells of running tasks. Any of them may be gone at any moment. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In place of a tid: this process. */
enum { PROC_SELF = -2 };

/* /proc/TID/NAME, for the caller to free. NULL, with errno set, on failure. */
char *proc_read_file(pid_t tid, const char *name);
/* The caller frees the result. NULL if the thread has gone. */
char *proc_read_name(pid_t tid);
/* Arrays of pid_t, which are empty if there is nothing to list. */
GArray *proc_list_processes(void);
GArray *proc_list_threads(pid_t pid);
/* Of int: those of this process, with one that the listing used and has closed. */
GArray *proc_list_descriptors(void);

/* The decimal number in a field's `column`, counted from 0 or -1 for the last; else `otherwise`. */
int64_t proc_status_number(pid_t tid, const char *field, int column, int64_t otherwise);
/* For the fields that are sets of signals. */
bool proc_status_has_signal(pid_t tid, const char *field, int signal);
/* The letter of its state, as ps shows it; 'X' if the thread has gone. */
char proc_state(pid_t tid);
/* The thread is a zombie, or gone. */
bool proc_is_dead(pid_t tid);
/* A thread of the process is stopped, and no signal is pending that would end the stop. */
bool proc_stays_stopped(pid_t pid);

enum { CAPABILITY_SYS_PTRACE = 19, CAPABILITY_SYS_ADMIN = 21, CAPABILITY_PERFMON = 38 };
/* Whether this process has it. One that is held only in a user namespace does not count. */
bool proc_has_capability(unsigned number);

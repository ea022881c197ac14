/* What /proc tells of running tasks. Any of them may be gone at any moment. */
#pragma once

#include "record/intake/intake.h"

#include <sys/types.h>

struct proc_status {
	pid_t pid;
	/* It has exited, and has yet to be waited for. */
	bool is_dead;
};

bool proc_read_status(pid_t tid, struct proc_status *ret);
/* The caller frees the result. NULL if the thread has gone. */
char *proc_read_name(pid_t tid);
/* Arrays of pid_t, which are empty if there is nothing to list. */
GArray *proc_list_processes(void);
GArray *proc_list_threads(pid_t pid);

/* The executable mappings in the text of a maps file, as struct perfdata_writer_mapping. */
GArray *proc_parse_mappings(const char *text);
/* The same for a thread. NULL, with errno set, if they cannot be read. */
GArray *proc_read_mappings(pid_t tid);

/* Hands the intake a COMM record for the thread in `trailer`, unless that has gone. */
void proc_describe_thread(struct intake *intake, const struct perfdata_writer_trailer *trailer);

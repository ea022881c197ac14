/* Why the kernel refuses ptrace, and what tracing costs a privileged program. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What bears on a refusal. */
struct diagnosis_facts {
	pid_t tid;
	/* The thread is ptflow's own child. */
	bool is_command;
	/* The errno of PTRACE_SEIZE. */
	int cause;
	/* kernel.yama.ptrace_scope; 0 without Yama. */
	int64_t yama_scope;
	pid_t tracer;
	bool is_dead, is_ourselves, is_of_another_user, is_undumpable;
};

/* Tries the ptrace syscall in a child, since a seccomp filter may kill whoever makes it. */
bool diagnosis_probe(GError **error);

/* Both set an obstacle and return false. The second gathers the facts itself. */
bool diagnosis_judge(const struct diagnosis_facts *facts, GError **error);
bool diagnosis_explain(pid_t tid, bool is_command, int cause, GError **error);

/* After an exec: a line that says which privileges being traced has cost, or NULL. */
char *diagnosis_lost_privileges(pid_t pid, bool has_our_filter);

#include "record/ptrace/diagnosis.h"

#include "base/kernel_file.h"
#include "base/proc_task.h"
#include "record/core/error.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { YAMA_DESCENDANTS_ONLY = 1, YAMA_ADMIN_ONLY, YAMA_NEVER };
/* Columns of Uid and Gid in the status file. */
enum { REAL_ID, EFFECTIVE_ID };

bool diagnosis_probe(GError **error)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		/* No thread has the id 0, so any answer but ESRCH is not the kernel's own. */
		_exit(ptrace(PTRACE_SEIZE, 0, NULL, NULL) < 0 && errno == ESRCH ? 0 : 1);
	}
	int status = 0;
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status == 0)
		return true;
	return obstacle_set(error, "in a container: docker run --cap-add SYS_PTRACE",
			    "a seccomp filter forbids it");
}

bool diagnosis_judge(const struct diagnosis_facts *facts, GError **error)
{
	g_autofree char *who = facts->is_command ? g_strdup("the command")
						 : g_strdup_printf("task %d", (int)facts->tid);
	if (facts->is_dead || facts->cause == ESRCH)
		return obstacle_set(error, NULL, "%s has ended", who);
	if (facts->is_ourselves)
		return obstacle_set(error, NULL, "%s is ptflow itself", who);
	if (facts->tracer)
		return obstacle_set(error,
				    "a thread can have one tracer only, so end that one first",
				    "%s is already traced by process %d", who, (int)facts->tracer);
	if (facts->yama_scope >= YAMA_NEVER)
		return obstacle_set(error,
				    "restart the machine after: echo kernel.yama.ptrace_scope=1 | "
				    "sudo tee /etc/sysctl.d/99-ptrace.conf",
				    "kernel.yama.ptrace_scope is 3, which forbids ptrace");
	if (facts->is_of_another_user)
		return obstacle_set(error, "run as that user, or as root",
				    "%s belongs to another user", who);
	if (facts->yama_scope == YAMA_ADMIN_ONLY)
		return obstacle_set(
			error,
			facts->is_command
				? "run as root, or: sudo sysctl kernel.yama.ptrace_scope=1"
				: "run as root, or: sudo sysctl kernel.yama.ptrace_scope=0",
			"kernel.yama.ptrace_scope is 2, which keeps ptrace for root");
	if (facts->is_undumpable)
		return obstacle_set(error, OBSTACLE_RUN_AS_ROOT,
				    "%s is privileged or has made itself undumpable", who);
	if (facts->yama_scope == YAMA_DESCENDANTS_ONLY && !facts->is_command)
		return obstacle_set(error,
				    "start the program under ptflow, run as root, or: "
				    "sudo sysctl kernel.yama.ptrace_scope=0",
				    "kernel.yama.ptrace_scope is 1, which forbids attaching");
	return obstacle_set(error, "look for a denial by SELinux or AppArmor in the kernel's log",
			    "ptrace is refused for %s: %s", who, g_strerror(facts->cause));
}

bool diagnosis_explain(pid_t tid, bool is_command, int cause, GError **error)
{
	struct diagnosis_facts facts = {
		.tid = tid,
		.is_command = is_command,
		.cause = cause,
		.tracer = (pid_t)proc_status_number(tid, "TracerPid", 0, 0),
		.is_dead = proc_is_dead(tid),
		.is_ourselves = proc_status_number(tid, "Tgid", 0, 0) == getpid(),
		.is_of_another_user = proc_status_number(tid, "Uid", REAL_ID, getuid()) != getuid(),
	};
	kernel_file_read_number("/proc/sys/kernel/yama/ptrace_scope", 10, &facts.yama_scope);
	/* The files of an undumpable process belong to root. */
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", (int)tid);
	struct stat status;
	facts.is_undumpable = stat(path, &status) == 0 && status.st_uid != geteuid();
	return diagnosis_judge(&facts, error);
}

static const char *lost_privilege(pid_t pid, const char *program)
{
	struct stat status;
	if (stat(program, &status) < 0)
		return NULL;
	if ((status.st_mode & S_ISUID) &&
	    proc_status_number(pid, "Uid", EFFECTIVE_ID, status.st_uid) != status.st_uid)
		return "is set-user-ID";
	if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
	    proc_status_number(pid, "Gid", EFFECTIVE_ID, status.st_gid) != status.st_gid)
		return "is set-group-ID";
	if (geteuid() != 0 && getxattr(program, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

char *diagnosis_lost_privileges(pid_t pid, bool has_our_filter)
{
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", (int)pid);
	const char *privilege = lost_privilege(pid, program);
	struct statvfs mount;
	/* In these two cases it would have had none anyway. Our filter brings the first about. */
	if (!privilege || proc_status_number(has_our_filter ? getpid() : pid, "NoNewPrivs", 0, 0) ||
	    (statvfs(program, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return NULL;
	g_autofree char *path = g_file_read_link(program, NULL);
	g_autofree char *name = g_strescape(path ? path : program, NULL);
	return g_strdup_printf("%s %s, but runs without its privileges under ptrace; "
			       "run ptflow as root to keep them",
			       name, privilege);
}

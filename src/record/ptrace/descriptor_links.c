#include "record/ptrace/descriptor_links.h"

#include "base/descriptor_query.h"
#include "base/proc_task.h"
#include "record/ptrace/socket_tables.h"

#include <unistd.h>

static int64_t make_call(int64_t nr, const uint64_t args[6])
{
	return syscall(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* A socket takes on the net_cls and net_prio cgroups of whoever receives a copy of it. */
static bool shares_network_cgroups(pid_t tid)
{
	g_autofree char *ours = proc_read_file(PROC_SELF, "cgroup");
	if (!ours)
		return true;
	g_autofree char *theirs = strstr(ours, "net_") ? proc_read_file(tid, "cgroup") : NULL;
	for (const char *at = ours; (at = strstr(at, "net_")); at++) {
		g_autofree char *line = g_strndup(at, strcspn(at, "\n") + 1);
		if (!theirs || !strstr(theirs, line))
			return false;
	}
	return true;
}

/* Our own copy of the socket, or -1. */
static int borrow_socket(pid_t tid, int fd, uint64_t inode)
{
	if (!shares_network_cgroups(tid))
		return -1;
	int process = (int)syscall(SYS_pidfd_open, tid, 0);
	if (process < 0)
		process = (int)syscall(SYS_pidfd_open, proc_status_number(tid, "Tgid", 0, tid), 0);
	if (process < 0)
		return -1;
	int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	close(process);
	/* A thread need not share its leader's descriptors. */
	struct stat status;
	if (copy < 0 ||
	    (!fstat(copy, &status) && S_ISSOCK(status.st_mode) && status.st_ino == inode))
		return copy;
	close(copy);
	return -1;
}

/* The lists take longer the more sockets there are, but containers often forbid a copy. */
static void find_ends(const struct descriptor_query *query, struct socket_facts *facts)
{
	pid_t tid = *(const pid_t *)query->context;
	int copy = borrow_socket(tid, query->fd, facts->inode);
	if (copy < 0) {
		socket_tables_look_up(tid, facts);
		return;
	}
	descriptor_query_socket(query, copy, facts);
	close(copy);
	if (facts->peer_inode == SOCKET_PEER_UNKNOWN)
		facts->peer_inode = socket_tables_find_peer(facts->inode);
}

int64_t descriptor_link_read(pid_t tid, int fd, enum descriptor_detail detail, void *ret,
			     size_t size)
{
	char link[64];
	if (fd == AT_FDCWD)
		g_snprintf(link, sizeof(link), "/proc/%d/cwd", (int)tid);
	else
		g_snprintf(link, sizeof(link), "/proc/%d/fd/%d", (int)tid, fd);
	const struct descriptor_query query = { make_call, find_ends, &tid, fd, link };
	return descriptor_query_link(&query, detail, ret, size);
}

#include "runtime/descriptor_links.h"

#include "base/descriptor_query.h"
#include "runtime/ring.h"
#include "runtime/system.h"

static void find_ends(const struct descriptor_query *query, struct socket_facts *facts)
{
	descriptor_query_socket(query, query->fd, facts);
	if (facts->peer_inode != SOCKET_PEER_UNKNOWN)
		return;
	/* Finding the peer takes a new descriptor, which the program's other threads could see. */
	struct runtime_thread *thread = query->context;
	thread->socket_inode = facts->inode;
	thread->peer_inode = SOCKET_PEER_UNKNOWN;
	ring_request(thread, REQUEST_PEER);
	facts->peer_inode = thread->peer_inode;
}

int64_t descriptor_link_read(void *thread, int fd, void *ret, size_t size)
{
	char path[40] = "/proc/thread-self/fd/";
	size_t end = sizeof("/proc/thread-self/fd/") - 1;
	for (int rest = fd; rest > 9; rest /= 10)
		end++;
	for (int rest = fd; fd >= 0 && !path[end]; rest /= 10)
		path[end--] = (char)('0' + rest % 10);
	const struct descriptor_query query = { system_call, find_ends, thread, fd,
						fd == AT_FDCWD ? "/proc/thread-self/cwd" : path };
	return descriptor_query_link(&query, setup()->descriptor_detail, ret, size);
}

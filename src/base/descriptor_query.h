/*
 * Asks the kernel what -yy shows of a descriptor, by calls that change nothing. It needs no
 * library, so that it serves the translator's runtime too.
 */
#pragma once

#include "base/descriptor_words.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

struct descriptor_query {
	/* Makes a syscall, whose result is negative on failure. */
	int64_t (*call)(int64_t nr, const uint64_t args[6]);
	/* Adds to the inode and the protocol what it can find out about the socket. */
	void (*find_ends)(const struct descriptor_query *query, struct socket_facts *facts);
	void *context;
	int fd;
	const char *link; /* in /proc */
};

#define QUERY_CALL(query, name, ...) (query)->call(SYS_##name, (uint64_t[6]){ __VA_ARGS__ })

union socket_address {
	sa_family_t family;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
	struct sockaddr_un local;
	struct sockaddr_nl netlink;
	struct sockaddr_storage any;
};

static inline void socket_end_set(struct socket_end *end, const union socket_address *address)
{
	memcpy(end->port, &address->four.sin_port, sizeof(end->port));
	if (address->family == AF_INET)
		memcpy(end->address, &address->four.sin_addr, sizeof(struct in_addr));
	else
		memcpy(end->address, &address->six.sin6_addr, sizeof(struct in6_addr));
}

/* For a socket that the caller holds as `fd`. A Unix socket's peer is left SOCKET_PEER_UNKNOWN. */
static inline void descriptor_query_socket(const struct descriptor_query *query, int fd,
					   struct socket_facts *facts)
{
	union socket_address address = { .any = { 0 } };
	socklen_t size = sizeof(address);
	if (QUERY_CALL(query, getsockname, fd, (uintptr_t)&address, (uintptr_t)&size) < 0)
		return;
	facts->family = address.family;
	if (address.family == AF_INET || address.family == AF_INET6) {
		socket_end_set(&facts->ends[SOCKET_LOCAL], &address);
		/* Unlike getpeername, this answers while the connection is being made. */
		if (!QUERY_CALL(query, getsockopt, fd, SOL_SOCKET, SO_PEERNAME, (uintptr_t)&address,
				(uintptr_t)&size))
			socket_end_set(&facts->ends[SOCKET_REMOTE], &address);
	} else if (address.family == AF_UNIX) {
		facts->name_size = size - offsetof(struct sockaddr_un, sun_path);
		memcpy(facts->name, address.local.sun_path, sizeof(facts->name));
		if (!QUERY_CALL(query, getpeername, fd, (uintptr_t)&address, (uintptr_t)&size))
			facts->peer_inode = SOCKET_PEER_UNKNOWN;
	} else if (address.family == AF_NETLINK) {
		int protocol = 0;
		size = sizeof(protocol);
		if (!QUERY_CALL(query, getsockopt, fd, SOL_SOCKET, SO_PROTOCOL,
				(uintptr_t)&protocol, (uintptr_t)&size))
			facts->netlink_port = address.netlink.nl_pid;
		facts->netlink_protocol = (uint16_t)protocol;
	}
}

/* As readlink. With DESCRIPTOR_ENDS, a socket is described, and a device's numbers follow it. */
static inline int64_t descriptor_query_link(const struct descriptor_query *query,
					    enum descriptor_detail detail, char *ret, size_t size)
{
	int64_t length = QUERY_CALL(query, readlink, (uintptr_t)query->link, (uintptr_t)ret, size);
	struct statx status = { 0 };
	/* A file's server is not asked: it may be the program, which is waiting for us. */
	if (length <= 0 || detail < DESCRIPTOR_ENDS ||
	    QUERY_CALL(query, statx, AT_FDCWD, (uintptr_t)query->link, AT_STATX_DONT_SYNC,
		       STATX_TYPE | STATX_INO, (uintptr_t)&status) < 0)
		return length;
	struct descriptor_words words = { .socket.inode = status.stx_ino };
	size_t kept = (size_t)length;
	if (*ret == '/') {
		words_spell_device(&words, status.stx_mode, status.stx_rdev_major,
				   status.stx_rdev_minor);
	} else if (S_ISSOCK(status.stx_mode) &&
		   QUERY_CALL(query, getxattr, (uintptr_t)query->link,
			      (uintptr_t) "system.sockprotoname", (uintptr_t)words.socket.protocol,
			      sizeof(words.socket.protocol)) > 1) {
		query->find_ends(query, &words.socket);
		words_spell_socket(&words);
		kept = 0;
	}
	if (kept + words.size > size)
		return length;
	memcpy(ret + kept, words.text, words.size);
	return (int64_t)(kept + words.size);
}

/* Looks a socket up by its inode in the kernel's lists, without holding it. */
#pragma once

#include "base/descriptor_words.h"

#include <stdint.h>
#include <sys/types.h>

/*
 * Completes facts that have their inode and protocol, if the socket is listed: in the network
 * namespace of `tid`, or for a Unix socket in ours.
 */
void socket_tables_look_up(pid_t tid, struct socket_facts *facts);
/* The inode at the other end of a Unix socket, 0 if there is none, or SOCKET_PEER_UNKNOWN. */
uint64_t socket_tables_find_peer(uint64_t inode);

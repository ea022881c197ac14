/* What -yy shows of a socket or a device. The text is left in the workspace's `words`. */
#pragma once

#include "record/perf/bpf/maps.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_protocol;
	struct socket *sk_socket;
};

struct socket {
	struct sock *sk;
};

/* A socket and its inode are allocated together. */
struct socket_alloc {
	struct socket socket;
	struct inode vfs_inode;
};

struct inet_sock {
	__u32 inet_saddr;
	__u16 inet_sport;
};

struct sockaddr_un {
	char sun_path[SOCKET_NAME_BYTES];
};

struct unix_address {
	int len;
	struct sockaddr_un name[];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct netlink_sock {
	__u32 portid;
};

#pragma clang attribute pop

static __always_inline long inode_past_socket(void)
{
	return (long)bpf_core_field_offset(struct socket_alloc, vfs_inode) -
	       (long)bpf_core_field_offset(struct socket_alloc, socket);
}

static __always_inline void read_inet(struct sock *sock, struct socket_facts *facts)
{
	struct socket_end *local = &facts->ends[SOCKET_LOCAL],
			  *remote = &facts->ends[SOCKET_REMOTE];
	struct sock_common *common = &sock->__sk_common;
	struct inet_sock *inet = (void *)sock;
	bpf_core_read(local->port, sizeof(local->port), &inet->inet_sport);
	bpf_core_read(remote->port, sizeof(remote->port), &common->skc_dport);
	if (facts->family == FAMILY_INET) {
		bpf_core_read(local->address, sizeof(__u32), &common->skc_rcv_saddr);
		bpf_core_read(remote->address, sizeof(__u32), &common->skc_daddr);
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(local->address, sizeof(local->address), &common->skc_v6_rcv_saddr);
		bpf_core_read(remote->address, sizeof(remote->address), &common->skc_v6_daddr);
	}
}

static __always_inline void read_unix(struct unix_sock *sock, struct socket_facts *facts)
{
	/* It is missing where Unix sockets are a module. */
	if (!bpf_core_type_exists(struct unix_sock)) {
		facts->peer_inode = SOCKET_PEER_UNKNOWN;
		return;
	}
	void *peer = BPF_CORE_READ(sock, peer, sk_socket);
	struct inode *inode = peer + inode_past_socket();
	if (peer)
		facts->peer_inode = BPF_CORE_READ(inode, i_ino);
	struct unix_address *address = BPF_CORE_READ(sock, addr);
	if (!address)
		return;
	/* The family comes first. */
	__u64 size = smaller(BPF_CORE_READ(address, len) - sizeof(__u16), SOCKET_NAME_BYTES);
	void *name = (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16);
	OPAQUE(size);
	if (size <= SOCKET_NAME_BYTES && !bpf_probe_read_kernel(facts->name, size, name))
		facts->name_size = size;
}

/* Describes the dentry in the workspace's `path`. */
__noinline int describe_socket(__u32 index)
{
	struct workspace *space = workspace_at(index);
	if (!WORDS_WANTED(space))
		return 0;
	struct socket_facts *facts = &space->words.socket;
	struct dentry *dentry = space->path.dentry;
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	struct socket *socket = (void *)inode - inode_past_socket();
	struct sock *sock = BPF_CORE_READ(socket, sk);
	__builtin_memset(facts, 0, sizeof(*facts));
	facts->inode = BPF_CORE_READ(inode, i_ino);
	facts->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	bpf_probe_read_kernel_str(facts->protocol, sizeof(facts->protocol),
				  BPF_CORE_READ(dentry, d_name.name));
	if (facts->family == FAMILY_INET || facts->family == FAMILY_INET6) {
		read_inet(sock, facts);
	} else if (facts->family == FAMILY_UNIX) {
		read_unix((void *)sock, facts);
	} else if (facts->family == FAMILY_NETLINK) {
		facts->netlink_protocol = BPF_CORE_READ(sock, sk_protocol);
		facts->netlink_port = BPF_CORE_READ((struct netlink_sock *)sock, portid);
	}
	words_spell_socket(&space->words);
	return 0;
}

/* Likewise. Inlined, it would add to the deepest chain of calls, which has 512 bytes of stack. */
__noinline int describe_device(__u32 index)
{
	enum { MINOR_BITS = 20 };
	struct workspace *space = workspace_at(index);
	if (!WORDS_WANTED(space))
		return 0;
	struct dentry *dentry = space->path.dentry;
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	__u32 device = BPF_CORE_READ(inode, i_rdev);
	words_spell_device(&space->words, BPF_CORE_READ(inode, i_mode), device >> MINOR_BITS,
			   device & ((1U << MINOR_BITS) - 1));
	return 0;
}

/* Puts the text after the first `length` bytes of `room`, if it fits. Returns the new length. */
static __always_inline long append_words(struct workspace *space, __u8 *room, __u64 length)
{
	__u64 size = space->words.size;
	OPAQUE(size);
	OPAQUE(length);
	if (size > DESCRIPTOR_TEXT_BYTES || length > PATH_BYTES - DESCRIPTOR_TEXT_BYTES ||
	    bpf_probe_read_kernel(room + length, size, space->words.text))
		return (long)length;
	return (long)(length + size);
}

/*
 * What -yy shows of a socket or a device, in strace's layout. It needs no library, so that ptflow,
 * the translator's runtime and the BPF program all spell alike.
 */
#pragma once

#include <linux/types.h>

/* What is recorded of a descriptor: how often -y was given. */
enum descriptor_detail { DESCRIPTOR_NUMBER, DESCRIPTOR_PATH, DESCRIPTOR_ENDS };

/*
 * The verifier checks a global function only once, but assumes that its pointer may be NULL. Older
 * ones check it even if it is never called, so without -yy each ends at once, by `settings`.
 */
#ifdef __bpf__
#define WORDS_LOOP __attribute__((noinline))
#define WORDS_INLINE static inline __attribute__((always_inline))
#define WORDS_WANTED(words) (settings.descriptor_paths >= DESCRIPTOR_ENDS && (words))
#else
#define WORDS_WANTED(words) (words)
#define WORDS_LOOP static inline
#define WORDS_INLINE static inline
#endif

enum { FAMILY_UNIX = 1, FAMILY_INET = 2, FAMILY_INET6 = 10, FAMILY_NETLINK = 16 };
enum { SOCKET_LOCAL, SOCKET_REMOTE };
enum { SOCKET_PROTOCOL_BYTES = 32, SOCKET_NAME_BYTES = 108, DESCRIPTOR_TEXT_BYTES = 256 };

#define SOCKET_PEER_UNKNOWN (~0ULL)

/* All is 0 that the socket does not have. */
struct socket_facts {
	__u64 inode, peer_inode;
	/* In network order. An IPv4 address is the first four bytes. */
	struct socket_end {
		__u8 address[16], port[2];
	} ends[2];
	__u16 family, netlink_protocol;
	__u32 netlink_port;
	/* Of a Unix socket. An abstract name begins with NUL. */
	__u32 name_size;
	char name[SOCKET_NAME_BYTES];
	/* The kernel's name for it, such as TCPv6. */
	char protocol[SOCKET_PROTOCOL_BYTES];
};

/* The text has no NUL, and always fits. */
struct descriptor_words {
	struct socket_facts socket;
	__u32 size;
	char text[DESCRIPTOR_TEXT_BYTES];
};

WORDS_INLINE void words_add(struct descriptor_words *words, char letter)
{
	words->text[words->size++ % DESCRIPTOR_TEXT_BYTES] = letter;
}

WORDS_INLINE void words_add_text(struct descriptor_words *words, const char *text, int limit)
{
	for (int i = 0; i < limit && text[i]; i++)
		words_add(words, text[i]);
}

#define WORDS_ADD(words, literal) words_add_text(words, literal, sizeof(literal) - 1)

WORDS_LOOP int words_add_number(struct descriptor_words *words, __u64 number)
{
	/* Older verifiers cannot tell that dividing ends a loop. */
	__u64 unit = 10000000000000000000ULL;
	for (int left = 20; WORDS_WANTED(words) && left; left--, unit /= 10) {
		if (number >= unit || left == 1)
			words_add(words, (char)('0' + number / unit % 10));
	}
	return 0;
}

WORDS_LOOP int words_add_hex(struct descriptor_words *words, __u32 group)
{
	for (int shift = 12; WORDS_WANTED(words) && shift >= 0; shift -= 4) {
		__u32 digit = group >> shift & 15;
		if (group >> shift || !shift)
			words_add(words, (char)(digit < 10 ? '0' + digit : 'a' + digit - 10));
	}
	return 0;
}

WORDS_INLINE void words_add_ipv4(struct descriptor_words *words, const __u8 *address)
{
	for (int i = 0; i < 4; i++) {
		if (i)
			words_add(words, '.');
		words_add_number(words, address[i]);
	}
}

/* Of the bits in `zeros`, those of the first longest run; none if no run has two. */
WORDS_LOOP int longest_run(__u32 zeros)
{
	for (int length = 8; length > 1; length--) {
		for (__u32 run = (1U << length) - 1; run < 256; run <<= 1) {
			if (!(run & ~zeros))
				return (int)run;
		}
	}
	return 0;
}

/* As RFC 5952 has it. */
WORDS_INLINE void words_add_ipv6(struct descriptor_words *words, const __u8 *address)
{
	enum { FIRST_FIVE = 0x1f };
	__u32 zeros = 0;
	for (__u64 i = 0; i < 8; i++)
		zeros |= ((__u32)(address[2 * i] | address[2 * i + 1]) - 1) >> 31 << i;
	__u32 omitted = (__u32)longest_run(zeros);
	if (omitted == FIRST_FIVE && (address[10] & address[11]) == 0xff) {
		WORDS_ADD(words, "::ffff:");
		words_add_ipv4(words, address + 12);
		return;
	}
	for (__u64 i = 0; i < 8; i++) {
		if (!i ? omitted & 1 : (omitted >> (i - 1) & 3) != 3)
			words_add(words, ':');
		if (!(omitted >> i & 1))
			words_add_hex(words, (__u32)address[2 * i] << 8 | address[2 * i + 1]);
	}
	if (omitted >> 7)
		words_add(words, ':');
}

WORDS_INLINE __u32 socket_port(const struct socket_end *end)
{
	return (__u32)end->port[0] << 8 | end->port[1];
}

WORDS_LOOP int words_add_end(struct descriptor_words *words, const struct socket_end *end)
{
	if (!WORDS_WANTED(words) || !end)
		return 0;
	if (words->socket.family == FAMILY_INET) {
		words_add_ipv4(words, end->address);
	} else {
		words_add(words, '[');
		words_add_ipv6(words, end->address);
		words_add(words, ']');
	}
	words_add(words, ':');
	return words_add_number(words, socket_port(end));
}

WORDS_LOOP int words_add_unix(struct descriptor_words *words)
{
	if (!WORDS_WANTED(words))
		return 0;
	const struct socket_facts *socket = &words->socket;
	words_add_number(words, socket->inode);
	if (socket->peer_inode == SOCKET_PEER_UNKNOWN) {
		WORDS_ADD(words, "->?");
	} else if (socket->peer_inode) {
		WORDS_ADD(words, "->");
		words_add_number(words, socket->peer_inode);
	}
	if (!socket->name_size)
		return 0;
	words_add(words, ',');
	if (socket->name[0]) {
		words_add(words, '"');
		words_add_text(words, socket->name, SOCKET_NAME_BYTES);
	} else {
		/* Further NULs are shown as in /proc/net/unix. */
		WORDS_ADD(words, "@\"");
		for (__u32 i = 1; i < SOCKET_NAME_BYTES && i < socket->name_size; i++)
			words_add(words, (char)(socket->name[i] ?: '@'));
	}
	words_add(words, '"');
	return 0;
}

WORDS_LOOP int words_add_netlink(struct descriptor_words *words)
{
	static const char names[][16] = {
		"ROUTE",	  "UNUSED",    "USERSOCK",  "FIREWALL",	     "SOCK_DIAG",
		"NFLOG",	  "XFRM",      "SELINUX",   "ISCSI",	     "AUDIT",
		"FIB_LOOKUP",	  "CONNECTOR", "NETFILTER", "IP6_FW",	     "DNRTMSG",
		"KOBJECT_UEVENT", "GENERIC",   "17",	    "SCSITRANSPORT", "ECRYPTFS",
		"RDMA",		  "CRYPTO",    "SMC",
	};
	if (!WORDS_WANTED(words))
		return 0;
	__u64 protocol = words->socket.netlink_protocol;
	if (protocol < sizeof(names) / sizeof(*names))
		words_add_text(words, names[protocol], sizeof(*names));
	else
		words_add_number(words, protocol);
	words_add(words, ':');
	return words_add_number(words, words->socket.netlink_port);
}

/* Spells `words->socket`, as `TCP:[127.0.0.1:40000->127.0.0.1:80]`. */
WORDS_INLINE void words_spell_socket(struct descriptor_words *words)
{
	const struct socket_facts *socket = &words->socket;
	words->size = 0;
	words_add_text(words, socket->protocol, SOCKET_PROTOCOL_BYTES);
	WORDS_ADD(words, ":[");
	if (socket_port(&socket->ends[SOCKET_LOCAL])) {
		words_add_end(words, &socket->ends[SOCKET_LOCAL]);
		if (socket_port(&socket->ends[SOCKET_REMOTE])) {
			WORDS_ADD(words, "->");
			words_add_end(words, &socket->ends[SOCKET_REMOTE]);
		}
	} else if (socket->family == FAMILY_UNIX) {
		words_add_unix(words);
	} else if (socket->netlink_port) {
		words_add_netlink(words);
	} else {
		words_add_number(words, socket->inode);
	}
	words_add(words, ']');
}

/* Spells what follows the path of a device, as `<char 1:3>`; for any other file, nothing. */
WORDS_INLINE void words_spell_device(struct descriptor_words *words, __u32 mode, __u32 major,
				     __u32 minor)
{
	enum { TYPE_BITS = 0170000, CHARACTER_DEVICE = 0020000, BLOCK_DEVICE = 0060000 };
	words->size = 0;
	if ((mode & TYPE_BITS) == CHARACTER_DEVICE)
		WORDS_ADD(words, "<char ");
	else if ((mode & TYPE_BITS) == BLOCK_DEVICE)
		WORDS_ADD(words, "<block ");
	else
		return;
	words_add_number(words, major);
	words_add(words, ':');
	words_add_number(words, minor);
	words_add(words, '>');
}

#include "record/ptrace/socket_tables.h"

#include "base/proc_task.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Columns of the lists in /proc/net. */
enum { INET_LOCAL = 1, INET_REMOTE = 2, NETLINK_PROTOCOL = 1, NETLINK_PORT = 2, INODE = 9 };

static void take_attribute(const struct rtattr *attribute, struct socket_facts *facts)
{
	if (attribute->rta_type == UNIX_DIAG_NAME) {
		facts->name_size = (uint32_t)MIN(RTA_PAYLOAD(attribute), sizeof(facts->name));
		memcpy(facts->name, RTA_DATA(attribute), facts->name_size);
	} else if (attribute->rta_type == UNIX_DIAG_PEER) {
		facts->peer_inode = *(const uint32_t *)RTA_DATA(attribute);
	}
}

static void look_up_unix(struct socket_facts *facts)
{
	const struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		      { .sdiag_family = AF_UNIX,
			.udiag_ino = (uint32_t)facts->inode,
			.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
			.udiag_cookie = { ~0U, ~0U } } };
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		uint8_t attributes[512];
	} reply;
	facts->family = AF_UNIX;
	facts->peer_inode = SOCKET_PEER_UNKNOWN;
	int channel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (channel < 0)
		return;
	ssize_t left = send(channel, &request, sizeof(request), 0) < 0
			       ? -1
			       : recv(channel, &reply, sizeof(reply), MSG_DONTWAIT);
	close(channel);
	left -= (ssize_t)(sizeof(reply) - sizeof(reply.attributes));
	if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return;
	facts->peer_inode = 0;
	for (struct rtattr *at = (void *)reply.attributes; RTA_OK(at, left);
	     at = RTA_NEXT(at, left))
		take_attribute(at, facts);
}

uint64_t socket_tables_find_peer(uint64_t inode)
{
	struct socket_facts facts = { inode };
	look_up_unix(&facts);
	return facts.peer_inode;
}

/* Splits `list` in place. False if no line has that inode. */
static bool find_line(char *list, uint64_t inode, char *columns_ret[INODE + 1])
{
	for (char *line; (line = strsep(&list, "\n"));) {
		char *rest;
		for (int i = 0; i <= INODE; i++)
			columns_ret[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (columns_ret[INODE] && g_ascii_strtoull(columns_ret[INODE], NULL, 10) == inode)
			return true;
	}
	return false;
}

/* From `0100007F:0050`: the address as 32-bit words in memory's order, and the port. */
static void parse_end(const char *text, struct socket_end *ret)
{
	enum { WORD_DIGITS = 8 };
	size_t length = strcspn(text, ":");
	for (size_t i = 0; i < MIN(length / WORD_DIGITS, 4); i++) {
		g_autofree char *digits = g_strndup(text + i * WORD_DIGITS, WORD_DIGITS);
		uint32_t word = (uint32_t)g_ascii_strtoull(digits, NULL, 16);
		memcpy(ret->address + i * sizeof(word), &word, sizeof(word));
	}
	uint64_t port = text[length] ? g_ascii_strtoull(text + length + 1, NULL, 16) : 0;
	ret->port[0] = (uint8_t)(port >> 8);
	ret->port[1] = (uint8_t)port;
}

void socket_tables_look_up(pid_t tid, struct socket_facts *facts)
{
	static const struct {
		const char *protocol, *file;
		uint16_t family;
	} lists[] = {
		{ "TCP", "net/tcp", AF_INET },
		{ "TCPv6", "net/tcp6", AF_INET6 },
		{ "UDP", "net/udp", AF_INET },
		{ "UDPv6", "net/udp6", AF_INET6 },
		{ "RAW", "net/raw", AF_INET },
		{ "RAWv6", "net/raw6", AF_INET6 },
		{ "PING", "net/icmp", AF_INET },
		{ "PINGv6", "net/icmp6", AF_INET6 },
		{ "NETLINK", "net/netlink", AF_NETLINK },
	};
	if (g_str_has_prefix(facts->protocol, "UNIX"))
		look_up_unix(facts);
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		if (!g_str_equal(facts->protocol, lists[i].protocol))
			continue;
		g_autofree char *list = proc_read_file(tid, lists[i].file);
		char *columns[INODE + 1];
		if (!find_line(list, facts->inode, columns))
			return;
		facts->family = lists[i].family;
		if (facts->family == AF_NETLINK) {
			facts->netlink_protocol =
				(uint16_t)g_ascii_strtoull(columns[NETLINK_PROTOCOL], NULL, 10);
			facts->netlink_port =
				(uint32_t)g_ascii_strtoull(columns[NETLINK_PORT], NULL, 10);
		} else {
			parse_end(columns[INET_LOCAL], &facts->ends[SOCKET_LOCAL]);
			parse_end(columns[INET_REMOTE], &facts->ends[SOCKET_REMOTE]);
		}
	}
}

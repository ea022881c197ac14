#include "syscalls/sockaddr.h"

#include "syscalls/print.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/un.h>

/* These layouts are the same in both ABIs. */
union address {
	sa_family_t family;
	struct sockaddr_un local;
	struct sockaddr_in inet;
	struct sockaddr_in6 inet6;
	struct sockaddr_nl netlink;
};

static void print_local(const struct sockaddr_un *address, size_t size, GString *out)
{
	const uint8_t *path = (const uint8_t *)address->sun_path;
	size_t length = MIN(size, sizeof(*address)) - offsetof(struct sockaddr_un, sun_path);

	syscall_print(", sun_path=", out);
	if (path[0]) {
		syscall_print_quoted(path, strnlen(address->sun_path, length), false, out);
	} else {
		syscall_print("@", out);
		syscall_print_quoted(path + 1, length - 1, false, out);
	}
}

static void print_inet(const struct sockaddr_in *address, GString *out)
{
	uint32_t host = ntohl(address->sin_addr.s_addr);

	syscall_print(", sin_port=htons(", out);
	syscall_print_unsigned(ntohs(address->sin_port), out);
	syscall_print("), sin_addr=inet_addr(\"", out);
	for (int shift = 24; shift >= 0; shift -= 8) {
		syscall_print_unsigned(host >> shift & 0xff, out);
		syscall_print(shift ? "." : "\")", out);
	}
}

static void print_inet6(const struct sockaddr_in6 *address, GString *out)
{
	char host[INET6_ADDRSTRLEN] = "";

	inet_ntop(AF_INET6, &address->sin6_addr, host, sizeof(host));
	syscall_print(", sin6_port=htons(", out);
	syscall_print_unsigned(ntohs(address->sin6_port), out);
	syscall_print("), sin6_addr=\"", out);
	syscall_print(host, out);
	syscall_print("\"", out);
	if (address->sin6_scope_id) {
		syscall_print(", sin6_scope_id=", out);
		syscall_print_unsigned(address->sin6_scope_id, out);
	}
}

static void print_netlink(const struct sockaddr_nl *address, GString *out)
{
	syscall_print(", nl_pid=", out);
	syscall_print_unsigned(address->nl_pid, out);
	syscall_print(", nl_groups=", out);
	syscall_print_hex(address->nl_groups, out);
}

bool syscall_print_sockaddr(const struct syscall_capture *capture, GString *out)
{
	union address address;
	size_t size = capture->size;
	size_t header = sizeof(address.family);

	if (size < header)
		return false;
	memset(&address, 0, sizeof(address));
	memcpy(&address, capture->bytes, MIN(size, sizeof(address)));

	syscall_print("{sa_family=", out);
	syscall_print_constants(&syscall_set_family, address.family, out);
	if (address.family == AF_UNIX && size > header) {
		print_local(&address.local, size, out);
	} else if (address.family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero)) {
		print_inet(&address.inet, out);
	} else if (address.family == AF_INET6 &&
		   size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		print_inet6(&address.inet6, out);
	} else if (address.family == AF_NETLINK && size >= sizeof(address.netlink)) {
		print_netlink(&address.netlink, out);
	} else if (size > header) {
		syscall_print(", sa_data=", out);
		syscall_print_quoted(capture->bytes + header, size - header, false, out);
	}
	syscall_print(capture->flags & SYSCALL_CAPTURE_CUT ? ", ...}" : "}", out);
	return true;
}

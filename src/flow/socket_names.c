#include "flow/socket_names.h"

#include "syscalls/value_text.h"

#include <netinet/in.h>

const char *socket_protocol_name(const struct syscall_call *call)
{
	int type = (int)call->args[1] & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
	int protocol = (int)call->args[2];
	switch ((int)call->args[0]) {
	case AF_UNIX:
		return "UNIX";
	case AF_NETLINK:
		return "NETLINK";
	case AF_INET:
	case AF_INET6:
		if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
			return "TCP";
		return type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP) ? "UDP" : "IP";
	default:
		return "socket";
	}
}

static char *name_local_address(const struct syscall_value *path)
{
	if (!path->size)
		return NULL;
	bool is_abstract = !path->bytes[0];
	return g_strdup_printf("%s%.*s", is_abstract ? "@" : "", (int)path->size - is_abstract,
			       (const char *)path->bytes + is_abstract);
}

char *socket_address_name(const struct syscall_values *values)
{
	const struct syscall_value *port = NULL;
	for (size_t i = 0; i < values->count; i++) {
		const struct syscall_value *value = &values->items[i];
		bool is_v6 = value->format == SYSCALL_FORMAT_IPV6 &&
			     value->size >= sizeof(struct in6_addr);
		if (value->format == SYSCALL_FORMAT_LOCAL_PATH)
			return name_local_address(value);
		if (value->format == SYSCALL_FORMAT_PORT)
			port = value;
		if (!port || !(is_v6 || value->format == SYSCALL_FORMAT_IPV4))
			continue;
		GString *name = g_string_new(is_v6 ? "[" : "");
		syscall_value_append_host(value, name);
		g_string_append_printf(name, "%s:%u", is_v6 ? "]" : "", (unsigned)port->number);
		return g_string_free(name, false);
	}
	return NULL;
}

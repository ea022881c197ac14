#include "syscalls/value_text.h"

#include "syscalls/print.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

/* A set that is mostly full prints as `~[...]`, with the signals that it lacks. */
static void print_sigset(uint64_t set, GString *out)
{
	if (__builtin_popcountll(set) >= 64 * 2 / 3) {
		syscall_print("~", out);
		set = ~set;
	}
	syscall_print("[", out);
	while (set) {
		syscall_print(syscall_signal_names[__builtin_ctzll(set) + 1] + strlen("SIG"), out);
		set &= set - 1;
		if (set)
			syscall_print(" ", out);
	}
	syscall_print("]", out);
}

static void print_wait_status(int status, GString *out)
{
	syscall_print("{", out);
	if (WIFEXITED(status)) {
		syscall_print("WIFEXITED(s) && WEXITSTATUS(s) == ", out);
		syscall_print_signed(WEXITSTATUS(status), out);
	} else if (WIFSTOPPED(status)) {
		syscall_print("WIFSTOPPED(s) && WSTOPSIG(s) == ", out);
		syscall_print_signal(WSTOPSIG(status), out);
	} else if (WIFCONTINUED(status)) {
		syscall_print("WIFCONTINUED(s)", out);
	} else {
		syscall_print("WIFSIGNALED(s) && WTERMSIG(s) == ", out);
		syscall_print_signal(WTERMSIG(status), out);
		if (WCOREDUMP(status))
			syscall_print(" && WCOREDUMP(s)", out);
	}
	syscall_print("}", out);
	/* A ptrace event. */
	if (status & ~0xffff) {
		syscall_print("|", out);
		syscall_print_hex((uint32_t)status & ~0xffffU, out);
	}
}

static void print_ioctl_request(uint32_t request, GString *out)
{
	static const char *const directions[] = { "_IOC_NONE", "_IOC_WRITE", "_IOC_READ",
						  "_IOC_READ|_IOC_WRITE" };
	const uint32_t fields[] = { _IOC_TYPE(request), _IOC_NR(request), _IOC_SIZE(request) };

	for (size_t i = 0; i < syscall_set_ioctl_request.count; i++) {
		if (syscall_set_ioctl_request.members[i].value == request) {
			syscall_print(syscall_set_ioctl_request.members[i].name, out);
			return;
		}
	}
	syscall_print("_IOC(", out);
	syscall_print(directions[_IOC_DIR(request)], out);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		syscall_print(", ", out);
		syscall_print_hex(fields[i], out);
	}
	syscall_print(")", out);
}

static void print_limit(uint64_t limit, size_t width, GString *out)
{
	if (limit == (width == 4 ? UINT32_MAX : UINT64_MAX)) {
		syscall_print(width == 4 ? "RLIM_INFINITY" : "RLIM64_INFINITY", out);
	} else if (limit > 1024 && limit % 1024 == 0) {
		syscall_print_unsigned(limit / 1024, out);
		syscall_print("*1024", out);
	} else {
		syscall_print_unsigned(limit, out);
	}
}

static void print_device(dev_t device, GString *out)
{
	syscall_print("makedev(", out);
	syscall_print_hex(major(device), out);
	syscall_print(", ", out);
	syscall_print_hex(minor(device), out);
	syscall_print(")", out);
}

void syscall_value_append_host(const struct syscall_value *value, GString *out)
{
	char host[INET6_ADDRSTRLEN] = "";
	if (value->format == SYSCALL_FORMAT_IPV4)
		inet_ntop(AF_INET, &value->number, host, sizeof(host));
	else
		inet_ntop(AF_INET6, value->bytes, host, sizeof(host));
	syscall_print(host, out);
}

void syscall_value_append_number(const struct syscall_value *value, uint64_t number, GString *out)
{
	switch (value->format) {
	case SYSCALL_FORMAT_HEX:
	case SYSCALL_FORMAT_PAGES:
		syscall_print_hex(number, out);
		break;
	case SYSCALL_FORMAT_POINTER:
		syscall_print_pointer(number, out);
		break;
	case SYSCALL_FORMAT_MODE:
		syscall_print_mode(number, out);
		break;
	case SYSCALL_FORMAT_FILE_MODE:
		syscall_print_file_mode(value->set, number, out);
		break;
	case SYSCALL_FORMAT_DEVICE:
		print_device(number, out);
		break;
	case SYSCALL_FORMAT_SIGNAL:
		syscall_print_signal((int64_t)number, out);
		break;
	case SYSCALL_FORMAT_SIGSET:
		print_sigset(number, out);
		break;
	case SYSCALL_FORMAT_IOCTL_REQUEST:
		print_ioctl_request((uint32_t)number, out);
		break;
	case SYSCALL_FORMAT_CONSTANTS:
		syscall_print_constants(value->set, number, out);
		break;
	case SYSCALL_FORMAT_WAIT_STATUS:
		print_wait_status((int)number, out);
		break;
	case SYSCALL_FORMAT_LIMIT:
		print_limit(number, value->size, out);
		break;
	case SYSCALL_FORMAT_PORT:
		syscall_print("htons(", out);
		syscall_print_unsigned(number, out);
		syscall_print(")", out);
		break;
	case SYSCALL_FORMAT_IPV4:
		syscall_print("inet_addr(\"", out);
		syscall_value_append_host(value, out);
		syscall_print("\")", out);
		break;
	default:
		if (value->format == SYSCALL_FORMAT_DIRFD && (int64_t)number == AT_FDCWD)
			syscall_print("AT_FDCWD", out);
		else if (syscall_format_is_signed(value->format))
			syscall_print_signed((int64_t)number, out);
		else
			syscall_print_unsigned(number, out);
	}
}

/* A file's name is escaped up to the `<char 1:3>` of -yy. Other names come with their own `>`. */
static void print_descriptor_path(const struct syscall_value *value, GString *out)
{
	const char *text = (const char *)value->bytes;
	const char *note = value->size && text[0] == '/' ? text + value->size : text;
	const char *last = memrchr(text, '<', value->size);
	size_t rest = last ? (size_t)(text + value->size - last) : 0;
	if (note != text && rest > strlen("<block ") && last[rest - 1] == '>' &&
	    (!memcmp(last, "<char ", 6) || !memcmp(last, "<block ", 7)))
		note = last;
	size_t length = (size_t)(note - text);
	syscall_print("<", out);
	syscall_print_escaped(value->bytes, length, '>', out);
	syscall_print_escaped(value->bytes + length, value->size - length, '\\', out);
	syscall_print(value->is_cut ? "...>" : ">", out);
}

static void print_number(const struct syscall_value *value, GString *out)
{
	bool has_brackets = value->address && value->format != SYSCALL_FORMAT_SIGSET;
	if (has_brackets)
		syscall_print("[", out);
	if (value->has_changed) {
		syscall_value_append_number(value, value->earlier, out);
		syscall_print(" => ", out);
	}
	syscall_value_append_number(value, value->number, out);
	if (value->bytes)
		print_descriptor_path(value, out);
	if (has_brackets)
		syscall_print("]", out);
}

static bool is_binary(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (!g_ascii_isprint(bytes[i]) && !g_ascii_isspace(bytes[i]) && bytes[i] != '\v')
			return true;
	}
	return false;
}

static void print_bytes(const struct syscall_value *value, enum syscall_hex_strings hex_strings,
			GString *out)
{
	const uint8_t *bytes = value->bytes;
	size_t size = value->size;
	if (value->format == SYSCALL_FORMAT_IPV6) {
		syscall_print("\"", out);
		syscall_value_append_host(value, out);
		syscall_print("\"", out);
		return;
	}
	if (value->format == SYSCALL_FORMAT_LOCAL_PATH && size && !bytes[0]) {
		syscall_print("@", out);
		bytes++;
		size--;
	}
	if (hex_strings == SYSCALL_HEX_ALWAYS || (hex_strings && is_binary(bytes, size)))
		syscall_print_quoted_hex(bytes, size, value->is_cut, out);
	else
		syscall_print_quoted(bytes, size, value->is_cut, out);
}

void syscall_value_append(const struct syscall_value *value, enum syscall_hex_strings hex_strings,
			  GString *out)
{
	if (value->kind == SYSCALL_VALUE_NUMBER) {
		print_number(value, out);
		return;
	}
	if (value->kind == SYSCALL_VALUE_BYTES) {
		print_bytes(value, hex_strings, out);
		return;
	}
	bool is_struct = value->kind == SYSCALL_VALUE_STRUCT;
	const char *between = value->format >= SYSCALL_FORMAT_FD_SET ? " " : ", ";
	const char *separator = "";
	syscall_print(is_struct ? "{" : "[", out);
	for (const struct syscall_value *part = value + 1; part < syscall_value_next(value);
	     part = syscall_value_next(part)) {
		syscall_print(separator, out);
		separator = between;
		if (part->name) {
			syscall_print(part->name, out);
			syscall_print("=", out);
		}
		syscall_value_append(part, hex_strings, out);
	}
	if (value->is_cut || value->is_abridged) {
		syscall_print(separator, out);
		syscall_print("...", out);
	}
	syscall_print(is_struct ? "}" : "]", out);
}

#include "syscalls/describe.h"

#include "syscalls/print.h"
#include "syscalls/sockaddr.h"
#include "syscalls/structures.h"
#include "syscalls/tables.h"

#include <fcntl.h>
#include <linux/ioctl.h>
#include <sys/syscall.h>

enum {
	PAGE_BYTES = 4096,
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

static const struct syscall_signature unknown_signature = {
	.arguments = {
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 0 },
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 1 },
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 2 },
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 3 },
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 4 },
		{ .type = SYSCALL_TYPE_HEXLONG, .slot = 5 },
	},
	.result = { .type = SYSCALL_TYPE_LONG, .slot = SYSCALL_MAX_ARGS },
	.count = SYSCALL_MAX_ARGS,
};

const char *syscall_name(enum syscall_abi abi, int64_t nr)
{
	const struct syscall_entry *entry = syscall_entry(abi, nr);

	return entry ? entry->name : NULL;
}

bool syscall_returns(enum syscall_abi abi, int64_t nr)
{
	const struct syscall_entry *entry = syscall_entry(abi, nr);

	return !entry || entry->signature.result.type != SYSCALL_TYPE_NEVER;
}

const char *syscall_signal_name(int signal)
{
	return signal > 0 && signal < SYSCALL_SIGNAL_LIMIT ? syscall_signal_names[signal] : NULL;
}

int syscall_error(const struct syscall_call *call)
{
	int64_t result = call->abi == SYSCALL_ABI_I386 ? (int32_t)call->result : call->result;

	return call->has_result && result < 0 && result >= -SYSCALL_MAX_ERROR ? (int)-result : 0;
}

const char *syscall_error_name(const struct syscall_call *call)
{
	int error = syscall_error(call);

	return error < SYSCALL_ERROR_LIMIT ? syscall_error_names[error] : NULL;
}

/* The signature for the operation that the call asks for. */
static const struct syscall_signature *signature_of(const struct syscall_call *call)
{
	const struct syscall_entry *entry = syscall_entry(call->abi, call->nr);

	if (!entry)
		return &unknown_signature;
	for (size_t i = 0; call->has_args && i < entry->variant_count; i++) {
		const struct syscall_variant *variant = &entry->variants[i];

		if ((call->args[variant->slot] & variant->mask) == variant->value)
			return &variant->signature;
	}
	return &entry->signature;
}

bool syscall_returns_descriptor(const struct syscall_call *call)
{
	return signature_of(call)->result.type == SYSCALL_TYPE_FD;
}

/* `kind` is SYSCALL_CAPTURE_DESCRIPTOR_PATH, or 0 for memory. */
static const struct syscall_capture *find_capture(const struct syscall_call *call, size_t slot,
						  unsigned kind)
{
	for (size_t i = 0; i < call->capture_count; i++) {
		const struct syscall_capture *capture = &call->captures[i];

		if (capture->argument == slot && capture->bytes &&
		    (capture->flags & SYSCALL_CAPTURE_DESCRIPTOR_PATH) == kind)
			return capture;
	}
	return NULL;
}

static size_t string_length(const struct syscall_capture *capture)
{
	return strnlen((const char *)capture->bytes, capture->size);
}

static struct syscall_value signed_value(int64_t number)
{
	return (struct syscall_value){ .number = (uint64_t)number, .is_signed = true };
}

static struct syscall_value unsigned_value(uint64_t number)
{
	return (struct syscall_value){ .number = number };
}

/* What the kernel makes of an argument's register, or pair of registers. */
static struct syscall_value number_of(const struct syscall_call *call,
				      const struct syscall_argument *argument)
{
	bool is_i386 = call->abi == SYSCALL_ABI_I386;
	size_t slot = argument->slot;
	uint64_t raw = slot < SYSCALL_MAX_ARGS ? call->args[slot] : (uint64_t)call->result;
	uint64_t word = is_i386 ? (uint32_t)raw : raw;
	uint64_t high = is_i386 && slot + 1 < SYSCALL_MAX_ARGS ? call->args[slot + 1] << 32 : 0;

	switch (argument->type) {
	case SYSCALL_TYPE_INT:
	case SYSCALL_TYPE_FD:
	case SYSCALL_TYPE_DIRFD:
	case SYSCALL_TYPE_SIGNAL:
		return signed_value((int32_t)raw);
	case SYSCALL_TYPE_UINT:
	case SYSCALL_TYPE_HEX:
	case SYSCALL_TYPE_IOCTL_REQUEST:
	case SYSCALL_TYPE_CONSTANTS:
		return unsigned_value((uint32_t)raw);
	case SYSCALL_TYPE_MODE:
	case SYSCALL_TYPE_FILE_MODE:
		return unsigned_value((uint16_t)raw);
	case SYSCALL_TYPE_ID:
		return signed_value((uint32_t)raw == UINT32_MAX ? -1 : (int64_t)(uint32_t)raw);
	case SYSCALL_TYPE_ID16:
		return signed_value((uint16_t)raw == UINT16_MAX ? -1 : (uint16_t)raw);
	case SYSCALL_TYPE_LONG:
		return signed_value(is_i386 ? (int32_t)raw : (int64_t)raw);
	case SYSCALL_TYPE_OFFSET:
	case SYSCALL_TYPE_OFFSET_PAIR:
		return signed_value((int64_t)(word | high));
	case SYSCALL_TYPE_HIGH_LOW_OFFSET:
		return signed_value((int64_t)(word << 32 | high >> 32));
	case SYSCALL_TYPE_PAGE_OFFSET:
		return unsigned_value(word * PAGE_BYTES);
	case SYSCALL_TYPE_HEX64:
		return unsigned_value(word | high);
	default:
		return unsigned_value(word);
	}
}

static void print_descriptor(const struct syscall_call *call,
			     const struct syscall_argument *argument, int64_t fd, GString *out)
{
	const struct syscall_capture *path =
		find_capture(call, argument->slot, SYSCALL_CAPTURE_DESCRIPTOR_PATH);

	if (argument->type == SYSCALL_TYPE_DIRFD && fd == AT_FDCWD)
		syscall_print("AT_FDCWD", out);
	else
		syscall_print_signed(fd, out);
	if (!path)
		return;
	syscall_print("<", out);
	syscall_print_escaped(path->bytes, string_length(path), '>', out);
	syscall_print(path->flags & SYSCALL_CAPTURE_CUT ? "...>" : ">", out);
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

/* Prints an argument, or the result, without looking at the memory it points to. */
static void print_number(const struct syscall_call *call, const struct syscall_argument *argument,
			 GString *out)
{
	struct syscall_value value = number_of(call, argument);

	switch (argument->type) {
	case SYSCALL_TYPE_FD:
	case SYSCALL_TYPE_DIRFD:
		print_descriptor(call, argument, (int64_t)value.number, out);
		break;
	case SYSCALL_TYPE_HEX:
	case SYSCALL_TYPE_HEXLONG:
	case SYSCALL_TYPE_HEX64:
	case SYSCALL_TYPE_PAGE_OFFSET:
		syscall_print_hex(value.number, out);
		break;
	case SYSCALL_TYPE_MODE:
		syscall_print_mode(value.number, out);
		break;
	case SYSCALL_TYPE_FILE_MODE:
		syscall_print_file_mode(value.number, out);
		break;
	case SYSCALL_TYPE_SIGNAL:
		syscall_print_signal((int64_t)value.number, out);
		break;
	case SYSCALL_TYPE_IOCTL_REQUEST:
		print_ioctl_request((uint32_t)value.number, out);
		break;
	case SYSCALL_TYPE_CONSTANTS:
		syscall_print_constants(argument->set, value.number, out);
		break;
	default:
		if (argument->type >= SYSCALL_TYPE_POINTER)
			syscall_print_pointer(value.number, out);
		else if (value.is_signed)
			syscall_print_signed((int64_t)value.number, out);
		else
			syscall_print_unsigned(value.number, out);
	}
}

static void print_argv(const struct syscall_capture *capture, GString *out)
{
	bool is_cut = capture->flags & SYSCALL_CAPTURE_CUT;

	syscall_print("[", out);
	for (size_t at = 0; at < capture->size;) {
		size_t room = capture->size - at;
		size_t length = strnlen((const char *)capture->bytes + at, room);

		if (at)
			syscall_print(", ", out);
		syscall_print_quoted(capture->bytes + at, length, is_cut && length == room, out);
		at += length + 1;
	}
	if (is_cut)
		syscall_print(capture->size ? ", ..." : "...", out);
	syscall_print("]", out);
}

/* Prints the arguments that i386 passes in memory, as those of `entry`. */
static bool print_packed(const struct syscall_entry *entry, size_t count,
			 const struct syscall_capture *capture, GString *out)
{
	struct syscall_call inner = { .abi = SYSCALL_ABI_I386 };

	count = MIN(count, entry->signature.count);
	if (capture->size < count * sizeof(uint32_t))
		return false;
	for (size_t i = 0; i < count; i++)
		memcpy(&inner.args[i], capture->bytes + i * sizeof(uint32_t), sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		syscall_print(i ? ", " : "[", out);
		print_number(&inner, &entry->signature.arguments[i], out);
	}
	syscall_print("]", out);
	return true;
}

static bool print_socketcall_args(uint32_t operation, const struct syscall_capture *capture,
				  GString *out)
{
	enum { SEND = 9, RECV = 10, SEND_ARGS = 4 };
	/* send and recv are the first four arguments of sendto and recvfrom. */
	static const uint16_t equivalents[] = {
		SYS_socket,	 SYS_bind,	  SYS_connect,	  SYS_listen,	  SYS_accept,
		SYS_getsockname, SYS_getpeername, SYS_socketpair, SYS_sendto,	  SYS_recvfrom,
		SYS_sendto,	 SYS_recvfrom,	  SYS_shutdown,	  SYS_setsockopt, SYS_getsockopt,
		SYS_sendmsg,	 SYS_recvmsg,	  SYS_accept4,	  SYS_recvmmsg,	  SYS_sendmmsg,
	};

	if (operation < 1 || operation > G_N_ELEMENTS(equivalents))
		return false;
	return print_packed(&syscall_entries_x86_64[equivalents[operation - 1]],
			    operation == SEND || operation == RECV ? SEND_ARGS : SYSCALL_MAX_ARGS,
			    capture, out);
}

/* False unless the argument is a string or a buffer. */
static bool text_of(const struct syscall_argument *argument, const struct syscall_capture *capture,
		    size_t *size_ret)
{
	switch (argument->type) {
	case SYSCALL_TYPE_PATH:
	case SYSCALL_TYPE_SIZED_PATH:
	case SYSCALL_TYPE_STRING:
	case SYSCALL_TYPE_TASK_NAME:
		*size_ret = string_length(capture);
		return true;
	case SYSCALL_TYPE_BUFFER:
	case SYSCALL_TYPE_IOVEC:
		*size_ret = capture->size;
		return true;
	case SYSCALL_TYPE_ARGV:
		*size_ret = capture->size - (capture->size && !capture->bytes[capture->size - 1]);
		return true;
	default:
		return false;
	}
}

static bool print_memory(const struct syscall_call *call, const struct syscall_argument *argument,
			 const struct syscall_capture *capture, GString *out)
{
	bool is_cut = capture->flags & SYSCALL_CAPTURE_CUT;
	size_t size = 0;

	switch (argument->type) {
	case SYSCALL_TYPE_ARGV:
		print_argv(capture, out);
		return true;
	case SYSCALL_TYPE_IOVEC:
		syscall_print("[{iov_base=", out);
		syscall_print_quoted(capture->bytes, capture->size, is_cut, out);
		syscall_print((uint32_t)call->args[argument->length_slot] > 1 ? "}, ...]" : "}]",
			      out);
		return true;
	case SYSCALL_TYPE_SOCKADDR:
		return syscall_print_sockaddr(capture, out);
	case SYSCALL_TYPE_MMAP_ARGS:
		return print_packed(&syscall_entries_x86_64[SYS_mmap], SYSCALL_MAX_ARGS, capture,
				    out);
	case SYSCALL_TYPE_SOCKETCALL_ARGS:
		return print_socketcall_args((uint32_t)call->args[0], capture, out);
	case SYSCALL_TYPE_WAIT_STATUS:
		/* With WNOHANG and no child ready, the call succeeds and stores nothing. */
		return call->result > 0 &&
		       syscall_print_structure(argument->type, call->abi, capture, out);
	default:
		if (!text_of(argument, capture, &size))
			return syscall_print_structure(argument->type, call->abi, capture, out);
		syscall_print_quoted(capture->bytes, size, is_cut, out);
		return true;
	}
}

/* NULL unless the argument is an address whose memory was copied. */
static const struct syscall_capture *memory_of(const struct syscall_call *call,
					       const struct syscall_argument *argument)
{
	if (argument->type <= SYSCALL_TYPE_POINTER || !call->args[argument->slot])
		return NULL;
	return find_capture(call, argument->slot, 0);
}

void syscall_append_args(const struct syscall_call *call, GString *out)
{
	const struct syscall_signature *signature = signature_of(call);

	for (size_t i = 0; i < signature->count; i++) {
		const struct syscall_argument *argument = &signature->arguments[i];
		const struct syscall_capture *capture = memory_of(call, argument);

		if (argument->type == SYSCALL_TYPE_UNUSED)
			continue;
		if (i)
			syscall_print(", ", out);
		if (argument->label)
			syscall_print(argument->label, out);
		if (!capture || !print_memory(call, argument, capture, out))
			print_number(call, argument, out);
	}
}

static void print_error(const struct syscall_call *call, int error, GString *out)
{
	bool restarts = error == ERESTARTSYS || error == ERESTARTNOINTR ||
			error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK;
	const char *name = syscall_error_name(call);

	syscall_print(restarts ? "? " : "-1 ", out);
	if (name) {
		syscall_print(name, out);
		return;
	}
	syscall_print("(errno ", out);
	syscall_print_signed(error, out);
	syscall_print(")", out);
}

void syscall_append_result(const struct syscall_call *call, GString *out)
{
	const struct syscall_argument *result = &signature_of(call)->result;
	int error = syscall_error(call);

	if (error) {
		print_error(call, error, out);
	} else if (result->type != SYSCALL_TYPE_CONSTANTS) {
		print_number(call, result, out);
	} else {
		syscall_print_hex((uint32_t)call->result, out);
		if (!call->result && result->set != &syscall_set_open_flags)
			return;
		syscall_print(" (flags ", out);
		print_number(call, result, out);
		syscall_print(")", out);
	}
}

size_t syscall_values(const struct syscall_call *call,
		      struct syscall_value values_ret[SYSCALL_MAX_ARGS])
{
	const struct syscall_entry *entry = syscall_entry(call->abi, call->nr);
	const struct syscall_signature *full = entry ? &entry->signature : &unknown_signature;
	const struct syscall_signature *used = signature_of(call);

	for (size_t i = 0; i < full->count; i++) {
		const struct syscall_argument *argument =
			i < used->count ? &used->arguments[i] : &full->arguments[i];
		const struct syscall_capture *capture = memory_of(call, argument);

		values_ret[i] = number_of(call, argument);
		values_ret[i].is_path = argument->type == SYSCALL_TYPE_PATH ||
					argument->type == SYSCALL_TYPE_SIZED_PATH;
		values_ret[i].is_descriptor =
			argument->type == SYSCALL_TYPE_FD || argument->type == SYSCALL_TYPE_DIRFD;
		if (capture && text_of(argument, capture, &values_ret[i].text_size))
			values_ret[i].text = capture->bytes;
	}
	return full->count;
}

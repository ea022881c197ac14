#include "syscalls/structures.h"

#include "base/cursor.h"
#include "syscalls/print.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

/* A captured structure, read field by field. */
struct fields {
	const struct syscall_capture *capture;
	struct cursor cursor;
	size_t word; /* the size of a long in the call's ABI */
};

static uint64_t take(struct fields *fields, size_t size)
{
	return cursor_unsigned(&fields->cursor, size);
}

static int64_t take_signed(struct fields *fields, size_t size)
{
	uint64_t value = take(fields, size);

	return size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t take_at(struct fields *fields, size_t offset, size_t size)
{
	fields->cursor.at = fields->capture->bytes;
	fields->cursor.left = fields->capture->size;
	cursor_take(&fields->cursor, offset);
	return take(fields, size);
}

static void print_time(struct fields *fields, size_t width, const char *fraction, GString *out)
{
	syscall_print("{tv_sec=", out);
	syscall_print_signed(take_signed(fields, width), out);
	syscall_print(fraction, out);
	/* In a 64-bit time from i386, the upper half of the fraction is padding. */
	int64_t part = take_signed(fields, width);
	syscall_print_signed(fields->word == 4 ? (int32_t)part : part, out);
	syscall_print("}", out);
}

static void print_timer(struct fields *fields, size_t width, const char *fraction, GString *out)
{
	syscall_print("{it_interval=", out);
	print_time(fields, width, fraction, out);
	syscall_print(", it_value=", out);
	print_time(fields, width, fraction, out);
	syscall_print("}", out);
}

static void print_integers(struct fields *fields, size_t count, size_t width, GString *out)
{
	for (size_t i = 0; i < count; i++) {
		syscall_print(i ? ", " : "[", out);
		syscall_print_signed(take_signed(fields, width), out);
	}
	syscall_print("]", out);
}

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

static void print_sigaction(struct fields *fields, GString *out)
{
	enum { HAS_RESTORER = 0x04000000 };
	uint64_t handler = take(fields, fields->word);
	uint32_t flags = (uint32_t)take(fields, fields->word);
	uint64_t restorer = take(fields, fields->word);

	syscall_print("{sa_handler=", out);
	if (handler <= 1)
		syscall_print(handler ? "SIG_IGN" : "SIG_DFL", out);
	else
		syscall_print_hex(handler, out);
	syscall_print(", sa_mask=", out);
	print_sigset(take(fields, 8), out);
	syscall_print(", sa_flags=", out);
	syscall_print_constants(&syscall_set_sigaction_flags, flags, out);
	if (flags & HAS_RESTORER) {
		syscall_print(", sa_restorer=", out);
		syscall_print_pointer(restorer, out);
	}
	syscall_print("}", out);
}

static void print_wait_status(int status, GString *out)
{
	syscall_print("[{", out);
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
	syscall_print("]", out);
}

static void print_limit(struct fields *fields, size_t width, GString *out)
{
	uint64_t limit = take(fields, width);

	if (limit == (width == 4 ? UINT32_MAX : UINT64_MAX)) {
		syscall_print(width == 4 ? "RLIM_INFINITY" : "RLIM64_INFINITY", out);
	} else if (limit > 1024 && limit % 1024 == 0) {
		syscall_print_unsigned(limit / 1024, out);
		syscall_print("*1024", out);
	} else {
		syscall_print_unsigned(limit, out);
	}
}

static void print_rlimit(struct fields *fields, size_t width, GString *out)
{
	syscall_print("{rlim_cur=", out);
	print_limit(fields, width, out);
	syscall_print(", rlim_max=", out);
	print_limit(fields, width, out);
	syscall_print("}", out);
}

static void print_clone_args(struct fields *fields, GString *out)
{
	syscall_print("{flags=", out);
	syscall_print_constants(&syscall_set_clone_flags, take(fields, 8), out);
	syscall_print(", exit_signal=", out);
	syscall_print_signal((int64_t)take_at(fields, 32, 8), out);
	syscall_print(", stack=", out);
	syscall_print_pointer(take(fields, 8), out);
	syscall_print(", stack_size=", out);
	syscall_print_hex(take(fields, 8), out);
	syscall_print(", ...}", out);
}

static void print_open_how(struct fields *fields, GString *out)
{
	syscall_print("{flags=", out);
	syscall_print_constants(&syscall_set_open_flags, take(fields, 8), out);
	uint64_t mode = take(fields, 8);
	if (mode) {
		syscall_print(", mode=", out);
		syscall_print_mode(mode, out);
	}
	syscall_print(", resolve=", out);
	syscall_print_constants(&syscall_set_resolve_flags, take(fields, 8), out);
	syscall_print("}", out);
}

/* On i386 this is struct stat64. */
static void print_stat(struct fields *fields, GString *out)
{
	bool is_i386 = fields->word == 4;
	uint64_t mode = take_at(fields, is_i386 ? 16 : 24, 4);

	syscall_print("{st_mode=", out);
	syscall_print_file_mode(mode, out);
	if (S_ISCHR(mode) || S_ISBLK(mode)) {
		dev_t device = take_at(fields, is_i386 ? 32 : 40, 8);

		syscall_print(", st_rdev=makedev(", out);
		syscall_print_hex(major(device), out);
		syscall_print(", ", out);
		syscall_print_hex(minor(device), out);
		syscall_print(")", out);
	} else {
		syscall_print(", st_size=", out);
		syscall_print_unsigned(take_at(fields, is_i386 ? 44 : 48, 8), out);
	}
	syscall_print(", ...}", out);
}

static void print_statx(struct fields *fields, GString *out)
{
	enum { HAS_TYPE_OR_MODE = 0x3, HAS_SIZE = 0x200 };
	uint64_t filled = take(fields, 4);

	syscall_print("{", out);
	if (filled & HAS_TYPE_OR_MODE) {
		syscall_print("stx_mode=", out);
		syscall_print_file_mode(take_at(fields, 28, 2), out);
		syscall_print(", ", out);
	}
	if (filled & HAS_SIZE) {
		syscall_print("stx_size=", out);
		syscall_print_unsigned(take_at(fields, 40, 8), out);
		syscall_print(", ", out);
	}
	syscall_print("...}", out);
}

static void print_epoll_event(struct fields *fields, GString *out)
{
	syscall_print("{events=", out);
	syscall_print_constants(&syscall_set_epoll_events, take(fields, 4), out);
	syscall_print(", data=", out);
	syscall_print_hex(take(fields, 8), out);
	syscall_print("}", out);
}

static void print_pollfds(struct fields *fields, GString *out)
{
	do {
		syscall_print(fields->cursor.left < fields->capture->size ? ", {fd=" : "[{fd=",
			      out);
		syscall_print_signed(take_signed(fields, 4), out);
		syscall_print(", events=", out);
		/* The upper half is revents, which means nothing at entry. */
		syscall_print_constants(&syscall_set_poll_events, take(fields, 4) & 0xffff, out);
		syscall_print("}", out);
	} while (fields->cursor.left);
	syscall_print(fields->capture->flags & SYSCALL_CAPTURE_CUT ? ", ...]" : "]", out);
}

static bool print_by_type(enum syscall_type type, struct fields *fields, GString *out)
{
	switch (type) {
	case SYSCALL_TYPE_TIMESPEC:
		print_time(fields, fields->word, ", tv_nsec=", out);
		return true;
	case SYSCALL_TYPE_TIMESPEC64:
		print_time(fields, 8, ", tv_nsec=", out);
		return true;
	case SYSCALL_TYPE_TIMEVAL:
		print_time(fields, fields->word, ", tv_usec=", out);
		return true;
	case SYSCALL_TYPE_ITIMERSPEC:
		print_timer(fields, fields->word, ", tv_nsec=", out);
		return true;
	case SYSCALL_TYPE_ITIMERSPEC64:
		print_timer(fields, 8, ", tv_nsec=", out);
		return true;
	case SYSCALL_TYPE_ITIMERVAL:
		print_timer(fields, fields->word, ", tv_usec=", out);
		return true;
	case SYSCALL_TYPE_SOCKET_OPTION:
		/* Most options are one int; the start of a longer one would mislead. */
		print_integers(fields, 1, 4, out);
		return !(fields->capture->flags & SYSCALL_CAPTURE_CUT);
	case SYSCALL_TYPE_INT_AT:
		print_integers(fields, 1, 4, out);
		return true;
	case SYSCALL_TYPE_INT64_AT:
		print_integers(fields, 1, 8, out);
		return true;
	case SYSCALL_TYPE_FD_PAIR:
		print_integers(fields, 2, 4, out);
		return true;
	case SYSCALL_TYPE_SIGSET:
		print_sigset(take(fields, 8), out);
		return true;
	case SYSCALL_TYPE_SIGACTION:
		print_sigaction(fields, out);
		return true;
	case SYSCALL_TYPE_WAIT_STATUS:
		print_wait_status((int)take(fields, 4), out);
		return true;
	case SYSCALL_TYPE_RLIMIT:
		print_rlimit(fields, fields->word, out);
		return true;
	case SYSCALL_TYPE_RLIMIT64:
		print_rlimit(fields, 8, out);
		return true;
	case SYSCALL_TYPE_CLONE_ARGS:
		print_clone_args(fields, out);
		return true;
	case SYSCALL_TYPE_OPEN_HOW:
		print_open_how(fields, out);
		return true;
	case SYSCALL_TYPE_STAT:
		print_stat(fields, out);
		return true;
	case SYSCALL_TYPE_STATX:
		print_statx(fields, out);
		return true;
	case SYSCALL_TYPE_EPOLL_EVENT:
		print_epoll_event(fields, out);
		return true;
	case SYSCALL_TYPE_POLLFDS:
		print_pollfds(fields, out);
		return true;
	default:
		return false;
	}
}

bool syscall_print_structure(enum syscall_type type, enum syscall_abi abi,
			     const struct syscall_capture *capture, GString *out)
{
	struct fields fields = { capture, cursor_over(capture->bytes, capture->size),
				 abi == SYSCALL_ABI_I386 ? 4 : 8 };
	size_t start = out->len;

	if (print_by_type(type, &fields, out) && !fields.cursor.overrun)
		return true;
	g_string_truncate(out, start);
	return false;
}

/* The tables that generate_tables.py makes from data/. Private to this folder. */
#pragma once

#include "syscalls/call.h"
#include "syscalls/capture_plan.h"

enum { SYSCALL_ERROR_LIMIT = 532, SYSCALL_SIGNAL_LIMIT = 65 };
/* A result from -1 down to minus this is an error. */
enum { SYSCALL_MAX_ERROR = 4095 };

/* The types that signatures.txt describes. */
enum syscall_type {
	SYSCALL_TYPE_UNUSED,
	SYSCALL_TYPE_NEVER,
	SYSCALL_TYPE_INT,
	SYSCALL_TYPE_UINT,
	SYSCALL_TYPE_LONG,
	SYSCALL_TYPE_ULONG,
	SYSCALL_TYPE_HEX,
	SYSCALL_TYPE_HEXLONG,
	SYSCALL_TYPE_HEX64,
	SYSCALL_TYPE_OFFSET,
	SYSCALL_TYPE_OFFSET_PAIR,
	SYSCALL_TYPE_HIGH_LOW_OFFSET,
	SYSCALL_TYPE_PAGE_OFFSET,
	SYSCALL_TYPE_FD,
	SYSCALL_TYPE_DIRFD,
	SYSCALL_TYPE_ID,
	SYSCALL_TYPE_ID16,
	SYSCALL_TYPE_MODE,
	SYSCALL_TYPE_FILE_MODE,
	SYSCALL_TYPE_SIGNAL,
	SYSCALL_TYPE_IOCTL_REQUEST,
	SYSCALL_TYPE_CONSTANTS,
	/* This and all that follow are addresses. */
	SYSCALL_TYPE_POINTER,
	SYSCALL_TYPE_PATH,
	SYSCALL_TYPE_SIZED_PATH,
	SYSCALL_TYPE_STRING,
	SYSCALL_TYPE_TASK_NAME,
	SYSCALL_TYPE_BUFFER,
	SYSCALL_TYPE_IOVEC,
	SYSCALL_TYPE_ARGV,
	SYSCALL_TYPE_SOCKADDR,
	SYSCALL_TYPE_SOCKET_OPTION,
	SYSCALL_TYPE_POLLFDS,
	SYSCALL_TYPE_CLONE_ARGS,
	SYSCALL_TYPE_EPOLL_EVENT,
	SYSCALL_TYPE_FD_PAIR,
	SYSCALL_TYPE_INT_AT,
	SYSCALL_TYPE_INT64_AT,
	SYSCALL_TYPE_ITIMERSPEC,
	SYSCALL_TYPE_ITIMERSPEC64,
	SYSCALL_TYPE_ITIMERVAL,
	SYSCALL_TYPE_MMAP_ARGS,
	SYSCALL_TYPE_OPEN_HOW,
	SYSCALL_TYPE_RLIMIT,
	SYSCALL_TYPE_RLIMIT64,
	SYSCALL_TYPE_SIGACTION,
	SYSCALL_TYPE_SIGSET,
	SYSCALL_TYPE_SOCKETCALL_ARGS,
	SYSCALL_TYPE_STAT,
	SYSCALL_TYPE_STATX,
	SYSCALL_TYPE_TIMESPEC,
	SYSCALL_TYPE_TIMESPEC64,
	SYSCALL_TYPE_TIMEVAL,
	SYSCALL_TYPE_WAIT_STATUS,
};

enum syscall_class {
	SYSCALL_CLASS_FILE = 1 << 0,
	SYSCALL_CLASS_DESC = 1 << 1,
	SYSCALL_CLASS_NETWORK = 1 << 2,
	SYSCALL_CLASS_PROCESS = 1 << 3,
	SYSCALL_CLASS_MEMORY = 1 << 4,
	SYSCALL_CLASS_SIGNAL = 1 << 5,
	SYSCALL_CLASS_IPC = 1 << 6,
	SYSCALL_CLASS_CREDS = 1 << 7,
	SYSCALL_CLASS_CLOCK = 1 << 8,
};

/* Names every number whose bits under `mask` equal `value`. */
struct syscall_constant {
	const char *name;
	size_t name_length;
	uint64_t mask, value;
};

struct syscall_set {
	const struct syscall_constant *members;
	size_t count;
};

struct syscall_argument {
	const struct syscall_set *set; /* for SYSCALL_TYPE_CONSTANTS */
	const char *label;	       /* `flags=`, or NULL */
	uint8_t type;
	/* Indexes into the call's `args`. A split value also takes the one after `slot`. */
	uint8_t slot, length_slot;
};

struct syscall_signature {
	struct syscall_argument arguments[SYSCALL_MAX_ARGS];
	struct syscall_argument result;
	size_t count;
};

/* The signature that holds when (args[slot] & mask) == value. */
struct syscall_variant {
	uint32_t slot, mask, value;
	struct syscall_signature signature;
};

struct syscall_entry {
	const char *name; /* NULL for an unassigned number */
	struct syscall_signature signature;
	const struct syscall_variant *variants;
	uint16_t variant_count;
	uint16_t classes;
	struct syscall_plan plan;
};

extern const struct syscall_entry syscall_entries_x86_64[SYSCALL_NR_LIMIT];
extern const struct syscall_entry syscall_entries_i386[SYSCALL_NR_LIMIT];
extern const char *const syscall_error_names[SYSCALL_ERROR_LIMIT];
extern const char *const syscall_signal_names[SYSCALL_SIGNAL_LIMIT];

/* The sets that code refers to; the others are reached through signatures. */
extern const struct syscall_set syscall_set_clone_flags, syscall_set_epoll_events,
	syscall_set_error, syscall_set_family, syscall_set_file_type, syscall_set_ioctl_request,
	syscall_set_open_flags, syscall_set_poll_events, syscall_set_resolve_flags,
	syscall_set_sigaction_flags;

/* NULL for an unknown number. */
static inline const struct syscall_entry *syscall_entry(enum syscall_abi abi, int64_t nr)
{
	if (nr < 0 || nr >= SYSCALL_NR_LIMIT)
		return NULL;
	const struct syscall_entry *entry =
		abi == SYSCALL_ABI_I386 ? &syscall_entries_i386[nr] : &syscall_entries_x86_64[nr];
	return entry->name ? entry : NULL;
}

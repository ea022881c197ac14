/* A system call's arguments as values, which text and JSON are both made from. */
#pragma once

#include "syscalls/call.h"

#include <glib.h>

enum syscall_format {
	/* Numbers. Those up to FD are signed. */
	SYSCALL_FORMAT_SIGNED,
	SYSCALL_FORMAT_ID,
	SYSCALL_FORMAT_HIGH_LOW,
	SYSCALL_FORMAT_READY,
	SYSCALL_FORMAT_NEVER,
	SYSCALL_FORMAT_SIGNAL,
	SYSCALL_FORMAT_DIRFD,
	SYSCALL_FORMAT_FD,
	SYSCALL_FORMAT_UNSIGNED,
	SYSCALL_FORMAT_HEX,
	SYSCALL_FORMAT_PAGES,
	SYSCALL_FORMAT_POINTER,
	SYSCALL_FORMAT_MODE,
	SYSCALL_FORMAT_FILE_MODE,
	SYSCALL_FORMAT_DEVICE,
	SYSCALL_FORMAT_SIGSET,
	SYSCALL_FORMAT_IOCTL_REQUEST,
	SYSCALL_FORMAT_CONSTANTS,
	SYSCALL_FORMAT_WAIT_STATUS,
	SYSCALL_FORMAT_LIMIT,
	SYSCALL_FORMAT_PORT,
	SYSCALL_FORMAT_IPV4,
	/* Bytes. */
	SYSCALL_FORMAT_BUFFER,
	SYSCALL_FORMAT_STRING,
	SYSCALL_FORMAT_PATH,
	SYSCALL_FORMAT_LOCAL_PATH,
	SYSCALL_FORMAT_IPV6,
	/* Bytes that become arrays. */
	SYSCALL_FORMAT_ARGV,
	SYSCALL_FORMAT_FD_SET,
	SYSCALL_FORMAT_CPU_SET,
	SYSCALL_FORMAT_NODE_SET,
};

enum syscall_value_kind {
	SYSCALL_VALUE_NUMBER,
	SYSCALL_VALUE_BYTES,
	SYSCALL_VALUE_ARRAY,
	SYSCALL_VALUE_STRUCT,
};

/* Values lie in one array, each followed by those that it holds. */
struct syscall_value {
	/* A field's name, or NULL. */
	const char *name;
	const struct syscall_set *set;
	/* Narrowed or sign-extended as its type demands. */
	uint64_t number;
	/* The pointer through which it was found, or 0. */
	uint64_t address;
	/* If `has_changed`: what the number was at entry. */
	uint64_t earlier;
	/* Raw, and without a string's NUL. For a descriptor: its path, or NULL. */
	const uint8_t *bytes;
	/* Of `bytes`; for another number, its width. */
	uint32_t size;
	/* How many values follow that are inside this one. */
	uint32_t descendants;
	uint8_t kind, format;
	/* There was more than was recorded. */
	bool is_cut;
	/* A structure has fields that text leaves out. */
	bool is_abridged;
	bool has_changed;
	/* A number in memory that the kernel has written. */
	bool is_output;
	/* Bytes that stand where the tables expect a number, since their length does not fit it. */
	bool is_undecoded;
};

static inline const struct syscall_value *syscall_value_next(const struct syscall_value *value)
{
	return value + 1 + value->descendants;
}

static inline bool syscall_format_is_signed(enum syscall_format format)
{
	return format <= SYSCALL_FORMAT_FD;
}

static inline bool syscall_value_is_descriptor(const struct syscall_value *value)
{
	return value->kind == SYSCALL_VALUE_NUMBER &&
	       (value->format == SYSCALL_FORMAT_FD || value->format == SYSCALL_FORMAT_DIRFD);
}

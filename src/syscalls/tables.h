/* The tables that generate_tables.py makes from data/. Private to this folder. */
#pragma once

#include "syscalls/call.h"
#include "syscalls/value.h"

enum { SYSCALL_ERROR_LIMIT = 532, SYSCALL_SIGNAL_LIMIT = 65 };
/* A result from -1 down to minus this is an error. */
enum { SYSCALL_MAX_ERROR = 4095 };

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

enum syscall_kind {
	SYSCALL_KIND_NUMBER,
	SYSCALL_KIND_BYTES,
	SYSCALL_KIND_POINTER,
	SYSCALL_KIND_ARRAY,
	SYSCALL_KIND_STRUCT,
};

enum syscall_direction {
	SYSCALL_IN,
	SYSCALL_IN_OUT,
	SYSCALL_OUT,
	SYSCALL_OUT_IF_POSITIVE,
	SYSCALL_OUT_IF_INTERRUPTED,
};

/* data/structures.txt says what these mean. */
enum syscall_field_flag {
	SYSCALL_FIELD_HIDDEN = 1 << 0,
	SYSCALL_FIELD_OPTIONAL = 1 << 1,
	SYSCALL_FIELD_NEEDED = 1 << 2,
	SYSCALL_FIELD_HAS_LENGTH = 1 << 3,
	SYSCALL_FIELD_LENGTH_BEHIND_POINTER = 1 << 4,
	/* The length is the room at entry, and at exit what the kernel had to give. */
	SYSCALL_FIELD_LENGTH_CHANGES = 1 << 5,
};

struct syscall_field {
	const char *name; /* or NULL */
	const struct syscall_type *type;
	/* If not NULL, the number that stands for it with SYSCALL_DETAIL_PLAIN. */
	const struct syscall_type *plain_type;
	uint16_t offset, length_offset;
	uint8_t direction, flags;
};

/* The type that holds when the masked fields have the values. An unused condition is all 0. */
struct syscall_variant {
	struct syscall_condition {
		uint32_t mask, value;
		uint16_t offset, size;
	} conditions[2];
	const struct syscall_type *type;
};

/*
 * A signature is a structure whose fields lie in the argument registers, a word each, with the
 * result after them. Its `element` has the result as its first field, and then the notes.
 */
struct syscall_type {
	const struct syscall_set *set; /* for SYSCALL_FORMAT_CONSTANTS */
	/* What a pointer leads to, or an array holds. */
	const struct syscall_type *element;
	const struct syscall_field *fields;
	const struct syscall_variant *variants;
	uint16_t field_count, variant_count;
	/* Bytes and arrays of size 0 take all that there is. With less than the least, none is
	 * shown.
	 */
	uint16_t size, least_size;
	/* For elements that vary in size; otherwise 0. */
	uint8_t record_length_offset, record_length_size, alignment;
	uint8_t kind, format;
	/* It says how much the kernel put into it, and so is only room until then. */
	bool has_total;
};

struct syscall_entry {
	const char *name; /* NULL for an unassigned number */
	const struct syscall_type *signature;
	uint16_t classes;
	bool returns;
};

extern const struct syscall_entry syscall_entries_x86_64[SYSCALL_NR_LIMIT];
extern const struct syscall_entry syscall_entries_i386[SYSCALL_NR_LIMIT];
extern const struct syscall_type *const syscall_unknown_x86_64, *const syscall_unknown_i386;
extern const char *const syscall_error_names[SYSCALL_ERROR_LIMIT];
extern const char *const syscall_signal_names[SYSCALL_SIGNAL_LIMIT];

/* The sets that code refers to; the others are reached through signatures. */
extern const struct syscall_set syscall_set_error, syscall_set_ioctl_request;

/* NULL for an unknown number. */
static inline const struct syscall_entry *syscall_entry(enum syscall_abi abi, int64_t nr)
{
	if (nr < 0 || nr >= SYSCALL_NR_LIMIT)
		return NULL;
	const struct syscall_entry *entry =
		abi == SYSCALL_ABI_I386 ? &syscall_entries_i386[nr] : &syscall_entries_x86_64[nr];
	return entry->name ? entry : NULL;
}

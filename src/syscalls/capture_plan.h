/*
 * What a recorder copies from the program for each system call, and the form of the copies. BPF
 * programs include this header too, so it needs no C library.
 */
#pragma once

#include <linux/types.h>

enum {
	/* Every known number, in either ABI, is below this. */
	SYSCALL_NR_LIMIT = 512,
	SYSCALL_MAX_ARGS = 6,
	/* The most that -s may ask for. */
	CAPTURE_STRING_LIMIT_MAX = 1 << 20,
	/* Captures are handed on in batches of at most this size. */
	CAPTURE_BATCH_BYTES = 16000,
	/* The most that is read at once, and the longest path. */
	CAPTURE_PIECE_BYTES = 4096,
};

/*
 * A batch is a run of these, unaligned, each followed by `size` bytes. Text that an argument points
 * to is filed under that argument, and all other memory under its address.
 */
struct capture_header {
	__u16 size;
	/* SYSCALL_MAX_ARGS stands for the result. */
	__u8 argument;
	__u8 flags;
};

/* As `argument`: the bytes begin with the 64-bit address, or with the descriptor's number. */
enum { CAPTURE_BY_ADDRESS = 7 };

enum syscall_capture_flag {
	/* There was more than was copied. */
	SYSCALL_CAPTURE_CUT = 1 << 0,
	/* The bytes are the path behind a descriptor, not memory. */
	SYSCALL_CAPTURE_DESCRIPTOR_PATH = 1 << 1,
	/* The kernel has written them. Files of the first release never say so. */
	SYSCALL_CAPTURE_OUTPUT = 1 << 2,
	/* They go on from the last capture of the previous batch, and have no address. */
	SYSCALL_CAPTURE_CONTINUED = 1 << 3,
};

enum capture_kind {
	/* `most` elements, or as many as the length says. */
	CAPTURE_BYTES,
	/* Up to a NUL, which is left out. */
	CAPTURE_STRING,
	/* An array of strings that ends with NULL. The capture is the strings, each with its NUL.
	 */
	CAPTURE_ARGV,
	/* The path behind the descriptor at `pointer_at`. */
	CAPTURE_DESCRIPTOR,
};

enum capture_when {
	CAPTURE_AT_ENTRY,
	/* The others are at exit, with the arguments as they were at entry. */
	CAPTURE_IF_SUCCESSFUL,
	CAPTURE_IF_POSITIVE,
	CAPTURE_IF_INTERRUPTED,
};

enum capture_step_flag {
	/* Without it, the step only leads to its children. */
	CAPTURE_STEP_COPIES = 1 << 0,
	CAPTURE_STEP_BY_ADDRESS = 1 << 1,
	/* -s raises `most`. */
	CAPTURE_STEP_FOLLOWS_LIMIT = 1 << 2,
	/* Asking for the paths of descriptors raises it. */
	CAPTURE_STEP_HAS_DESCRIPTORS = 1 << 3,
	/* At `length_at` is the address of a 32-bit length. */
	CAPTURE_STEP_LENGTH_BEHIND_POINTER = 1 << 4,
	CAPTURE_STEP_LENGTH_IN_BITS = 1 << 5,
	/* The length is at most what is left of the total, which starts as the result. */
	CAPTURE_STEP_CAPPED = 1 << 6,
	/* Each element has a 32-bit total of its own, at `total_at`. */
	CAPTURE_STEP_HAS_TOTAL = 1 << 7,
	/* The call does not change the memory, so it can be read at exit if not at entry. */
	CAPTURE_STEP_MAY_BE_LATE = 1 << 8,
};

/* Follows one pointer. Its children are then taken for each element that it leads to. */
struct capture_step {
	/* Numbers of arguments; in a child, offsets in the parent's element. */
	__u16 pointer_at, length_at;
	__u16 total_at;
	__u16 element_size, most;
	__u16 first_child;
	__u16 flags;
	__u8 child_count;
	__u8 length_size; /* 0 if there is no length */
	__u8 kind, when;
};

/* A call has the steps of its first choice whose conditions hold. Its last has none. */
struct capture_choice {
	struct {
		__u32 mask, value;
	} conditions[2];
	__u8 arguments[2];
	__u16 first_step;
	__u8 step_count;
	/* So many of the first steps are for the paths of descriptors. */
	__u8 leading_descriptors;
};

/* How far the plan of one entry or exit has been carried out. See capture_machine.h. */
struct capture_state {
	/* The result follows the arguments. */
	__u64 args[8];
	__u32 string_limit;
	__u8 word_size, is_exit, wants_paths;
	/* A bit for each of the call's own steps that could not be taken at entry. */
	__u32 unread_steps;
	/* The batch so far. */
	__u32 used, count;

	/* The rest is the machine's own. */
	__u32 phase, choice, depth;
	__s32 budget;
	__u64 total;
	/* The first is for the arguments, and each later one for an array of elements. */
	struct capture_frame {
		__u64 element;
		__u32 elements_left;
		__u16 parent, first_step, next_step, end_step;
	} frames[4];
	/* The capture being copied. `open` is where its header is, plus one; or 0. */
	__u64 address, argv;
	__u32 left, open;
	__u8 argument, flags, is_output, is_cut;
};

/* So much is copied at an entry or an exit, counting four bytes for each move of the machine. */
static inline __u32 capture_budget(__u32 string_limit)
{
	return (128 << 10) + 2 * string_limit;
}

/* What the BPF program and the recorder agree on. Both include this header. */
#pragma once

#include "syscalls/capture_plan.h"

enum syscall_bpf_scope {
	/* The process in `roots` from its next exec on, and its descendants. */
	SYSCALL_BPF_SCOPE_COMMAND,
	/* The processes or threads in `roots`, and whatever they start. */
	SYSCALL_BPF_SCOPE_TASKS,
	/* Whoever is in one of the cgroups in `roots`, or below. */
	SYSCALL_BPF_SCOPE_CGROUPS,
	SYSCALL_BPF_SCOPE_EVERYONE,
};

/* Sets a tid apart from a pid in `roots`. */
#define SYSCALL_BPF_ROOT_THREAD (1ULL << 32)

/* Fixed when the program is loaded, so the kernel drops the code that they do not need. */
struct syscall_bpf_settings {
	/* All pids are those of this pid namespace, given by its inode. */
	__u32 pid_namespace;
	__u32 own_pid;
	__u32 string_limit;
	/* Of each of the program's own rings, a power of two. With 0, perf's rings are used. */
	__u32 ring_bytes;
	__u8 scope; /* enum syscall_bpf_scope */
	/* Stacks need the program's own rings. */
	__u8 stacks, descriptor_paths, cgroup_changes;
	/* Only the CPUs that are set in the map `cpus`. */
	__u8 some_cpus;
	/* The map `triggers` has entries. */
	__u8 has_triggers;
};

/* The map `rules` has flags for each call: x86-64 numbers, i386 ones, then all others. */
enum { SYSCALL_BPF_OTHER_RULE = 2 * SYSCALL_NR_LIMIT, SYSCALL_BPF_RULES };

enum syscall_bpf_rule_flag {
	SYSCALL_BPF_SELECTED = 1 << 0,
	/* Its plan may have something to copy then. */
	SYSCALL_BPF_COPIES_AT_ENTRY = 1 << 1,
	SYSCALL_BPF_COPIES_AT_EXIT = 1 << 2,
};

/* A key of the map `triggers`: a rule's index, and an errno or 0 for the call's entry. */
struct syscall_bpf_trigger {
	__u32 rule, error;
};

enum syscall_bpf_record_kind {
	SYSCALL_BPF_ENTRY,
	SYSCALL_BPF_EXIT,
	/* Laid out as an entry: where a thread stands when a signal makes it dump core. */
	SYSCALL_BPF_CRASH,
	SYSCALL_BPF_SIGNAL,
	SYSCALL_BPF_EXIT_STATUS,
	SYSCALL_BPF_CGROUP,
	/* The thread has gained privileges, and is traced no further. */
	SYSCALL_BPF_HIDDEN,
	/* The page at `value` has been made executable. Its bytes follow the header. */
	SYSCALL_BPF_CODE_PAGE,
};

enum syscall_bpf_record_flag {
	/* The call has the i386 numbers; the code is 32-bit code. */
	SYSCALL_BPF_I386_CALL = 1 << 0,
	SYSCALL_BPF_32_BIT_CODE = 1 << 1,
	/* The exec that starts the command, whose caller is the recorder's own code. */
	SYSCALL_BPF_LAUNCH = 1 << 2,
	SYSCALL_BPF_STACK_WANTED = 1 << 3,
	/* It brings a batch of captures and no registers, and the entry or exit itself is still to
	   come. */
	SYSCALL_BPF_MORE_FOLLOWS = 1 << 4,
};

/* The raw part of a sample. */
struct syscall_bpf_header {
	/* Filled in by the kernel. Counting it as ours aligns what follows. */
	__u32 raw_size;
	__u8 kind, flags;
	/* The size of a batch of captures. */
	__u16 capture_bytes;
	__s32 pid, tid;
	/* How many of this thread's records were dropped since its last. */
	__u32 lost;
	/* A syscall's number. */
	__s32 number;
	__u32 capture_count, earlier_batches;
	/* A syscall's result, or an event's value. */
	__u64 value;
};

/* Any other event is a header alone. */
struct syscall_bpf_signal {
	struct syscall_bpf_header header;
	/* The kernel's siginfo, which is the start of the one that 64-bit programs know. */
	struct {
		__s32 number, rest[11];
	} info;
	__u64 ip;
};

/* The start of the kernel's struct pt_regs, whose layout ptrace has made an ABI. */
struct syscall_bpf_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp;
};

enum {
	/* A perf record's size has 16 bits. */
	SYSCALL_BPF_RECORD_MAX = 65536 - 128,
	SYSCALL_BPF_CAPTURES_MAX = 16384,
	/* Entries, exits and crashes each have a workspace on every CPU. */
	SYSCALL_BPF_WORKSPACES_PER_CPU = 3,
	SYSCALL_BPF_STACK_PIECES = 2,
	SYSCALL_BPF_CHUNK_BYTES = 64,
	SYSCALL_BPF_PAGE_BYTES = 4096,
	SYSCALL_BPF_MIRROR_BYTES = 65536,
};

/*
 * The captures follow, then the changes to the stack. An exit is a header and captures alone.
 *
 * For each ring and piece, both sides keep a mirror of what was last sent, indexed by the low bits
 * of its address. A piece is widened to whole chunks, and for each page of it comes a word with a
 * bit for each chunk that differs from the mirror, and then those chunks.
 */
struct syscall_bpf_entry {
	struct syscall_bpf_header header;
	struct syscall_bpf_registers registers;
	/* The first piece starts at the stack pointer. */
	__u64 second_address;
	struct {
		/* What could not be read is zeros, and `size` leaves that out at the end. */
		__u16 span, size;
	} pieces[SYSCALL_BPF_STACK_PIECES];
};

/* In the program's own rings, this precedes each header. It is laid out as a sample of perf's. */
struct syscall_bpf_sample {
	__u32 type;
	__u16 misc, size;
	__u64 id, ip;
	__s32 pid, tid;
	__u64 time; /* the kernel's CLOCK_MONOTONIC */
	__u32 cpu, reserved;
};

/*
 * A ring is a run of values of the map `segments`, since Linux 5.15 allows none above 4 MiB. A
 * record never wraps: it runs on into the overhang of the segment that it begins in.
 */
enum {
	SYSCALL_BPF_SAMPLE_TYPE = 9,
	SYSCALL_BPF_SEGMENT_BYTES = 1 << 20,
	SYSCALL_BPF_OVERHANG_BYTES = 72 << 10,
};

/* A value of the map `rings`, by CPU. The head and the tail are where perf's first page has them.
 */
struct syscall_bpf_ring {
	union {
		struct {
			__u32 first_segment, mirror, is_held;
		};
		__u8 padding[1024];
	};
	__u64 head, tail;
};

/* After so many bytes, a ring's positions repeat. */
static inline __u64 syscall_bpf_ring_span(__u64 ring_bytes)
{
	return ring_bytes < SYSCALL_BPF_SEGMENT_BYTES ? SYSCALL_BPF_SEGMENT_BYTES : ring_bytes;
}

/* A record is begun only while fewer bytes than this are unread. */
static inline __u64 syscall_bpf_ring_room(__u64 ring_bytes)
{
	return ring_bytes < SYSCALL_BPF_SEGMENT_BYTES ? ring_bytes
						      : ring_bytes - SYSCALL_BPF_OVERHANG_BYTES;
}

/* A value of the map `losses`, by tid: drops that no later record has reported yet. */
struct syscall_bpf_loss {
	__s32 pid;
	__u32 count;
};

static inline void syscall_bpf_arguments(const volatile struct syscall_bpf_registers *registers,
					 int is_i386, __u64 ret[6])
{
	if (is_i386) {
		ret[0] = (__u32)registers->bx;
		ret[1] = (__u32)registers->cx;
		ret[2] = (__u32)registers->dx;
		ret[3] = (__u32)registers->si;
		ret[4] = (__u32)registers->di;
		ret[5] = (__u32)registers->bp;
	} else {
		ret[0] = registers->di;
		ret[1] = registers->si;
		ret[2] = registers->dx;
		ret[3] = registers->r10;
		ret[4] = registers->r8;
		ret[5] = registers->r9;
	}
}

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
	__u8 scope; /* enum syscall_bpf_scope */
	__u8 stacks, descriptor_paths, cgroup_changes;
	/* Only the CPUs that are set in the map `cpus`. */
	__u8 some_cpus;
	/* The map `triggers` has entries. */
	__u8 has_triggers;
};

/* The map `rules` says which calls to record: x86-64 numbers, i386 ones, then all others. */
enum { SYSCALL_BPF_OTHER_RULE = 2 * SYSCALL_NR_LIMIT, SYSCALL_BPF_RULES };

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
	/* It brings just a batch of captures, and the entry or exit itself is still to come. */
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

/* The captures follow, then the pieces of the stack. An exit is a header and captures alone. */
struct syscall_bpf_entry {
	struct syscall_bpf_header header;
	struct syscall_bpf_registers registers;
	/* The first piece starts at the stack pointer. */
	__u64 second_address;
	__u32 stack_bytes[2];
};

enum {
	/* A perf record's size has 16 bits. */
	SYSCALL_BPF_RECORD_MAX = 65536 - 128,
	SYSCALL_BPF_CAPTURES_MAX = 16384,
	/* Entries, exits and crashes each have a workspace on every CPU. */
	SYSCALL_BPF_WORKSPACES_PER_CPU = 3,
};

/* A value of the map `losses`, by tid: drops that no later record has reported yet. */
struct syscall_bpf_loss {
	__s32 pid;
	__u32 count;
};

static inline void syscall_bpf_arguments(const struct syscall_bpf_registers *registers, int is_i386,
					 __u64 ret[6])
{
	ret[0] = is_i386 ? (__u32)registers->bx : registers->di;
	ret[1] = is_i386 ? (__u32)registers->cx : registers->si;
	ret[2] = is_i386 ? (__u32)registers->dx : registers->dx;
	ret[3] = is_i386 ? (__u32)registers->si : registers->r10;
	ret[4] = is_i386 ? (__u32)registers->di : registers->r8;
	ret[5] = is_i386 ? (__u32)registers->bp : registers->r9;
}

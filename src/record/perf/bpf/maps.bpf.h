/*
 * The program's memory. The recorder sizes the maps that have no size here.
 *
 * Functions with loops are global and take a workspace's number rather than its address. The
 * verifier then checks each once, instead of once for every path to it, which keeps loading fast.
 */
#pragma once

#include "record/perf/bpf/kernel.bpf.h"
#include "record/perf/bpf/protocol.h"

const volatile struct syscall_bpf_settings settings SEC(".rodata.settings");

/* It reads `settings`. */
#include "base/descriptor_words.h"

/* Set by the recorder once it is ready for records. */
volatile __u32 running SEC(".data.running");

/* Only traced threads have one. */
struct traced_thread {
	__s32 pid, tid; /* 0 until needed */
	__u32 lost;
	/* The call in progress. */
	__s32 number;
	__u64 args[6];
	bool in_call, is_i386;
	/* An exit has been seen, and no entry since. */
	bool is_between_calls;
	/* As in struct capture_state. */
	__u32 unread_steps;
	/* The call has replaced the program; and did so through an interpreter. */
	bool has_execed, is_script;
	bool is_hidden;
	__u64 cgroup;
	/* Where the stack pointer was when the thread began, or 0. */
	__u64 stack_top;
	/* The alternate stack, and the stack pointer, when a signal last came from outside it. */
	__u64 alternate_base, alternate_size, interrupted_sp;
};

enum { PATH_BYTES = 4096, NAME_BYTES = 256 };

/* A path is put together from its end. */
struct path_walk {
	void *dentry, *mount, *root_dentry, *root_mount;
	__u32 start;
	char text[PATH_BYTES + NAME_BYTES];
};

/* Where a record is put together: a key of `segments`, and the ring's position if there is one. */
struct place {
	__u32 segment, position;
};

/*
 * The state of a record in the making. A program can be preempted, but the kernel does not enter it
 * twice on one CPU, so one workspace for each program and CPU is enough.
 */
struct workspace {
	struct syscall_bpf_header header;
	struct place place;
	/* Offsets in the record: where the captures begin, and its end so far. */
	__u32 captures_at, used;
	struct capture_state capture;
	struct path_walk path;
	struct descriptor_words words;
};

/* Whoever holds a ring may use its mirror. See struct syscall_bpf_entry. */
struct mirror {
	__u64 page[PAGE_BYTES / 8];
	/* The verifier allows for a whole page after the last chunk. */
	__u64 pieces[(SYSCALL_BPF_STACK_PIECES * SYSCALL_BPF_MIRROR_BYTES + PAGE_BYTES) / 8];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct traced_thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct mirror);
} mirrors SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct syscall_bpf_ring);
} rings SEC(".maps");

/* Without rings, each workspace has one, which is just an overhang. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, SYSCALL_BPF_OVERHANG_BYTES);
} segments SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SYSCALL_BPF_RULES);
	__type(key, __u32);
	__type(value, __u8);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct syscall_bpf_trigger);
	__type(value, __u8);
} triggers SEC(".maps");

/* Wakes the recorder for a trigger, and when one of the program's own rings begins to fill. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} alarm SEC(".maps");

/* The pids, tids or cgroup ids that the scope starts from. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u8);
} roots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u8);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 8192);
	__type(key, __s32);
	__type(value, struct syscall_bpf_loss);
} losses SEC(".maps");

/* Drops that belong to no thread, because the kernel had no memory for its state. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} stray_losses SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} perf_rings SEC(".maps");

static __always_inline struct workspace *workspace_at(__u32 index)
{
	return bpf_map_lookup_elem(&workspaces, &index);
}

static __always_inline void count_stray_loss(__u64 count)
{
	__u32 only = 0;
	__u64 *total = bpf_map_lookup_elem(&stray_losses, &only);
	if (total)
		__sync_fetch_and_add(total, count);
}

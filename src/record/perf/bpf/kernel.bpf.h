/* The few kernel fields that the program reads. libbpf finds their offsets when it loads it. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	__u32 i_rdev;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct qstr {
	__u32 len;
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
};

struct fdtable {
	unsigned max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root, pwd;
};

struct mm_struct {
	unsigned long start_code, end_code, start_stack, arg_start, arg_end, env_end;
};

struct linux_binprm {
	const char *filename, *interp;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
};

struct thread_info {
	__u32 status;
};

struct thread_struct {
	unsigned long fsbase;
};

struct seccomp {
	int mode;
};

struct task_struct {
	struct thread_info thread_info;
	struct thread_struct thread;
	struct mm_struct *mm;
	int exit_code;
	struct seccomp seccomp;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct fs_struct *fs;
	struct files_struct *files;
	unsigned long sas_ss_sp, sas_ss_size;
	struct css_set *cgroups;
	void *perf_event_ctxp;
};

/* Before Linux 6.2: one context for hardware events, and one for software events. */
struct task_struct___two_contexts {
	void *perf_event_ctxp[2];
};

#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };

enum {
	/* In thread_info.status, during a call that has the i386 numbers. */
	TS_COMPAT = 2,
	USER32_CS = 0x23,
	PAGE_BYTES = 4096,
	PID_LEVELS = 33,
};

#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* Keeps the compiler from moving a check to where the verifier cannot follow it. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

static __always_inline __u64 smaller(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline void *read_pointer(const void *kernel_address)
{
	void *pointer = NULL;
	bpf_probe_read_kernel(&pointer, sizeof(pointer), kernel_address);
	return pointer;
}

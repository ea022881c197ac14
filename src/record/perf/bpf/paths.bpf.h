/* The path behind a descriptor, spelled as /proc/PID/fd spells it. */
#pragma once

#include "record/perf/bpf/output.bpf.h"
#include "record/perf/bpf/sockets.bpf.h"

#include <linux/magic.h>

enum { CURRENT_DIRECTORY = -100, PATH_COMPONENTS = 96, PIDFS_MAGIC_NUMBER = 0x50494446 };
enum walk_progress { WALK_GOES_ON, WALK_ENDED, WALK_FAILED };

#define DELETED " (deleted)"

static __always_inline struct mount *mount_of(struct vfsmount *inner)
{
	return (void *)inner - bpf_core_field_offset(struct mount, mnt);
}

/* Moves one directory or one mount towards the root. */
__noinline int walk_up(__u32 index)
{
	struct workspace *space = workspace_at(index);
	if (!space)
		return WALK_FAILED;
	struct path_walk *walk = &space->path;
	struct dentry *dentry = walk->dentry;
	struct mount *mount = walk->mount;
	if (dentry == walk->root_dentry && mount == walk->root_mount)
		return WALK_ENDED;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		return walk->mount == mount ? WALK_ENDED : WALK_GOES_ON;
	}
	__u64 length = BPF_CORE_READ(dentry, d_name.len);
	__u64 start = walk->start - length - 1;
	OPAQUE(length);
	OPAQUE(start);
	if (length >= NAME_BYTES || start >= PATH_BYTES)
		return WALK_FAILED;
	walk->text[start] = '/';
	bpf_probe_read_kernel(walk->text + start + 1, length, BPF_CORE_READ(dentry, d_name.name));
	walk->start = start;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	return walk->dentry == dentry ? WALK_ENDED : WALK_GOES_ON;
}

/* The functions that spell return the length, or a negative number. */
static __always_inline long spell_path(struct workspace *space, __u32 index, __u8 *room)
{
	struct path_walk *walk = &space->path;
	struct task_struct *task = (void *)bpf_get_current_task();
	struct dentry *dentry = walk->dentry;
	struct mount *mount = walk->mount;
	walk->root_dentry = BPF_CORE_READ(task, fs, root.dentry);
	walk->root_mount = mount_of(BPF_CORE_READ(task, fs, root.mnt));
	walk->start = PATH_BYTES;
	if (!BPF_CORE_READ(dentry, d_hash.pprev) && dentry != BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->start -= sizeof(DELETED) - 1;
		__builtin_memcpy(walk->text + PATH_BYTES - (sizeof(DELETED) - 1), DELETED,
				 sizeof(DELETED) - 1);
	}
	int progress = WALK_GOES_ON;
	for (int i = 0; i < PATH_COMPONENTS && progress == WALK_GOES_ON; i++)
		progress = walk_up(index);
	__u64 length = PATH_BYTES - (__u64)walk->start;
	OPAQUE(length);
	if (progress != WALK_ENDED || length > PATH_BYTES)
		return -1;
	if (!length) {
		room[0] = '/';
		return 1;
	}
	const char *text = walk->text + PATH_BYTES;
	return bpf_probe_read_kernel(room, length, text - length) ? -1 : (long)length;
}

static __always_inline long spell(struct workspace *space, __u32 index, __u8 *room)
{
	static const char socket[] = "socket:[%lu]", pipe[] = "pipe:[%lu]";
	static const char anonymous[] = "anon_inode:%s", pidfd[] = "anon_inode:[pidfd]";
	struct dentry *dentry = space->path.dentry;
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	__u64 number = BPF_CORE_READ(inode, i_ino);
	__u64 name = (__u64)BPF_CORE_READ(dentry, d_name.name);
	switch (BPF_CORE_READ(inode, i_sb, s_magic)) {
	case SOCKFS_MAGIC:
		if (settings.descriptor_paths >= DESCRIPTOR_ENDS) {
			describe_socket(index);
			return append_words(space, room, 0);
		}
		return bpf_snprintf((char *)room, NAME_BYTES, socket, &number, sizeof(number)) - 1;
	case PIPEFS_MAGIC:
		return bpf_snprintf((char *)room, NAME_BYTES, pipe, &number, sizeof(number)) - 1;
	case ANON_INODE_FS_MAGIC:
		return bpf_snprintf((char *)room, NAME_BYTES, anonymous, &name, sizeof(name)) - 1;
	case PIDFS_MAGIC_NUMBER:
		return bpf_snprintf((char *)room, NAME_BYTES, pidfd, NULL, 0) - 1;
	case NSFS_MAGIC:
		return -1;
	default:
		break;
	}
	/* First, since spelling the path moves away from its dentry. */
	if (settings.descriptor_paths >= DESCRIPTOR_ENDS)
		describe_device(index);
	long length = spell_path(space, index, room);
	if (length <= 0 || settings.descriptor_paths < DESCRIPTOR_ENDS)
		return length;
	return append_words(space, room, length);
}

static __always_inline struct path *path_of(int descriptor)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	if (descriptor == CURRENT_DIRECTORY)
		return (void *)BPF_CORE_READ(task, fs) +
		       bpf_core_field_offset(struct fs_struct, pwd);
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	if ((unsigned)descriptor >= BPF_CORE_READ(table, max_fds))
		return NULL;
	void *file = read_pointer(BPF_CORE_READ(table, fd) + descriptor);
	return file ? file + bpf_core_field_offset(struct file, f_path) : NULL;
}

/* Writes at offset `at` of the record. Returns the length, or 0. */
__noinline int copy_descriptor_path(__u32 index, __u64 at, int descriptor)
{
	if (!settings.descriptor_paths)
		return 0;
	struct workspace *space = workspace_at(index);
	struct path *path = path_of(descriptor);
	if (!space || !path)
		return 0;
	space->path.dentry = BPF_CORE_READ(path, dentry);
	space->path.mount = mount_of(BPF_CORE_READ(path, mnt));
	OPAQUE(at);
	__u8 *record = record_at(&space->place);
	if (!record || at > SYSCALL_BPF_CAPTURES_MAX)
		return 0;
	__u8 *room = record + at;
	OPAQUE(room);
	long length = spell(space, index, room);
	return length > 0 && length <= PATH_BYTES ? length : 0;
}

#include "runtime/memory_syscalls.h"

#include "runtime/cache.h"
#include "runtime/process.h"
#include "runtime/regions.h"
#include "runtime/threads.h"

#include <linux/mman.h>

enum { SHMAT_REMAP = 040000, SHMAT_EXEC = 0100000 };

bool memory_syscalls_include(const struct syscall_call *call)
{
	const uint64_t *args = call->args;
	if (call->abi != SYSCALL_ABI_X86_64)
		return false;
	switch (call->nr) {
	case SYS_mmap:
		/* An address may be one of the runtime's. */
		return args[2] & PROT_EXEC || args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE);
	case SYS_munmap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
	case SYS_mremap:
	case SYS_shmat:
	case SYS_shmdt:
		return true;
	default:
		return false;
	}
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	uint64_t end = start + page_of(size + PAGE - 1);
	return end < start ? start : end;
}

static void touch(struct runtime_thread *thread, uint64_t start, uint64_t size)
{
	if (threads_own_memory(start, end_of(start, size)))
		thread->leave_cause = LEAVE_ADDRESSES;
	else if (start % PAGE == 0)
		cache_forget(thread, start, end_of(start, size));
}

/* Only the kernel knows the size of a segment, so all code from its address up is forgotten. */
static void touch_segment(struct runtime_thread *thread, uint64_t start)
{
	touch(thread, page_of(start), PAGE);
	cache_forget(thread, page_of(start), UINT64_MAX);
}

bool memory_syscalls_prepare(struct runtime_thread *thread)
{
	const uint64_t *args = thread->call.args;
	const unsigned readable_code = PROT_READ | PROT_EXEC;
	switch (thread->call.nr) {
	case SYS_mmap:
		if (args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE))
			touch(thread, args[0], args[1]);
		return args[2] & PROT_EXEC;
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		if ((args[2] & readable_code) == readable_code &&
		    regions_are_changeable(args[0], end_of(args[0], args[1])))
			return false;
		touch(thread, args[0], args[1]);
		return args[2] & PROT_EXEC;
	case SYS_mremap: {
		bool is_code = regions_overlap(args[0], end_of(args[0], args[1]));
		touch(thread, args[0], args[1]);
		if (args[3] & MREMAP_FIXED)
			touch(thread, args[4], args[2]);
		return is_code || args[3] & MREMAP_FIXED;
	}
	case SYS_shmat:
		if (args[2] & SHMAT_REMAP)
			touch_segment(thread, args[1]);
		return args[2] & SHMAT_EXEC;
	case SYS_shmdt:
		if (regions_overlap(args[0], args[0] + 1))
			touch_segment(thread, args[0]);
		return false;
	default:
		touch(thread, args[0], args[1]);
		return false;
	}
}

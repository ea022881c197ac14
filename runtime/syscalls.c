#include "runtime/syscalls.h"

#include "runtime/entry.h"
#include "runtime/memory_syscalls.h"
#include "runtime/process.h"
#include "runtime/program_memory.h"
#include "runtime/syscall_log.h"
#include "runtime/threads.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/resource.h>

enum {
	X32_BIT = 1 << 30,
	ARCH_ENABLE_SHADOW_STACK = 0x5001,
	PRCTL_USER_DISPATCH = 59,
	/* Words of the kernel's ucontext. */
	FRAME_RIP = 21,
	FRAME_SEGMENTS = 23,
	CODE_SEGMENT_64 = 0x33,
	/* After a thread opens a comm file, this many of its writes may rename a thread. */
	COMM_WRITES = 8,
};

static void read_call(struct runtime_thread *thread, enum syscall_abi abi)
{
	static const uint8_t order[2][SYSCALL_MAX_ARGS] = { { RDI, RSI, RDX, R10, R8, R9 },
							    { RBX, RCX, RDX, RSI, RDI, RBP } };
	struct syscall_call *call = &thread->call;
	call->abi = abi;
	call->has_args = true;
	call->has_result = false;
	call->nr = (int32_t)thread->registers[RAX];
	for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++) {
		uint64_t value = thread->registers[order[abi][i]];
		call->args[i] = abi == SYSCALL_ABI_I386 ? (uint32_t)value : value;
	}
}

/* The i386 calls that start tasks, change mappings, return from handlers or confine. */
static bool needs_care_on_i386(int64_t nr)
{
	static const uint16_t numbers[] = { 2,	 90,  91,  117, 119, 120, 125, 152, 163, 172,
					    173, 190, 192, 354, 380, 384, 386, 397, 398, 435 };
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		if (nr == numbers[i])
			return true;
	return false;
}

static enum leave_cause check_prctl(const uint64_t *args)
{
	switch ((int)args[0]) {
	case PR_SET_SECCOMP:
	case PRCTL_USER_DISPATCH:
		return LEAVE_SECCOMP;
	case PR_SET_TSC:
		return args[1] == PR_TSC_SIGSEGV ? LEAVE_NO_TSC : LEAVE_NONE;
	case PR_SET_DUMPABLE:
		return args[1] || setup()->tracer_is_root ? LEAVE_NONE : LEAVE_UNDUMPABLE;
	default:
		return LEAVE_NONE;
	}
}

static enum leave_cause check_call(const struct syscall_call *call)
{
	const uint64_t *args = call->args;
	if (call->abi == SYSCALL_ABI_I386)
		return needs_care_on_i386(call->nr) ? LEAVE_FOREIGN_SYSCALL : LEAVE_NONE;
	switch (call->nr) {
	case SYS_arch_prctl:
		if ((int)args[0] == ARCH_SET_GS || (int)args[0] == ARCH_GET_GS)
			return LEAVE_GS;
		return (int)args[0] == ARCH_ENABLE_SHADOW_STACK ? LEAVE_SHADOW_STACK : LEAVE_NONE;
	case SYS_prctl:
		return check_prctl(args);
	case SYS_seccomp:
		/* Without a filter, it only asks what the kernel can do. */
		return (unsigned)args[0] == SECCOMP_SET_MODE_STRICT ||
				       ((unsigned)args[0] == SECCOMP_SET_MODE_FILTER && args[2])
			       ? LEAVE_SECCOMP
			       : LEAVE_NONE;
	case SYS_mlockall:
		return LEAVE_MEMORY_LOCK;
	default:
		return call->nr > 0 && call->nr & X32_BIT ? LEAVE_FOREIGN_SYSCALL : LEAVE_NONE;
	}
}

/* A fork keeps the lock through the call, so that the child's cache is whole. */
static enum leave_cause prepare_clone(struct runtime_thread *thread)
{
	const struct syscall_call *call = &thread->call;
	uint64_t flags = call->nr == SYS_vfork ? CLONE_VM : 0;
	if (call->nr == SYS_clone)
		flags = call->args[0];
	else if (call->nr == SYS_clone3)
		program_memory_read(thread, call->args[0], &flags, sizeof(flags), false);
	if (flags & CLONE_UNTRACED)
		return LEAVE_UNTRACED_CHILD;
	lock_take(thread);
	setup()->orphan_pc = thread->next_pc;
	bool has_slot = threads_prepare_child(thread);
	thread->is_forking = !(flags & CLONE_VM);
	if (!has_slot || !thread->is_forking)
		lock_release(thread);
	return has_slot ? LEAVE_NONE : LEAVE_NO_MEMORY;
}

/* The handler may have changed the frame, so only that says where the thread goes on. */
static enum leave_cause prepare_sigreturn(struct runtime_thread *thread)
{
	uint64_t *frame = thread->signal_frame;
	if (program_memory_read(thread, thread->registers[RSP], frame, sizeof(thread->signal_frame),
				false) < sizeof(thread->signal_frame))
		return LEAVE_SIGNAL_FRAME;
	if ((uint16_t)frame[FRAME_SEGMENTS] != CODE_SEGMENT_64)
		return LEAVE_FAR_BRANCH;
	thread->resume_pc = frame[FRAME_RIP];
	frame[FRAME_RIP] = (uintptr_t)runtime_sigreturn_end;
	return LEAVE_NONE;
}

static bool is_native(const struct syscall_call *call, int64_t nr)
{
	return call->abi == SYSCALL_ABI_X86_64 && call->nr == nr;
}

static bool is_limited(unsigned resource)
{
	uint64_t limits[2] = { RLIM_INFINITY };
	SYSTEM_CALL(getrlimit, resource, (uintptr_t)limits);
	return limits[0] != RLIM_INFINITY;
}

/* The runtime's memory counts against the program's limits. */
static bool may_have_failed_for_runtime(const struct syscall_call *call)
{
	return call->result == -ENOMEM &&
	       (is_native(call, SYS_mmap) || is_native(call, SYS_mremap) ||
		is_native(call, SYS_mprotect) || is_native(call, SYS_shmat)) &&
	       (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA));
}

static void set_result(struct runtime_thread *thread, int64_t result)
{
	struct syscall_call *call = &thread->call;
	call->has_result = true;
	call->result = result;
	/* The thread stays at the instruction, and makes the call again without the runtime. */
	if (may_have_failed_for_runtime(call)) {
		thread->leave_cause = LEAVE_MEMORY_LIMIT;
		thread->registers[RAX] = (uint64_t)call->nr;
		return;
	}
	thread->registers[RAX] = (uint64_t)result;
	thread->pc = thread->resume_pc;
	if (call->abi == SYSCALL_ABI_X86_64 && call->nr != SYS_rt_sigreturn)
		thread->registers[RCX] = thread->pc;
}

/* It holds the lock throughout, so that no thread translates what is about to change. */
static void change_memory(struct runtime_thread *thread)
{
	uint64_t start = read_tsc() - thread->overhead;
	lock_take(thread);
	bool may_add_code = memory_syscalls_prepare(thread);
	thread->overhead = read_tsc() - start;
	if (!thread->leave_cause) {
		syscall_log_entry(thread);
		set_result(thread, system_call(thread->call.nr, thread->call.args));
		program_memory_forget();
		thread->registers[R11] = thread->flags;
		may_add_code &= thread->call.result >= 0;
		syscall_log_exit(thread, may_add_code);
		if (may_add_code)
			threads_interrupt(thread);
	}
	lock_release(thread);
}

const char *syscalls_begin(struct runtime_thread *thread, enum syscall_abi abi, size_t size)
{
	const struct syscall_call *call = &thread->call;
	/* The tracer has a signal that comes first. */
	if (LOAD(thread->way_out) != (uintptr_t)runtime_go)
		return NULL;
	read_call(thread, abi);
	thread->resume_pc = thread->next_pc = thread->pc + size;
	thread->leave_cause = check_call(call);
	const char *gate = abi == SYSCALL_ABI_I386 ? runtime_int80_gate : runtime_syscall_gate;
	if (is_native(call, SYS_clone) || is_native(call, SYS_clone3) ||
	    is_native(call, SYS_fork) || is_native(call, SYS_vfork)) {
		thread->leave_cause = prepare_clone(thread);
		gate = runtime_clone_gate;
	} else if (is_native(call, SYS_rt_sigreturn)) {
		thread->leave_cause = prepare_sigreturn(thread);
		gate = runtime_sigreturn_gate;
	} else if (memory_syscalls_include(call)) {
		change_memory(thread);
		return NULL;
	}
	if (thread->leave_cause)
		return NULL;
	syscall_log_entry(thread);
	return gate;
}

/* Two files of /proc change what no syscall of their own does: a thread's name, and code. */
static void follow_open(struct runtime_thread *thread, uint64_t name, uint64_t flags)
{
	char path[64];
	if ((flags & O_ACCMODE) == O_RDONLY)
		return;
	size_t size = program_memory_read(thread, name, path, sizeof(path), true);
	if (size < sizeof("/comm"))
		return;
	if (!memcmp(path + size - sizeof("/comm"), "/comm", sizeof("/comm")))
		thread->comm_writes = COMM_WRITES;
	else if (!memcmp(path + size - sizeof("/mem"), "/mem", sizeof("/mem")) &&
		 !memcmp(path, "/proc/", sizeof("/proc/") - 1))
		thread->leave_cause = LEAVE_MEMORY_FILE;
}

static bool may_rename(struct runtime_thread *thread)
{
	const uint64_t *args = thread->call.args;
	switch (thread->call.nr) {
	case SYS_prctl:
		return (int)args[0] == PR_SET_NAME;
	case SYS_open:
	case SYS_openat:
		return thread->comm_writes == COMM_WRITES;
	case SYS_write:
	case SYS_writev:
		return thread->comm_writes && thread->comm_writes--;
	default:
		return false;
	}
}

static void follow_call(struct runtime_thread *thread)
{
	const struct syscall_call *call = &thread->call;
	if (thread->holds_lock)
		lock_release(thread);
	if (!call->has_result || call->result < 0 || call->abi != SYSCALL_ABI_X86_64)
		return;
	switch (call->nr) {
	case SYS_rseq:
		thread->rseq = call->args[2] ? 0 : call->args[0];
		break;
	case SYS_open:
		follow_open(thread, call->args[0], call->args[1]);
		break;
	case SYS_openat:
		follow_open(thread, call->args[1], call->args[2]);
		break;
	case SYS_brk:
	case SYS_madvise:
	case SYS_truncate:
	case SYS_ftruncate:
		program_memory_forget();
		break;
	default:
		break;
	}
}

void syscalls_end(struct runtime_thread *thread)
{
	const struct syscall_call *call = &thread->call;
	set_result(thread, (int64_t)thread->registers[RAX]);
	follow_call(thread);
	syscall_log_exit(thread, call->abi == SYSCALL_ABI_X86_64 && call->result >= 0 &&
					 may_rename(thread));
	thread->call.has_result = false;
}

void syscalls_resume(struct runtime_thread *thread)
{
	follow_call(thread);
	thread->call.has_result = false;
}

#include "record/engines/translate/leave_causes.h"

static const char *const texts[LEAVE_CAUSES] = {
	[LEAVE_GS] = "it uses %gs",
	[LEAVE_FAR_BRANCH] = "it makes a far jump, call or return",
	[LEAVE_TRANSACTION] = "it begins a hardware transaction",
	[LEAVE_UNKNOWN_INSTRUCTION] = "it runs an instruction that ptflow does not know",
	[LEAVE_FOREIGN_SYSCALL] = "it makes an i386 or x32 syscall on tasks or memory",
	[LEAVE_SHADOW_STACK] = "it turns on a shadow stack",
	[LEAVE_SECCOMP] = "it filters its syscalls",
	[LEAVE_NO_TSC] = "it turns off the time stamp counter",
	[LEAVE_UNDUMPABLE] = "it is not dumpable, and ptflow does not run as root",
	[LEAVE_UNTRACED_CHILD] = "it starts a task that may not be traced",
	[LEAVE_RSEQ] = "it uses restartable sequences",
	[LEAVE_ADDRESSES] = "it maps or protects addresses that the translator uses",
	[LEAVE_MEMORY_LOCK] = "it locks all its memory",
	[LEAVE_MEMORY_LIMIT] = "it has reached its ulimit -v or -d, which counts the translator",
	[LEAVE_MEMORY_FILE] = "it opens memory for writing through /proc",
	[LEAVE_NO_MEMORY] = "there is no memory for the trace of another thread",
	[LEAVE_UNREADABLE_CODE] = "its code cannot be read",
	[LEAVE_SIGNAL_FRAME] = "it returns from a signal handler without a frame",
	[LEAVE_32_BIT] = "it is a 32-bit program",
	[LEAVE_NO_RUNTIME] = "the translator could not be loaded into it",
	[LEAVE_TRAP_FLAG] = "it steps itself with the trap flag",
	[LEAVE_ESCAPED] = "it got out of the translated code, some time before this",
	[LEAVE_ALIGNMENT_CHECK] = "it runs with alignment checks on",
	[LEAVE_BORN_AT_ATTACH] = "it was being started as ptflow attached",
	[LEAVE_DAMAGE] = "it has written over the translator's memory",
};

const char *leave_cause_text(uint32_t cause)
{
	return cause < LEAVE_CAUSES && texts[cause] ? texts[cause] : texts[LEAVE_DAMAGE];
}

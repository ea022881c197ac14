#include "syscalls/capture_plan.h"

#include "syscalls/tables.h"

const struct syscall_plan *syscall_capture_plan(enum syscall_abi abi, int64_t nr)
{
	static const struct syscall_plan nothing;
	const struct syscall_entry *entry = syscall_entry(abi, nr);

	return entry ? &entry->plan : &nothing;
}

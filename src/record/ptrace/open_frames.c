#include "record/ptrace/open_frames.h"

#include "record/ptrace/memory.h"

static bool read_memory(void *memory, uint64_t address, void *ret, size_t size)
{
	return tracee_memory_read(memory, address, ret, size) == size;
}

void open_frames_add(struct intake *intake, const struct tracee *tracee,
		     const struct user_regs_struct *registers, uint64_t time, bool is_checkpoint)
{
	struct tracee_memory *memory = tracee_memory_create();
	tracee_memory_reset(memory, tracee->tid);
	struct user_state user = tracee_user_state(registers);
	user.read = read_memory;
	user.context = memory;
	const struct extension_event event = { time, tracee->pid, tracee->tid, -1 };
	if (is_checkpoint)
		intake_add_checkpoint(intake, event, &user);
	else
		intake_add_stack(intake, event, &user);
	tracee_memory_destroy(memory);
}

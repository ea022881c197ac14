#include "record/ptrace/open_frames.h"

#include "record/ptrace/memory.h"

void open_frames_add(struct intake *intake, const struct tracee *tracee,
		     const struct user_regs_struct *registers, uint64_t time, bool is_checkpoint)
{
	struct tracee_memory *memory = tracee_memory_create();
	struct user_state user = tracee_memory_user_state(memory, tracee, registers);
	const struct extension_event event = { time, tracee->pid, tracee->tid, -1 };
	if (is_checkpoint)
		intake_add_checkpoint(intake, event, &user);
	else
		intake_add_stack(intake, event, &user);
	tracee_memory_destroy(memory);
}

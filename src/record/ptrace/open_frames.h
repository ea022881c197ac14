/* Unwinds a stopped thread that is not at a syscall. */
#pragma once

#include "record/intake/intake.h"
#include "record/ptrace/tracee.h"

/* Writes its open frames with intake_add_stack, or intake_add_checkpoint. */
void open_frames_add(struct intake *intake, const struct tracee *tracee,
		     const struct user_regs_struct *registers, uint64_t time, bool is_checkpoint);

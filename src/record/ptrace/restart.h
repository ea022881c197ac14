/*
 * A few calls, such as epoll_wait, fail with EINTR whenever their thread is woken. Tracing wakes a
 * thread for reasons that an untraced one never meets, so these have the kernel restart the call.
 * If a handler runs first, the call still fails, as it should.
 */
#pragma once

#include "record/ptrace/tracee.h"

/* At the stop that attaching or detaching caused. A timeout starts anew. */
void restart_after_interrupt(const struct tracee *tracee);
/* Whether the thread is at the entry of such a call. Detaching there would make it fail. */
bool restart_would_be_needed(const struct tracee *tracee);
/* At a signal's stop. Leaves a call with a timeout alone, or a stream of signals would defeat it.
 */
void restart_if_ignored(const struct tracee *tracee, int signal);
/* Whether the kernel goes back to the syscall instruction, unless a handler runs. */
bool restart_is_due(const struct user_regs_struct *registers);
/* At a found thread's first stop: remembers the syscall that it will take up again, if any. */
void restart_expect(struct tracee *tracee);
/* At a syscall's entry: recognises that one, which the kernel may have made a restart_syscall. */
void restart_recognise(struct tracee *tracee, const struct user_regs_struct *registers);

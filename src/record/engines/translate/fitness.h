/* Whether running processes can be translated. A refusal is an obstacle, and has changed nothing.
 */
#pragma once

#include "record/ptrace/tracer.h"
#include "record/target/target.h"
#include "runtime/protocol.h"

/* By what /proc shows. */
bool fitness_check_target(const struct target *target, GError **error);
/* By the registers of the threads that the tracer has just seized. It leaves their stops unserved.
 */
bool fitness_check_seized(const struct tracer *tracer, GError **error);
/* The same for one thread, which is stopped. */
enum leave_cause fitness_check_thread(pid_t tid, const struct user_regs_struct *registers);
/* Whether it has a seccomp filter that ptflow has not tried its syscalls under. */
bool fitness_is_confined(pid_t tid);
/* Of a stopped thread's struct rseq, or 0. */
uint64_t fitness_rseq_address(pid_t tid);

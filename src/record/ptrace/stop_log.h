/* Writes all the records of a tracer's stop, in the kernel's order. */
#pragma once

#include "record/ptrace/sideband.h"
#include "record/ptrace/syscall_log.h"

struct stop_log {
	struct tracee_sideband *sideband;
	struct syscall_log *syscalls;
};

/* Borrows `intake` and the request's selection. */
void stop_log_init(struct stop_log *log, const struct engine_request *request,
		   struct intake *intake);
/* Accepts a zeroed log. */
void stop_log_deinit(struct stop_log *log);

void stop_log_add(const struct stop_log *log, const struct tracer_stop *stop);

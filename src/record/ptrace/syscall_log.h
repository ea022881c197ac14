/* Turns a tracer's syscall stops into observations, with captures and a stack to unwind. */
#pragma once

#include "record/engine.h"
#include "record/ptrace/tracer.h"

/* Borrows `intake` and the request's selection. */
struct syscall_log *syscall_log_create(const struct engine_request *request, struct intake *intake);
void syscall_log_destroy(struct syscall_log *log);
/* For an engine whose trace shows the callers. */
void syscall_log_omit_paths(struct syscall_log *log);

/* Takes every stop. The command's exec is written at TRACER_EXEC, so call this before sideband. */
void syscall_log_add(struct syscall_log *log, const struct tracer_stop *stop);

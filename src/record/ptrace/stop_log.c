#include "record/ptrace/stop_log.h"

#include "record/intake/sample_events.h"

void stop_log_init(struct stop_log *log, const struct engine_request *request,
		   struct intake *intake)
{
	log->sideband = tracee_sideband_create(intake, SAMPLE_EVENTS_ENTER_ID);
	log->syscalls = syscall_log_create(request, intake);
	sample_events_describe(intake_writer(intake));
}

void stop_log_deinit(struct stop_log *log)
{
	tracee_sideband_destroy(log->sideband);
	syscall_log_destroy(log->syscalls);
}

void stop_log_add(const struct stop_log *log, const struct tracer_stop *stop)
{
	/* An exec's entry precedes its effects. */
	if (stop->kind == TRACER_EXEC)
		syscall_log_add(log->syscalls, stop);
	tracee_sideband_add(log->sideband, stop);
	if (stop->kind != TRACER_EXEC)
		syscall_log_add(log->syscalls, stop);
}

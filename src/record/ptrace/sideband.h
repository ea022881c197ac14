/* Writes what the kernel would report of a tracer's threads: names, code, forks, signals, exits. */
#pragma once

#include "record/intake/intake.h"
#include "record/ptrace/tracer.h"

/* Borrows `intake`. `id` is that of the event which the records belong to. */
struct tracee_sideband *tracee_sideband_create(struct intake *intake, uint64_t id);
void tracee_sideband_destroy(struct tracee_sideband *sideband);

/* Takes every stop. */
void tracee_sideband_add(struct tracee_sideband *sideband, const struct tracer_stop *stop);

/* From perf's address filter syntax, with names, to the ranges that the kernel takes. */
#pragma once

#include "record/engines/pt/pt_pmu.h"
#include "record/target/target.h"

/*
 * Returns the text for PERF_EVENT_IOC_SET_FILTER, which the caller frees. `command` is the name of
 * the command that is to run, or NULL.
 */
char *pt_filter_resolve(const char *text, const struct pt_pmu *pmu, const struct target *target,
			const char *command, GError **error);
/* Takes such a result. */
bool pt_filter_has_stop(const char *filter);

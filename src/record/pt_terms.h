/* From "intel_pt/TERMS/u" and the PMU's capabilities to the event's config, as perf does it. */
#pragma once

#include "record/pt_pmu.h"

#define PT_TERMS_DEFAULT_EVENT "intel_pt//u"

/* Checks what can be checked without a PMU. */
bool pt_terms_check(const char *event, GError **error);
/* The defaults that suit the PMU, with the terms of `event` laid over them. */
bool pt_terms_to_config(const struct pt_pmu *pmu, const char *event, uint64_t *ret, GError **error);

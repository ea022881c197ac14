/* From "intel_pt/TERMS/u" and the PMU's capabilities to the event's config, as perf does it. */
#pragma once

#include "record/engines/pt/pt_pmu.h"

#define PT_TERMS_DEFAULT_EVENT "intel_pt//u"

/* Checks what can be checked without a PMU. */
bool pt_terms_check(const char *event, GError **error);
/*
 * Returns `event` with the terms for `timing`, which may be NULL, and for address filters put
 * before its own, which so win. `note_ret` says what the processor lacks, or is NULL.
 */
char *pt_terms_add_presets(const struct pt_pmu *pmu, const char *event, const char *timing,
			   bool is_filtered, const char **note_ret);
/* The defaults that suit the PMU, with the terms of `event` laid over them. */
bool pt_terms_to_config(const struct pt_pmu *pmu, const char *event, uint64_t *ret, GError **error);

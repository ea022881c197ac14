/* Turns the user's -p, -t, -a, -C and -G into a target. */
#pragma once

#include "record/core/error.h"
#include "record/core/options.h"
#include "record/target/target.h"

/* Refuses, as a usage error, targets that contradict each other. */
bool target_choice_check(const struct record_targets *targets, GError **error);
/* `targets` must name something. On failure, `ret` still needs target_deinit. */
bool target_choice_resolve(const struct record_targets *targets, struct target *ret,
			   GError **error);
/* "process 12", "2 cgroups" and the like. The caller frees the result. */
char *target_choice_describe(const struct record_targets *targets, const struct target *target);

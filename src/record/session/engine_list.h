/* The engines, and the choice among them. */
#pragma once

#include "record/core/engine.h"

extern const struct engine engine_pt, engine_syscalls, engine_ptrace, engine_step;

/* Best first, and NULL-terminated. */
const struct engine *const *engine_list(void);
/* "auto" gives NULL. */
bool engine_find(const char *name, const struct engine **ret, GError **error);

/* Probes and attaches `wanted`, or if that is NULL the first that works. */
bool engine_choose(const struct engine *wanted, const struct engine_request *request,
		   const struct target *target, struct engine_choice *ret, GError **error);
/* Accepts a zeroed choice, and leaves it so. */
void engine_choice_deinit(struct engine_choice *choice);

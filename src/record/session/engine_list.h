/* The engines, and the choice among them. */
#pragma once

#include "record/core/engine.h"

extern const struct engine engine_pt, engine_syscalls, engine_ptrace, engine_translate, engine_step;

/* Best first, and NULL-terminated. */
const struct engine *const *engine_list(void);
/* "auto" gives NULL. */
bool engine_find(const char *name, const struct engine **ret, GError **error);

/* Whether an engine that needs one may be chosen. */
bool engine_may_need_tracing_process(const struct record_options *options);
/* Probes and attaches the first engine that the options allow, and that works. */
bool engine_choose(const struct record_options *options, const struct engine_request *request,
		   const struct target *target, struct engine_choice *ret, GError **error);
/* Accepts a zeroed choice, and leaves it so. */
void engine_choice_deinit(struct engine_choice *choice);

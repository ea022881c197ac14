/* Decides whether the ptrace engine applies -e with a seccomp filter. */
#pragma once

#include "record/core/engine.h"

/* `request` is complete but for this. */
struct filter_choice filter_choose(const struct record_options *options,
				   const struct engine_request *request);

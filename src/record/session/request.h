/* Checks the recorder's options, and turns them into an engine's request. */
#pragma once

#include "record/core/engine.h"

/* `ret` borrows from `options`, and owns its triggers. */
bool request_parse(const struct record_options *options, struct engine_request *ret,
		   GError **error);

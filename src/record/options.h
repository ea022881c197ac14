/* Checks the recorder's options, and turns them into an engine's request. */
#pragma once

#include "record/engine.h"

bool options_have_command(const struct record_options *options);
/* `ret` borrows from `options`, and owns its triggers. */
bool options_parse(const struct record_options *options, struct engine_request *ret,
		   GError **error);

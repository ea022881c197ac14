/* What --slowest says before it prints the calls. docs/viewing.md describes both forms. */
#pragma once

#include "flow/slow_calls.h"
#include "view/view.h"

/* Lines that start with `#`. */
void slow_calls_append_text(const struct slow_calls *calls, const struct view_context *context,
			    GString *out);
/* One `slow_call` object a line. */
void slow_calls_append_jsonl(const struct slow_calls *calls, const struct view_context *context,
			     GString *out);

/* Takes the calls of a function or a syscall, and all inside them, out of sight. */
#pragma once

#include "view/browse/outline.h"

struct hiding_result {
	uint64_t hidden;
	/* Calls that hold a gap stay, and so do a thread's outermost ones: no lane is left empty.
	 */
	uint64_t kept;
};

struct hiding_result outline_hide(struct outline *outline, const struct label *label);
/* Whether anything was hidden. */
bool outline_unhide(struct outline *outline);

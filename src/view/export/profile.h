/* The call tree of folded stacks and flame graphs: by thread name, and in order of name. */
#pragma once

#include "view/call_tree.h"
#include "view/export/export.h"

/* Reads the whole flow, and notes what the weight is. */
struct call_tree *profile_create(const struct export_job *job);

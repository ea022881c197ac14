/* Recognises lazy-binding trampolines (binders) and split-off fragments, even without symbols. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/extent.h"

enum function_role role_of(const struct extent *extent, const struct image *image, struct cfi *cfi);

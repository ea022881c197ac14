/*
 * Tells lazy-binding trampolines (binders) and split-off fragments from ordinary functions, with or
 * without their symbols.
 */
#pragma once

#include "symbols/cfi.h"
#include "symbols/extent.h"

enum function_role role_of(const struct extent *extent, const struct image *image, struct cfi *cfi);

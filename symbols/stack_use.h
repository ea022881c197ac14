/* Recognises setjmp, longjmp and fiber switches by their instructions, so that they need no names.
 */
#pragma once

#include "symbols/extent.h"
#include "symbols/image.h"

enum stack_use stack_use_of(const struct extent *extent, const struct image *image);

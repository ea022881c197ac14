/* From a symbol as the file spells it to a name that is safe to print. */
#pragma once

#include "symbols/binary.h"

/* The result is to be freed, and is printable as name_printable() defines it. */
char *name_of_symbol(const char *symbol, enum name_style style);
/* False for controls, direction overrides, line separators and what is no character. */
bool name_character_is_printable(gunichar character);
/* A copy in valid UTF-8, with stray bytes and control characters written as `\x1b`. */
char *name_printable(const char *text);
/* Whether the compiler gives such a name to a part that it split from a function. */
bool name_is_of_fragment(const char *symbol);

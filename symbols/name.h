/* From a symbol as the file spells it to a name that is safe to print. */
#pragma once

#include "symbols/binary.h"

/* The result is to be freed, and is printable. */
char *name_of_symbol(const char *symbol, enum name_style style);
/* `(int) const` of a C++ symbol, printable and to be freed; NULL for any other. */
char *name_parameters(const char *symbol);
/* Whether the compiler gives such a name to a part that it split from a function. */
bool name_is_of_fragment(const char *symbol);

/* The prototypes of common functions of the C library, which rarely has its DWARF installed. */
#pragma once

#include "record/prototypes/builder.h"
#include "symbols/function.h"

/* False, with nothing added, unless the function is one of those, in a file of that library. */
bool libc_prototype_build(const struct function *function, const char *file_name,
			  struct prototype_builder *builder);

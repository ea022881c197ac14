/* From a DWARF type to what is shown of its values. */
#pragma once

#include "record/prototypes/builder.h"
#include "record/prototypes/dies.h"

/* Its names last as long as the DWARF. */
struct shape type_shape(Dwarf_Die *type);

/* From a DWARF type to what the ABI needs to know of it. */
#pragma once

#include "record/prototypes/abi.h"
#include "record/prototypes/dies.h"

struct abi_type type_classify(Dwarf_Die *type);

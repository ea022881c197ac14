/* Finds the DWARF entry of the function that starts at an address. */
#pragma once

#include "symbols/dwarf_file.h"

/* From the image or its installed debug file; NULL if neither has DWARF. Borrows `image`. */
struct dwarf_functions *dwarf_functions_open(const struct image *image, const char *path);
void dwarf_functions_close(struct dwarf_functions *functions);

/* `address` is a link-time one. NULL if no function starts there. */
Dwarf_Die *dwarf_functions_find(struct dwarf_functions *functions, uint64_t address);

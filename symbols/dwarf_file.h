/* libdw's view of an image, with the file that dwz moved shared data to. One thread at a time. */
#pragma once

#include "symbols/image.h"

#include <elfutils/libdw.h>

struct dwarf_file;

bool dwarf_file_is_in(const struct image *image);
/* `symfs`, if not NULL, is searched before the root. The error does not name the image. */
struct dwarf_file *dwarf_file_open(const struct image *image, const char *symfs, GError **error);
void dwarf_file_close(struct dwarf_file *file);
typedef struct dwarf_file DwarfFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfFile, dwarf_file_close)

Dwarf *dwarf_file_handle(const struct dwarf_file *file);
/* False if the unit names a FIFO or a device as its .dwo file, which libdw would open unasked. */
bool dwarf_file_unit_is_safe(const struct dwarf_file *file, Dwarf_Die *unit);

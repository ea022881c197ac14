/* The numbers of unwind and exception tables. An unknown encoding counts as an overrun. */
#pragma once

#include "base/cursor.h"
#include "symbols/image.h"

#include <dwarf.h>

uint64_t eh_read_uleb128(struct cursor *cursor);
/* `encoding` is a DW_EH_PE_ value, of which only the format counts. */
uint64_t eh_read_number(const struct image *image, struct cursor *cursor, uint8_t encoding);
/* The cursor is over the image's own bytes. */
uint64_t eh_read_address(const struct image *image, struct cursor *cursor, uint8_t encoding);

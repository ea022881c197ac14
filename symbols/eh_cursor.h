/* Reads the numbers of unwind and exception tables. A read that cannot be made gives 0 and sets
 * `failed`. */
#pragma once

#include "symbols/image.h"

#include <dwarf.h>

struct eh_cursor {
	const struct image *image;
	const uint8_t *next, *end;
	bool failed;
};

void eh_skip(struct eh_cursor *cursor, uint64_t size);
uint64_t eh_read_unsigned(struct eh_cursor *cursor, unsigned size);
/* `encoding` is a DW_EH_PE_ value, of which the first heeds only the format. */
uint64_t eh_read_number(struct eh_cursor *cursor, uint8_t encoding);
uint64_t eh_read_address(struct eh_cursor *cursor, uint8_t encoding);

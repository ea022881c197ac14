/* Checks call frame instructions before libdw runs them. */
#pragma once

#include "symbols/eh_encoding.h"

/*
 * Whether they run in little memory. libdw makes room for every register up to the highest that is
 * named, and copies them all for each state that is remembered: six bytes can cost it gigabytes.
 */
bool cfi_program_is_cheap(const struct image *image, struct cursor program,
			  uint8_t address_encoding);

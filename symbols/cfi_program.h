/* A look at call frame instructions before libdw runs them. */
#pragma once

#include "symbols/eh_cursor.h"

/*
 * Whether they run in little memory. libdw makes room for every register up to the highest that is
 * named, and copies them all for each state that is remembered: six bytes can cost it gigabytes.
 */
bool cfi_program_is_modest(struct eh_cursor program, uint8_t address_encoding);

/* Code that has no file, wrapped as ELF so that it is read like any other image. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The code lies at this offset of the image. */
enum { GENERATED_CODE_OFFSET = 128 };

/* Appends the image of code that was found at `address`. */
void generated_code_wrap(uint64_t address, const void *code, size_t size, GByteArray *ret);

/* Code, packets and branches as short text. All numbers are hexadecimal. */
#pragma once

#include "tests/unit/decoder/bench.h"

/* "1000: e8 fb 00 00 00  1100: c3" puts bytes at addresses of the first space. */
void notation_read_code(struct bench *bench, const char *text);

/* "psb fup:1000 psbend tnt:101 tip:1100 pgd" appends packets; "raw:ff" appends a byte. */
void notation_read_trace(struct bench *bench, const char *text);

/* "call 1000>1100 entry @20, ...", with times only if asked for. */
char *notation_write_branches(const GArray *branches, bool with_times);

/* What libFuzzer calls in a target. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Optional; called once. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
/* Returns 0. A fault is a crash, a sanitizer's report, a leak, a hang or an abort. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

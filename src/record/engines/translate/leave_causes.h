/* Why a process runs untranslated, in words. */
#pragma once

#include "runtime/protocol.h"

/* A clause about "it". Accepts any value, since the program can write one. */
const char *leave_cause_text(uint32_t cause);

/* Reads memory that the program has named, and that may not be there. */
#pragma once

#include "runtime/protocol.h"

/* As `read` in struct capture_source; the context is the struct runtime_thread. */
size_t program_memory_read(void *thread, uint64_t address, void *ret, size_t size,
			   bool stops_at_nul);
/* After a syscall that may have made memory unreadable. */
void program_memory_forget(void);

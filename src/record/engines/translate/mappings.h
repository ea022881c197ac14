/* Keeps the recording up with the code that a translated process maps, and tells its runtime. */
#pragma once

#include "record/sink/sink.h"
#include "runtime/protocol.h"

/* `call` has just succeeded, and its thread waits. */
void mappings_follow_syscall(struct sink *sink, const struct perfdata_writer_trailer *thread,
			     const struct syscall_call *call);
/* The answer to REQUEST_REGION. A REGION_FILE is on record when this returns. */
struct code_region mappings_find_region(struct sink *sink,
					const struct perfdata_writer_trailer *thread,
					uint64_t address);
/* Saves code, unless the recording has those bytes there already. */
void mappings_save_code(struct sink *sink, const struct perfdata_writer_trailer *thread,
			uint64_t address, const uint8_t *bytes, size_t size);

/* Finds the function at an address of a traced process. Each file is read when first needed. */
#pragma once

#include "record/ptrace/tracee.h"
#include "record/sink/sink.h"
#include "symbols/binary.h"

struct code_place {
	const struct function *function; /* NULL if the code is in no readable file */
	uint64_t offset;
};

struct code_lookup *code_lookup_create(struct sink *sink);
void code_lookup_destroy(struct code_lookup *lookup);

struct code_place code_lookup_find(struct code_lookup *lookup, const struct tracee *tracee,
				   uint64_t address);

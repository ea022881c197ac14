/* The functions of one perf map or jitdump, by address and time. Queries suit any thread. */
#pragma once

#include "decoder/code.h"
#include "symbols/binary.h"
#include "timeline/jit_formats.h"

/* Copies `symbols`, but borrows what they point to. Each function will belong to `binary`. */
struct jit_index *jit_index_create(const GArray *symbols, struct binary *binary,
				   enum name_style style);
void jit_index_destroy(struct jit_index *index);

/* The first time after `time` at which a function takes another's place; UINT64_MAX if none. */
uint64_t jit_index_next_change(const struct jit_index *index, uint64_t time);

/*
 * What lies at `address` at `time`, or else is the first to lie there later; NULL if nothing does.
 * Narrows the addresses of `range` to some that have the same answer. `index` may be NULL.
 */
struct jit_function *jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time,
				    struct code_mapping *range);

const struct function *jit_function_describe(struct jit_function *function);
/*
 * Makes `range`, which lies in the function, refer to code that the function owns: the bytes that
 * it refers to already, or else the function's own. False if there are neither.
 */
bool jit_function_claim(struct jit_function *function, struct code_mapping *range);

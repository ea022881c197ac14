/* The arguments or the result of one call, as they were recorded. */
#pragma once

#include "values/prototype.h"

/* Counts its references, and does not change once its batch is complete. */
struct call_values {
	const struct prototype *prototype;
	/* Whose they are, once that is known. */
	const struct function *function;
	/* One return also ends the functions that have left by tail calls. Owned. */
	struct call_values *next;
	enum value_phase phase;
	uint32_t failed, size;
	uint8_t bytes[];
};

/* `bytes` follow `copy`. NULL if they are too few. The prototype must outlive the result. */
struct call_values *call_values_create(const struct prototype *prototype,
				       const struct value_copy *copy, const void *bytes,
				       size_t size);
struct call_values *call_values_ref(struct call_values *values);
void call_values_unref(struct call_values *values);

/* Whether they read the same. Either may be NULL. */
bool call_values_equal(const struct call_values *a, const struct call_values *b);

__extension__ typedef unsigned __int128 value_bits;

bool value_is_signed(const struct value_node *node);
/* Of an integer or a pointer, extended as its type demands. */
value_bits call_values_number(const struct call_values *values, const struct value_node *node);

struct value_string {
	/* NULL for a pointer that is null or bad. */
	const uint8_t *bytes;
	uint32_t size;
	bool is_cut;
};

/* Of VALUE_STRING and VALUE_CHAR_ARRAY. */
struct value_string call_values_string(const struct call_values *values,
				       const struct value_node *node);

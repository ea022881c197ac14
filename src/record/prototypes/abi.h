/* Where the x86-64 System V ABI puts arguments and results. */
#pragma once

#include "record/prototypes/builder.h"

/* Of eight bytes of a value. */
enum abi_class { CLASS_NONE, CLASS_SSE, CLASS_SSE_UP, CLASS_INTEGER, CLASS_X87, CLASS_MEMORY };

struct abi_type {
	uint64_t size, alignment;
	enum abi_class classes[2];
	/* A C++ class that may not be copied as bytes. */
	bool is_passed_by_reference;
	/* Too little is known of it, so nothing after it can be placed either. */
	bool is_unknown;
};

/* What the arguments so far have used. It starts zeroed. */
struct abi_cursor {
	unsigned integers, vectors;
	uint64_t stack;
	bool is_lost;
};

/* Comes before the arguments, since its address may be the first. */
struct place abi_place_result(struct abi_cursor *cursor, const struct abi_type *type);
struct place abi_place_argument(struct abi_cursor *cursor, const struct abi_type *type);

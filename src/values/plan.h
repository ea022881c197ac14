/* What the runtime copies at a function's entry and return. It uses no library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum value_phase { VALUES_AT_ENTRY, VALUES_AT_RETURN, VALUE_PHASES };

enum {
	/* As many as a site's tag can tell apart. */
	PLAN_NUMBERS = 1 << 20,
	PLAN_STEPS_MAX = 40,
	/* One bit of `failed` each. */
	PLAN_VALUES_MAX = 32,
	/* Of a copy, with its header and its strings. */
	VALUE_COPY_MAX = 16000,
};

enum step_source {
	/* These give `size` bytes. `reg` is as instructions number it. */
	SOURCE_REGISTER,
	SOURCE_VECTOR,
	SOURCE_X87,
	/* At `operand` from where `reg` points. */
	SOURCE_MEMORY,
	/* Where the pointer that was copied to `operand` points. */
	SOURCE_POINTED,
	SOURCE_CONSTANT,
	/* These give a struct string_slot, for the pointer that was copied to `operand`. */
	SOURCE_C_STRING,
	/* Its length is the word at `length_at`. */
	SOURCE_COUNTED_STRING,
};

struct value_step {
	int64_t operand;
	uint16_t to, size, length_at;
	uint8_t reg;
	uint8_t source : 3;
	/* The index of the argument that it serves. */
	uint8_t value : 5;
};

struct value_plan {
	uint32_t prototype;
	/* The steps for the return follow those for the entry. */
	uint8_t step_counts[VALUE_PHASES];
	uint16_t fixed_sizes[VALUE_PHASES];
	bool has_result;
	struct value_step steps[PLAN_STEPS_MAX];
};

/* The fixed part follows, to which all offsets refer, and then the strings. */
struct value_copy {
	uint32_t prototype : 31;
	uint32_t phase : 1;
	/* By index: the values that lie in memory which could not be read. */
	uint32_t failed;
};

struct string_slot {
	uint16_t offset, size;
	uint8_t is_cut, is_unreadable;
};

/* The length of an instruction and what it does to the flow of control. */
#pragma once

#include <intel-pt.h>
#include <stdbool.h>
#include <stddef.h>

enum instruction_kind {
	INSTRUCTION_PLAIN,
	/* Invalid, cut short, or so rare that only libipt is trusted with it. */
	INSTRUCTION_UNUSUAL,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	/* From here on, the trace says where the instruction went. */
	INSTRUCTION_CONDITION,
	INSTRUCTION_INDIRECT_CALL,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_FAR_CALL,
	INSTRUCTION_FAR_JUMP,
	INSTRUCTION_FAR_RETURN,
	INSTRUCTION_SYSCALL,
	INSTRUCTION_SYSCALL_I386,
	INSTRUCTION_TRAP,
};

struct instruction {
	/* Of a direct target, from the end of the instruction. */
	int32_t displacement;
	uint8_t kind;
	uint8_t size;
	/* The leading bytes that alone decide `kind` and `size`; 0 if later ones may matter. */
	uint8_t shape_size;
};

struct instruction instruction_decode(const uint8_t *bytes, size_t size, enum pt_exec_mode mode);

static inline bool instruction_needs_trace(struct instruction instruction)
{
	return instruction.kind >= INSTRUCTION_CONDITION;
}

/* The processor does not count a call to the next instruction, which only fetches its address. */
static inline bool instruction_pushes_return(struct instruction instruction)
{
	return instruction.kind == INSTRUCTION_INDIRECT_CALL ||
	       (instruction.kind == INSTRUCTION_CALL && instruction.displacement);
}

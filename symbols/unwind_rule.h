/* How to get from a frame's registers to its caller's, in a form that is quick to apply. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* DWARF's numbering for x86-64, in i386 code too, and then the canonical frame address. */
enum {
	UNWIND_BP = 6,
	UNWIND_SP = 7,
	UNWIND_IP = 16,
	UNWIND_CFA = 17,
	UNWIND_REGISTERS,
};

enum unwind_kind {
	/* There is no CFI for the address, or none that can be used. */
	UNWIND_UNKNOWN,
	UNWIND_CALL,
	/* The "caller" is code that a signal interrupted. */
	UNWIND_SIGNAL,
	/* The entry point of a program or thread. */
	UNWIND_OUTERMOST,
};

struct unwind_expression {
	bool is_i386;
	size_t count;
	Dwarf_Op operations[];
};

/* `target` gets register `base` plus `offset`, or the word at that address. */
struct unwind_step {
	uint8_t target, base;
	bool is_load;
	int32_t offset;
	/* If not NULL, it stands in for `base` and `offset`. */
	struct unwind_expression *expression;
};

struct unwind_rule {
	enum unwind_kind kind;
	bool is_i386;
	/* The byte asked about is the last of what may be a call instruction. */
	bool ends_call;
	/* There is no CFI, but the code after that call leaves its frame by the frame pointer. */
	bool has_frame_pointer;
	/* For the usual rule, which only reloads registers from this many bytes below the CFA. */
	uint16_t saved_size;
	uint32_t saved_registers;
	uint8_t step_count;
	/* The first gives UNWIND_CFA. */
	struct unwind_step steps[];
};

struct unwind_registers {
	uint64_t values[UNWIND_REGISTERS];
	uint32_t known; /* a bit for each */
};

/* The program's memory: a copy of the stack, and a slower way to the rest. */
struct unwind_memory {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
	bool (*read)(const void *context, uint64_t address, void *ret, size_t size);
	const void *context;
};

/* Never NULL. `frame` is NULL if there is no CFI. */
struct unwind_rule *unwind_rule_compile(Dwarf_Frame *frame, bool is_i386);
/* For a frame that is known only by how far its return address is above the stack pointer. */
struct unwind_rule *unwind_rule_for_frame_size(int32_t size, bool is_i386);
/* For the stack as Linux leaves it to an x86-64 signal trampoline. */
struct unwind_rule *unwind_rule_for_sigreturn(void);
void unwind_rule_destroy(struct unwind_rule *rule);

/* Makes `registers` the caller's. False, leaving them of no use, if its address is not found. */
bool unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_memory *memory,
		       struct unwind_registers *registers);

/* Our number for a register of DWARF's, or -1 if we do not follow it. */
int unwind_register_from_dwarf(uint64_t number, bool is_i386);

static inline bool unwind_memory_read(const struct unwind_memory *memory, uint64_t address,
				      bool is_i386, uint64_t *ret)
{
	uint64_t inside = address - memory->address;
	if (inside < memory->size && memory->size - inside >= sizeof(*ret)) {
		__builtin_memcpy(ret, memory->bytes + inside, sizeof(*ret));
		if (is_i386)
			*ret = (uint32_t)*ret;
		return true;
	}
	*ret = 0;
	return memory->read(memory->context, address, ret, is_i386 ? 4 : 8);
}

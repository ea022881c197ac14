#include "symbols/ifunc.h"

#include "symbols/alias.h"
#include "symbols/disassembler.h"

#include <string.h>

/* A resolver only tests the CPU's features. The total bounds the work for a damaged file. */
enum { RESOLVER_SIZE_MAX = 4096, INSTRUCTIONS_MAX = 1 << 20 };

/* The address that an instruction puts into a register, or 0. */
static uint64_t address_taken(const struct disassembler *disassembler,
			      const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV)
		return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
				       disassembler->image->is_at_fixed_address
			       ? source->imm.value.u
			       : 0;
	if (instruction->mnemonic != ZYDIS_MNEMONIC_LEA)
		return 0;
	/* A leaf function may keep the GOT's address in any register. */
	if (disassembler->image->is_i386 && source->mem.base != ZYDIS_REGISTER_NONE)
		return (uint32_t)(disassembler->got + source->mem.disp.value);
	return disassembler_memory_address(disassembler, instruction, 1);
}

GArray *ifunc_choices(const struct image *image, const GArray *symbols)
{
	GArray *choices = g_array_new(false, false, sizeof(struct ifunc_choice));
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	unsigned decoded = 0;
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct extent *resolver = extents_at(symbols, i);
		if (resolver->source != EXTENT_INDIRECT_SYMBOL)
			continue;
		struct instruction instruction = { image_address_of(image, resolver->start) };
		uint64_t end = instruction.next_address +
			       MIN(resolver->end - resolver->start, RESOLVER_SIZE_MAX);
		while (instruction.next_address < end && decoded++ < INSTRUCTIONS_MAX &&
		       disassembler_decode(&disassembler, instruction.next_address, &instruction)) {
			uint64_t address = address_taken(&disassembler, &instruction);
			struct region code = image_region_at(image, address, 1);
			if (address && code.size)
				g_array_append_val(choices,
						   ((struct ifunc_choice){ code.offset, i }));
		}
	}
	return choices;
}

static bool is_derived(const char *symbol, const char *public)
{
	public += strspn(public, "_");
	return memmem(symbol, strlen(symbol), public, strcspn(public, "@"));
}

const char *ifunc_public_name(const GArray *choices, const GArray *symbols,
			      const struct extent *function)
{
	const struct extent *best = NULL;
	for (unsigned i = 0; i < choices->len; i++) {
		const struct ifunc_choice *choice = &g_array_index(choices, struct ifunc_choice, i);
		if (choice->offset != function->start)
			continue;
		const struct extent *ifunc = extents_at(symbols, choice->symbol);
		if ((!function->symbol || is_derived(function->symbol, ifunc->symbol)) &&
		    (!best || alias_is_better(ifunc, best)))
			best = ifunc;
	}
	return best ? best->symbol : NULL;
}

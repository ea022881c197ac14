/*
 * Stubs are told apart by decoding them, since their size depends on the linker and its options,
 * and the size that a section declares is often wrong.
 */
#include "symbols/plt.h"

#include "symbols/alias.h"
#include "symbols/disassembler.h"
#include "symbols/got.h"

enum { LAZY_STUB_SIZE = 16, STUB_ALIGNMENT = 8, STUB_SIZE_MAX = 64 };

struct plt {
	const struct image *image;
	const GArray *symbols;
	const struct got *got;
	struct disassembler disassembler;
};

struct stub {
	uint64_t size;
	const struct got_slot *slot; /* NULL for the head of the table */
};

/* The slot that the instruction jumps through or loads, or whose number it pushes for the binder.
 */
static const struct got_slot *slot_used_by(const struct plt *plt,
					   const struct instruction *instruction)
{
	if (!instruction->operand_count)
		return NULL;
	unsigned last = instruction->operand_count - 1;
	const ZydisDecodedOperand *operand = &instruction->operands[last];
	/* i386 counts relocations in bytes. */
	size_t unit = plt->image->is_i386 ? sizeof(Elf32_Rel) : 1;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH &&
	    operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return got_lazy_slot(plt->got, operand->imm.value.u / unit);
	return got_slot_at(plt->got,
			   disassembler_memory_address(&plt->disassembler, instruction, last));
}

/* A stub ends at the first aligned address that follows a jump and holds no padding. */
static struct stub read_stub(const struct plt *plt, uint64_t address, uint64_t room)
{
	struct stub stub = { 0 };
	bool has_jumped = false;
	while (stub.size < MIN(room, STUB_SIZE_MAX)) {
		struct instruction instruction;
		bool decoded =
			disassembler_decode(&plt->disassembler, address + stub.size, &instruction);
		if (has_jumped && stub.size % STUB_ALIGNMENT == 0 &&
		    !(decoded && instruction_is_padding(&instruction)))
			break;
		if (!decoded) {
			stub.size += STUB_ALIGNMENT - stub.size % STUB_ALIGNMENT;
			break;
		}
		if (!stub.slot)
			stub.slot = slot_used_by(plt, &instruction);
		/* A retpoline jumps by returning. */
		has_jumped |= instruction.mnemonic == ZYDIS_MNEMONIC_JMP ||
			      instruction.mnemonic == ZYDIS_MNEMONIC_RET;
		stub.size = instruction.next_address - address;
	}
	stub.size = MIN(stub.size, room);
	return stub;
}

static const char *symbol_of(const struct plt *plt, const struct got_slot *slot)
{
	if (!slot || !slot->resolver)
		return slot ? slot->symbol : NULL;
	struct region resolver = image_region_at(plt->image, slot->resolver, 1);
	const struct extent *best = NULL;
	for (unsigned i = extents_after(plt->symbols, resolver.offset); resolver.size && i--;) {
		const struct extent *symbol = extents_at(plt->symbols, i);
		if (symbol->start != resolver.offset)
			break;
		if (symbol->source == EXTENT_INDIRECT_SYMBOL &&
		    (!best || alias_is_better(symbol, best)))
			best = symbol;
	}
	return best ? best->symbol : NULL;
}

static void add_stubs(const struct plt *plt, struct region table, GArray *extents)
{
	for (uint64_t done = 0; done < table.size;) {
		struct stub stub = read_stub(plt, table.address + done, table.size - done);
		struct extent extent = {
			.start = table.offset + done,
			.end = table.offset + done + stub.size,
			.symbol = symbol_of(plt, stub.slot),
			.source = EXTENT_STUB,
		};
		g_array_append_val(extents, extent);
		done += stub.size;
	}
}

/* Until it is bound, a slot points into its own stub; the head comes before the first of them. */
static struct region find_lazy_table(const struct plt *plt)
{
	uint64_t lowest = UINT64_MAX, target;
	unsigned count = got_lazy_count(plt->got);
	for (unsigned i = 0; i < count; i++) {
		const struct got_slot *slot = got_lazy_slot(plt->got, i);
		if (slot && !(slot->resolver && plt->image->is_i386) &&
		    image_read(plt->image, slot->address, 4, &target) && target)
			lowest = MIN(lowest, target);
	}
	uint64_t first = lowest - lowest % LAZY_STUB_SIZE;
	if (!read_stub(plt, first, LAZY_STUB_SIZE).slot)
		return (struct region){ 0 };
	return image_region_at(plt->image, first - LAZY_STUB_SIZE,
			       ((uint64_t)count + 1) * LAZY_STUB_SIZE);
}

/* .plt.got and .plt.sec follow the lazy table directly, and have an unwind entry each. */
static void add_stubs_without_sections(const struct plt *plt, const GArray *unwind_entries,
				       GArray *extents)
{
	struct region table = find_lazy_table(plt);
	add_stubs(plt, table, extents);
	for (unsigned i = extents_after(unwind_entries, table.offset);
	     table.size && i < unwind_entries->len; i++) {
		const struct extent *entry = extents_at(unwind_entries, i);
		if (entry->start - (table.offset + table.size) >= LAZY_STUB_SIZE)
			break;
		table = (struct region){ entry->start, entry->end - entry->start,
					 image_address_of(plt->image, entry->start) };
		struct stub first = read_stub(plt, table.address, table.size);
		if (!first.slot || first.size > LAZY_STUB_SIZE || table.size % STUB_ALIGNMENT)
			break;
		add_stubs(plt, table, extents);
	}
}

void plt_collect(const struct image *image, const GArray *symbols, const GArray *unwind_entries,
		 GArray *extents)
{
	static const char *const tables[] = { ".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt" };
	g_autoptr(Got) got = got_create(image);
	struct plt plt = { .image = image, .symbols = symbols, .got = got };
	disassembler_init(&plt.disassembler, image);
	if (!image->sections->len)
		add_stubs_without_sections(&plt, unwind_entries, extents);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		const struct section *section = image_section_named(image, tables[i]);
		if (section && section->is_code)
			add_stubs(&plt, section->region, extents);
	}
}

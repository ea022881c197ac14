#include "symbols/unwind_table.h"

#include "symbols/debugfile.h"
#include "symbols/unwind_idioms.h"

#include <stdlib.h>
#include <string.h>

enum { INITIAL_SLOT_BITS = 6 };

struct slot {
	uint64_t offset;
	struct unwind_rule *rule; /* NULL if the slot is free */
};

struct unwind_table {
	/* Open addressing, at most half full: a GHashTable lookup would double a frame's cost. */
	struct slot *slots;
	unsigned slot_bits;
	size_t used;

	struct image *image, *debug;
	char *path;
	bool is_loaded, has_sought_debug_frame;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf; /* holds .debug_frame */
	/* The addresses of entry code that its CFI does not mark as such. */
	uint64_t entry_start, entry_end;
};

struct unwind_table *unwind_table_create(struct image *image, const char *path)
{
	struct unwind_table *table = g_new0(struct unwind_table, 1);
	table->slot_bits = INITIAL_SLOT_BITS;
	table->slots = g_new0(struct slot, (size_t)1 << table->slot_bits);
	table->image = image;
	table->path = g_strdup(path);
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < (size_t)1 << table->slot_bits; i++)
		unwind_rule_destroy(table->slots[i].rule);
	g_free(table->slots);
	dwarf_cfi_end(table->eh_frame);
	dwarf_end(table->dwarf);
	image_close(table->debug);
	image_close(table->image);
	g_free(table->path);
	g_free(table);
}

static bool is_debug_frame(const char *name)
{
	return g_str_equal(name, ".debug_frame") || g_str_equal(name, ".zdebug_frame");
}

/* libdw decompresses every debug section that it sees, so the others are hidden from it. */
static Dwarf *open_debug_frame(const struct image *image)
{
	bool found = false;
	for (unsigned i = 0; image && i < image->sections->len; i++) {
		const struct section *section = &g_array_index(image->sections, struct section, i);
		Elf_Scn *handle = elf_getscn(image->elf, i);
		GElf_Shdr header;
		if (is_debug_frame(section->name)) {
			found |= section->region.size > 0;
		} else if (strstr(section->name, "debug") && gelf_getshdr(handle, &header)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(handle, &header);
		}
	}
	return found ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
}

static Dwarf_CFI *debug_frame(struct unwind_table *table)
{
	if (!table->has_sought_debug_frame) {
		table->has_sought_debug_frame = true;
		table->dwarf = open_debug_frame(table->image);
		if (!table->dwarf) {
			table->debug = debugfile_find(table->image, table->path, NULL);
			table->dwarf = open_debug_frame(table->debug);
		}
	}
	return dwarf_getcfi(table->dwarf);
}

static struct unwind_rule *rule_from_cfi(struct unwind_table *table, uint64_t address)
{
	Dwarf_Frame *frame = NULL;
	if (dwarf_cfi_addrframe(table->eh_frame, address, &frame) &&
	    dwarf_cfi_addrframe(debug_frame(table), address, &frame))
		return unwind_rule_compile(NULL, table->image->is_i386);
	struct unwind_rule *rule = unwind_rule_compile(frame, table->image->is_i386);
	free(frame);
	return rule;
}

static enum unwind_kind kind_from_cfi(struct unwind_table *table, uint64_t address)
{
	struct unwind_rule *rule = rule_from_cfi(table, address);
	enum unwind_kind kind = rule->kind;
	unwind_rule_destroy(rule);
	return kind;
}

/* Old linkers give a library the start of .text as its entry, where any function may be. */
static void load(struct unwind_table *table)
{
	const struct image *image = table->image;
	table->is_loaded = true;
	table->eh_frame = dwarf_getcfi_elf(image->elf);
	if (!image->entry)
		return;
	enum unwind_kind kind = kind_from_cfi(table, image->entry);
	if (kind == UNWIND_UNKNOWN ||
	    (kind == UNWIND_CALL && !image_dynamic_value(image, DT_NEEDED))) {
		table->entry_start = image->entry;
		table->entry_end = unwind_idioms_entry_end(image);
	}
}

/* The address whose CFI also holds for the byte at `offset`, which has none of its own. */
static uint64_t stand_in(struct unwind_table *table, uint64_t offset, uint64_t address)
{
	/* glibc ends clone's CFI before the syscall, as it would be wrong for the child. */
	if (unwind_idioms_ends_syscall(table->image, offset))
		return address - UNWIND_IDIOMS_SYSCALL_SIZE;
	/* A handler returns to a trampoline's first byte, and not every CFI starts a byte early. */
	return kind_from_cfi(table, address + 1) == UNWIND_SIGNAL ? address + 1 : address;
}

static struct unwind_rule *compile(struct unwind_table *table, uint64_t offset)
{
	const struct image *image = table->image;
	if (!table->is_loaded)
		load(table);
	uint64_t address = image_address_of(image, offset);
	struct unwind_rule *rule = rule_from_cfi(table, address);
	if (rule->kind != UNWIND_SIGNAL && unwind_idioms_is_sigreturn(image, offset)) {
		unwind_rule_destroy(rule);
		rule = unwind_rule_for_sigreturn();
	} else if (rule->kind == UNWIND_UNKNOWN) {
		unwind_rule_destroy(rule);
		rule = rule_from_cfi(table, stand_in(table, offset, address));
	}
	if (address >= table->entry_start && address < table->entry_end)
		rule->kind = UNWIND_OUTERMOST;
	rule->ends_call = unwind_idioms_ends_call(image, offset);
	rule->has_frame_pointer = rule->kind == UNWIND_UNKNOWN && rule->ends_call &&
				  unwind_idioms_leaves_by_frame_pointer(image, address + 1);
	return rule;
}

static struct slot *find_slot(const struct unwind_table *table, uint64_t offset)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	size_t mask = ((size_t)1 << table->slot_bits) - 1;
	size_t i = offset * golden_ratio >> (64 - table->slot_bits);
	while (table->slots[i].rule && table->slots[i].offset != offset)
		i = (i + 1) & mask;
	return &table->slots[i];
}

static void grow(struct unwind_table *table)
{
	g_autofree struct slot *old = table->slots;
	size_t count = (size_t)1 << table->slot_bits++;
	table->slots = g_new0(struct slot, count * 2);
	for (size_t i = 0; i < count; i++)
		if (old[i].rule)
			*find_slot(table, old[i].offset) = old[i];
}

const struct unwind_rule *unwind_table_cached(const struct unwind_table *table, uint64_t offset)
{
	return find_slot(table, offset)->rule;
}

const struct unwind_rule *unwind_table_rule(struct unwind_table *table, uint64_t offset)
{
	struct slot *slot = find_slot(table, offset);
	if (slot->rule)
		return slot->rule;
	struct unwind_rule *rule = compile(table, offset);
	*slot = (struct slot){ offset, rule };
	if (++table->used > (size_t)1 << (table->slot_bits - 1))
		grow(table);
	return rule;
}

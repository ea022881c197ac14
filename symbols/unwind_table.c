#include "symbols/unwind_table.h"

#include "base/hash.h"
#include "symbols/cfi_table.h"
#include "symbols/debugfile.h"
#include "symbols/go_unwind.h"
#include "symbols/unwind_idioms.h"

#include <stdlib.h>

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
	struct cfi_table *eh_frame, *debug_frame;
	struct go_table go;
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
	cfi_table_close(table->eh_frame);
	cfi_table_close(table->debug_frame);
	image_close(table->debug);
	image_close(table->image);
	g_free(table->path);
	g_free(table);
}

static struct cfi_table *debug_frame(struct unwind_table *table)
{
	if (!table->has_sought_debug_frame) {
		table->has_sought_debug_frame = true;
		table->debug_frame = cfi_table_open_debug_frame(table->image);
		if (!table->debug_frame) {
			table->debug = debugfile_find(table->image, table->path, NULL);
			table->debug_frame = cfi_table_open_debug_frame(table->debug);
		}
	}
	return table->debug_frame;
}

static struct unwind_rule *rule_from_cfi(struct unwind_table *table, uint64_t address)
{
	Dwarf_Frame *frame = cfi_table_frame_at(table->eh_frame, address);
	if (!frame)
		frame = cfi_table_frame_at(debug_frame(table), address);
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
	table->eh_frame = cfi_table_open_eh_frame(image);
	table->go = go_table_find(image);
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
	struct unwind_rule *rule = go_unwind_rule(&table->go, image, address);
	if (!rule)
		rule = rule_from_cfi(table, address);
	if (rule->kind != UNWIND_SIGNAL && unwind_idioms_is_sigreturn(image, offset)) {
		unwind_rule_destroy(rule);
		rule = unwind_rule_for_sigreturn();
	} else if (rule->kind == UNWIND_UNKNOWN) {
		unwind_rule_destroy(rule);
		rule = rule_from_cfi(table, stand_in(table, offset, address));
	}
	if (address >= table->entry_start && address < table->entry_end)
		rule->kind = UNWIND_OUTERMOST;
	rule->ends_call |= unwind_idioms_ends_call(image, offset);
	rule->has_frame_pointer = rule->kind == UNWIND_UNKNOWN && rule->ends_call &&
				  unwind_idioms_leaves_by_frame_pointer(image, address + 1);
	return rule;
}

static struct slot *find_slot(const struct unwind_table *table, uint64_t offset)
{
	size_t mask = ((size_t)1 << table->slot_bits) - 1;
	size_t i = hash_slot(offset, table->slot_bits);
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

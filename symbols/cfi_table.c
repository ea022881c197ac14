/* To check the entry that libdw is about to run, this finds the table and the entry as it does. */
#include "symbols/cfi_table.h"

#include "symbols/dwarf_memory.h"
#include "symbols/eh_frame.h"

#include <dwarf.h>
#include <string.h>

/* The start of .eh_frame_hdr, in the one form that linkers give to an index with rows. */
struct index_head {
	uint8_t version, table_encoding, count_encoding, row_encoding;
	int32_t table; /* from this member */
	uint32_t count;
};

/* Both are from the start of the index. */
struct index_row {
	int32_t code, entry;
};

struct cfi_table {
	Dwarf_CFI *rules;
	Dwarf *dwarf; /* owns the rules of .debug_frame */
	struct frame_entries entries;
	/* With no rows, all entries were checked at the start. */
	struct region index;
	uint32_t row_count;
	uint64_t address;
};

static struct index_row read_row(const struct cfi_table *table, size_t number)
{
	struct index_row row;
	const uint8_t *rows =
		table->entries.image->bytes + table->index.offset + sizeof(struct index_head);
	memcpy(&row, rows + number * sizeof(row), sizeof(row));
	return row;
}

/* False if the index is of a form that is not understood. */
static bool read_index(struct cfi_table *table)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct region index = table->index;
	struct index_head head = { 0 };
	memcpy(&head, table->entries.image->bytes + index.offset, MIN(index.size, sizeof(head)));
	table->address = index.address + offsetof(struct index_head, table) + head.table;
	if (head.count_encoding == DW_EH_PE_omit || head.row_encoding == DW_EH_PE_omit)
		return head.table_encoding == usual[1];
	table->row_count = head.count;
	return !memcmp(&head, usual, sizeof(usual)) &&
	       sizeof(head) + head.count * sizeof(struct index_row) <= index.size;
}

/* Sections count if there is an .eh_frame, and an index then only if it comes first. */
static bool locate(const struct image *image, struct cfi_table *table, struct region *ret)
{
	for (unsigned i = 0; i < image->sections->len; i++) {
		const struct section *section = &g_array_index(image->sections, struct section, i);
		if (g_str_equal(section->name, ".eh_frame_hdr"))
			table->index = section->region;
		if (!g_str_equal(section->name, ".eh_frame"))
			continue;
		*ret = section->region;
		bool is_understood = !table->index.size || read_index(table);
		if (table->address != ret->address)
			table->row_count = 0;
		return is_understood;
	}
	table->index = image->eh_frame_index;
	if (!read_index(table))
		return false;
	ret->offset = table->index.offset + (table->address - table->index.address);
	ret->size = image->size - ret->offset;
	return ret->offset < image->size;
}

struct cfi_table *cfi_table_open_eh_frame(const struct image *image)
{
	struct cfi_table table = { .entries = { .image = image, .is_eh_frame = true } };
	struct region region = { 0 };
	if (!locate(image, &table, &region))
		return NULL;
	table.entries.data = image_table(image, region, ELF_T_BYTE);
	if (!table.entries.data || (!table.row_count && !frame_entries_are_cheap(&table.entries)))
		return NULL;
	table.rules = dwarf_getcfi_elf(image->elf);
	return table.rules ? g_memdup2(&table, sizeof(table)) : NULL;
}

/* libdw decompresses every debug section that it sees, so all but the one returned are hidden. */
static Elf_Scn *single_out_debug_frame(const struct image *image)
{
	Elf_Scn *found = NULL;
	for (unsigned i = 0; i < image->sections->len; i++) {
		const struct section *section = &g_array_index(image->sections, struct section, i);
		Elf_Scn *handle = elf_getscn(image->elf, i);
		GElf_Shdr header;
		if (!found && section->region.size &&
		    (g_str_equal(section->name, ".debug_frame") ||
		     g_str_equal(section->name, ".zdebug_frame"))) {
			found = handle;
		} else if (strstr(section->name, "debug") && gelf_getshdr(handle, &header)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(handle, &header);
		}
	}
	return found;
}

struct cfi_table *cfi_table_open_debug_frame(const struct image *image)
{
	Elf_Scn *section = image ? single_out_debug_frame(image) : NULL;
	if (!section)
		return NULL;
	struct cfi_table table = { .dwarf = dwarf_memory_begin(image->elf) };
	table.rules = dwarf_getcfi(table.dwarf);
	table.entries = (struct frame_entries){ image, elf_getdata(section, NULL) };
	if (table.rules && table.entries.data && frame_entries_are_cheap(&table.entries))
		return g_memdup2(&table, sizeof(table));
	dwarf_end(table.dwarf);
	return NULL;
}

void cfi_table_close(struct cfi_table *table)
{
	if (table && table->dwarf)
		dwarf_end(table->dwarf);
	else if (table)
		dwarf_cfi_end(table->rules);
	g_free(table);
}

/* Step for step libdw's search, so that rows out of order lead both to the same entry. */
static bool leads_to_cheap_entry(const struct cfi_table *table, uint64_t address)
{
	uint64_t base = table->index.address;
	for (size_t low = 0, high = table->row_count; low < high;) {
		size_t middle = (low + high) / 2;
		struct index_row row = read_row(table, middle);
		if (address < base + row.code) {
			high = middle;
			continue;
		}
		low = middle + 1;
		if (low == table->row_count || address < base + read_row(table, low).code)
			return frame_entry_is_cheap(&table->entries,
						    base + row.entry - table->address);
	}
	return false;
}

Dwarf_Frame *cfi_table_frame_at(struct cfi_table *table, uint64_t address)
{
	Dwarf_Frame *frame;
	if (!table || (table->row_count && !leads_to_cheap_entry(table, address)))
		return NULL;
	return dwarf_cfi_addrframe(table->rules, address, &frame) ? NULL : frame;
}

#include "symbols/eh_frame.h"

#include "symbols/cfi_program.h"
#include "symbols/extent.h"

#include <elfutils/libdw.h>

/* A real CIE takes about 30 bytes. It may be read again for each function, so it is bounded. */
enum { COMMON_ENTRY_SIZE_MAX = 1024 };

/* What a group of entries has in common (a CIE). */
struct common_entry {
	Dwarf_Off offset;
	uint8_t address_encoding, table_encoding;
	bool is_signal_frame, has_augmentation, is_cheap;
};

static struct cursor cursor_between(const uint8_t *start, const uint8_t *end)
{
	return cursor_over(start, end > start ? (uint64_t)(end - start) : 0);
}

/* Without sections, the index says where the table starts, and the table ends itself. */
static struct region find_table(const struct image *image)
{
	const struct section *section = image_section_named(image, ".eh_frame");
	if (section)
		return section->region;
	struct cursor cursor = cursor_over(image->bytes + image->eh_frame_index.offset,
					   image->eh_frame_index.size);
	uint64_t version = cursor_unsigned(&cursor, 1);
	uint8_t encoding = cursor_unsigned(&cursor, 1);
	cursor_unsigned(&cursor, 2); /* the encodings of the index itself */
	uint64_t address = eh_read_address(image, &cursor, encoding);
	if (cursor.overrun || version != 1)
		return (struct region){ 0 };
	return image_region_at(image, address, UINT64_MAX);
}

static bool read_augmentation(const struct image *image, const Dwarf_CIE *cie,
			      struct common_entry *ret)
{
	if (cie->augmentation[0] != 'z')
		return !cie->augmentation[0];
	ret->has_augmentation = true;
	struct cursor cursor = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			ret->address_encoding = cursor_unsigned(&cursor, 1);
		else if (*letter == 'S')
			ret->is_signal_frame = true;
		else if (*letter == 'L')
			ret->table_encoding = cursor_unsigned(&cursor, 1);
		else if (*letter == 'P')
			eh_read_number(image, &cursor, cursor_unsigned(&cursor, 1));
		else
			return false;
	}
	return !cursor.overrun;
}

static int read_entry(const struct frame_entries *entries, Dwarf_Off offset, Dwarf_Off *next_ret,
		      Dwarf_CFI_Entry *ret)
{
	*next_ret = offset;
	if (offset >= entries->data->d_size)
		return 1;
	return dwarf_next_cfi(entries->image->bytes, entries->data, entries->is_eh_frame, offset,
			      next_ret, ret);
}

/* An entry that cannot be understood gets an encoding under which no address can be read. */
static struct common_entry read_common_entry(const struct frame_entries *entries, Dwarf_Off offset)
{
	struct common_entry common = { offset, DW_EH_PE_absptr, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	if (read_entry(entries, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry) ||
	    next - offset > COMMON_ENTRY_SIZE_MAX ||
	    !read_augmentation(entries->image, &entry.cie, &common)) {
		common.address_encoding = DW_EH_PE_omit;
		return common;
	}
	const struct cursor program =
		cursor_between(entry.cie.initial_instructions, entry.cie.initial_instructions_end);
	common.is_cheap = cfi_program_is_cheap(entries->image, program, common.address_encoding);
	return common;
}

/* A stored 0 means that there is none, whatever the encoding would add to it. */
static uint64_t read_table_address(const struct image *image, struct cursor cursor,
				   uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	eh_read_uleb128(&cursor); /* the size of what follows */
	struct cursor probe = cursor;
	uint64_t address = eh_read_number(image, &probe, encoding)
				   ? eh_read_address(image, &cursor, encoding)
				   : 0;
	return cursor.overrun ? 0 : address;
}

static void visit_entry(const struct image *image, const struct common_entry *common,
			const Dwarf_FDE *fde, eh_frame_visitor *visit, void *context)
{
	struct cursor cursor = cursor_between(fde->start, fde->end);
	uint64_t address = eh_read_address(image, &cursor, common->address_encoding);
	uint64_t size = eh_read_number(image, &cursor, common->address_encoding);
	/* A signal trampoline's entry starts a byte early, for unwinders that look up `pc - 1`. */
	if (common->is_signal_frame && size && (address + 1) % 8 == 0) {
		address++;
		size--;
	}
	struct region code = image_region_at(image, address, size);
	/* Linkers leave the entries of discarded functions at address 0. */
	if (cursor.overrun || !address || !code.size)
		return;
	visit(code, read_table_address(image, cursor, common->table_encoding), context);
}

void eh_frame_visit(const struct image *image, eh_frame_visitor *visit, void *context)
{
	const struct frame_entries entries = { image,
					       image_table(image, find_table(image), ELF_T_BYTE),
					       true };
	struct common_entry common = { DW_CIE_ID_64, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;
	while (entries.data && !read_entry(&entries, offset, &offset, &entry)) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != common.offset)
			common = read_common_entry(&entries, entry.fde.CIE_pointer);
		visit_entry(image, &common, &entry.fde, visit, context);
	}
}

static void add_extent(struct region code, G_GNUC_UNUSED uint64_t exception_table, void *extents)
{
	struct extent extent = {
		.start = code.offset,
		.end = code.offset + code.size,
		.source = EXTENT_UNWIND_ENTRY,
	};
	g_array_append_val((GArray *)extents, extent);
}

void eh_frame_collect(const struct image *image, GArray *extents)
{
	eh_frame_visit(image, add_extent, extents);
}

/* `common` is the one that was read last. */
static bool is_cheap(const struct frame_entries *entries, const Dwarf_FDE *fde,
		     struct common_entry *common)
{
	if (fde->CIE_pointer != common->offset)
		*common = read_common_entry(entries, fde->CIE_pointer);
	const struct image *image = entries->image;
	struct cursor cursor = cursor_between(fde->start, fde->end);
	eh_read_number(image, &cursor, common->address_encoding);
	eh_read_number(image, &cursor, common->address_encoding);
	if (common->has_augmentation)
		cursor_take(&cursor, eh_read_uleb128(&cursor));
	return common->is_cheap && common->address_encoding < DW_EH_PE_textrel &&
	       cfi_program_is_cheap(image, cursor, common->address_encoding);
}

bool frame_entry_is_cheap(const struct frame_entries *entries, uint64_t offset)
{
	struct common_entry common = { DW_CIE_ID_64, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	return !read_entry(entries, offset, &next, &entry) && !dwarf_cfi_cie_p(&entry) &&
	       is_cheap(entries, &entry.fde, &common);
}

/* Like libdw, it goes on past a damaged entry whose length can be read. */
bool frame_entries_are_cheap(const struct frame_entries *entries)
{
	struct common_entry common = { DW_CIE_ID_64, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off offset = 0, next;; offset = next) {
		int status = read_entry(entries, offset, &next, &entry);
		if (status > 0 || next == offset)
			return true;
		if (next < offset || (!status && !dwarf_cfi_cie_p(&entry) &&
				      !is_cheap(entries, &entry.fde, &common)))
			return false;
	}
}

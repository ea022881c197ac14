#include "symbols/eh_frame.h"

#include "symbols/extent.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70 };

/* Reads part of an image. A read that cannot be made gives 0 and sets `failed`. */
struct cursor {
	const struct image *image;
	const uint8_t *next, *end;
	bool failed;
};

/* What a group of entries has in common (a CIE). */
struct common_entry {
	Dwarf_Off offset;
	uint8_t address_encoding;
	bool is_signal_frame;
};

static uint64_t read_unsigned(struct cursor *cursor, unsigned size)
{
	uint64_t value = 0;
	if (cursor->end - cursor->next < (ptrdiff_t)size) {
		cursor->failed = true;
		return 0;
	}
	memcpy(&value, cursor->next, size);
	cursor->next += size;
	return value;
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (MIN(bits, 64) - 1);
	return (value ^ sign) - sign;
}

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = read_unsigned(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed ? extend_sign(value, shift + 7) : value;
	}
	cursor->failed = true;
	return 0;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return read_unsigned(cursor, cursor->image->is_elf64 ? 8 : 4);
	case DW_EH_PE_uleb128:
		return read_leb128(cursor, false);
	case DW_EH_PE_sleb128:
		return read_leb128(cursor, true);
	case DW_EH_PE_udata2:
		return read_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return extend_sign(read_unsigned(cursor, 2), 16);
	case DW_EH_PE_udata4:
		return read_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return extend_sign(read_unsigned(cursor, 4), 32);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return read_unsigned(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static uint64_t read_address(struct cursor *cursor, uint8_t encoding)
{
	const struct image *image = cursor->image;
	uint64_t base = 0;
	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		base = image_address_of(image, cursor->next - image->bytes);
	else if (encoding & ~ENCODING_FORMAT)
		cursor->failed = true;
	uint64_t address = base + read_number(cursor, encoding);
	return image->is_elf64 ? address : (uint32_t)address;
}

/* Without sections, the index says where the table starts, and the table ends itself. */
static struct region find_table(const struct image *image)
{
	const struct section *section = image_section_named(image, ".eh_frame");
	if (section)
		return section->region;
	const uint8_t *index = image->bytes + image->eh_frame_index.offset;
	struct cursor cursor = { image, index, index + image->eh_frame_index.size };
	uint64_t version = read_unsigned(&cursor, 1);
	uint8_t encoding = read_unsigned(&cursor, 1);
	read_unsigned(&cursor, 2); /* the encodings of the index itself */
	uint64_t address = read_address(&cursor, encoding);
	if (cursor.failed || version != 1)
		return (struct region){ 0 };
	return image_region_at(image, address, UINT64_MAX);
}

static bool read_augmentation(const struct image *image, const Dwarf_CIE *cie,
			      struct common_entry *ret)
{
	if (cie->augmentation[0] != 'z')
		return !cie->augmentation[0];
	struct cursor cursor = { image, cie->augmentation_data,
				 cie->augmentation_data + cie->augmentation_data_size };
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			ret->address_encoding = read_unsigned(&cursor, 1);
		else if (*letter == 'S')
			ret->is_signal_frame = true;
		else if (*letter == 'L')
			read_unsigned(&cursor, 1);
		else if (*letter == 'P')
			read_number(&cursor, read_unsigned(&cursor, 1));
		else
			return false;
	}
	return !cursor.failed;
}

/* An entry that cannot be understood gets an encoding under which no address can be read. */
static struct common_entry read_common_entry(const struct image *image, Elf_Data *table,
					     Dwarf_Off offset)
{
	struct common_entry common = { offset, DW_EH_PE_absptr };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	if (offset >= table->d_size ||
	    dwarf_next_cfi(image->bytes, table, true, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry) || !read_augmentation(image, &entry.cie, &common))
		common.address_encoding = DW_EH_PE_omit;
	return common;
}

static void add_entry(const struct image *image, const struct common_entry *common,
		      const Dwarf_FDE *fde, GArray *extents)
{
	struct cursor cursor = { image, fde->start, fde->end };
	uint64_t address = read_address(&cursor, common->address_encoding);
	uint64_t size = read_number(&cursor, common->address_encoding);
	/* A signal trampoline's entry starts a byte early, for unwinders that look up `pc - 1`. */
	if (common->is_signal_frame && size && (address + 1) % 8 == 0) {
		address++;
		size--;
	}
	struct region code = image_region_at(image, address, size);
	/* Linkers leave the entries of discarded functions at address 0. */
	if (cursor.failed || !address || !code.size)
		return;
	struct extent extent = {
		.start = code.offset,
		.end = code.offset + code.size,
		.source = EXTENT_UNWIND_ENTRY,
	};
	g_array_append_val(extents, extent);
}

void eh_frame_collect(const struct image *image, GArray *extents)
{
	Elf_Data *table = image_table(image, find_table(image), ELF_T_BYTE);
	struct common_entry common = { DW_CIE_ID_64, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;
	while (table && !dwarf_next_cfi(image->bytes, table, true, offset, &offset, &entry)) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != common.offset)
			common = read_common_entry(image, table, entry.fde.CIE_pointer);
		add_entry(image, &common, &entry.fde, extents);
	}
}

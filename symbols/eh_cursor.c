#include "symbols/eh_cursor.h"

#include <string.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70 };

void eh_skip(struct eh_cursor *cursor, uint64_t size)
{
	if (size > (uint64_t)(cursor->end - cursor->next))
		cursor->failed = true;
	else
		cursor->next += size;
}

uint64_t eh_read_unsigned(struct eh_cursor *cursor, unsigned size)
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

static uint64_t read_leb128(struct eh_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = eh_read_unsigned(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed ? extend_sign(value, shift + 7) : value;
	}
	cursor->failed = true;
	return 0;
}

uint64_t eh_read_number(struct eh_cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return eh_read_unsigned(cursor, cursor->image->is_elf64 ? 8 : 4);
	case DW_EH_PE_uleb128:
		return read_leb128(cursor, false);
	case DW_EH_PE_sleb128:
		return read_leb128(cursor, true);
	case DW_EH_PE_udata2:
		return eh_read_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return extend_sign(eh_read_unsigned(cursor, 2), 16);
	case DW_EH_PE_udata4:
		return eh_read_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return extend_sign(eh_read_unsigned(cursor, 4), 32);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return eh_read_unsigned(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

uint64_t eh_read_address(struct eh_cursor *cursor, uint8_t encoding)
{
	const struct image *image = cursor->image;
	uint64_t base = 0;
	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		base = image_address_of(image, cursor->next - image->bytes);
	else if (encoding & ~ENCODING_FORMAT)
		cursor->failed = true;
	uint64_t address = base + eh_read_number(cursor, encoding);
	return image->is_elf64 ? address : (uint32_t)address;
}

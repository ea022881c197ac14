#include "symbols/eh_encoding.h"

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70 };

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (MIN(bits, 64) - 1);
	return (value ^ sign) - sign;
}

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_unsigned(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed ? extend_sign(value, shift + 7) : value;
	}
	cursor->overrun = true;
	return 0;
}

uint64_t eh_read_uleb128(struct cursor *cursor)
{
	return read_leb128(cursor, false);
}

uint64_t eh_read_number(const struct image *image, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_unsigned(cursor, image->is_elf64 ? 8 : 4);
	case DW_EH_PE_uleb128:
		return read_leb128(cursor, false);
	case DW_EH_PE_sleb128:
		return read_leb128(cursor, true);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return extend_sign(cursor_unsigned(cursor, 2), 16);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return extend_sign(cursor_unsigned(cursor, 4), 32);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	default:
		cursor->overrun = true;
		return 0;
	}
}

uint64_t eh_read_address(const struct image *image, struct cursor *cursor, uint8_t encoding)
{
	uint64_t base = 0;
	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		base = image_address_of(image, cursor->at - image->bytes);
	else if (encoding & ~ENCODING_FORMAT)
		cursor->overrun = true;
	uint64_t address = base + eh_read_number(image, cursor, encoding);
	return image->is_elf64 ? address : (uint32_t)address;
}

#include "symbols/cfi_program.h"

enum { REGISTER_MAX = 255, STATES_MAX = 256, PRIMARY_BITS = 0xc0 };

/* Register, number, block, address, or so many bytes. Others have none, or make libdw stop. */
static const char operands[DW_CFA_high_user + 1][3] = {
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_register] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_expression] = "rb",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_GNU_args_size] = "n",
};

static void skip_operand(const struct image *image, struct cursor *program, char kind,
			 uint8_t address_encoding)
{
	if (g_ascii_isdigit(kind)) {
		cursor_unsigned(program, kind - '0');
		return;
	}
	uint64_t number =
		eh_read_number(image, program, kind == 'a' ? address_encoding : DW_EH_PE_uleb128);
	if (kind == 'b')
		cursor_take(program, number);
	program->overrun |= kind == 'r' && number > REGISTER_MAX;
}

bool cfi_program_is_cheap(const struct image *image, struct cursor program,
			  uint8_t address_encoding)
{
	int states = 0;
	while (program.left && !program.overrun && states <= STATES_MAX) {
		uint8_t code = cursor_unsigned(&program, 1);
		const char *kinds = code <= DW_CFA_high_user		     ? operands[code]
				    : (code & PRIMARY_BITS) == DW_CFA_offset ? "n"
									     : "";
		for (; *kinds; kinds++)
			skip_operand(image, &program, *kinds, address_encoding);
		states += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
	}
	return !program.overrun && states <= STATES_MAX;
}

#include "symbols/role.h"

#include "symbols/branch_idioms.h"
#include "symbols/disassembler.h"
#include "symbols/name.h"

#include <string.h>

enum { FUNCTION_ALIGNMENT = 16, THUNK_SIZE_MAX = 32 };

static bool contains(const struct image *image, const struct extent *extent, const char *code)
{
	return memmem(image->bytes + extent->start, extent->end - extent->start, code,
		      strlen(code)) != NULL;
}

/*
 * The PLT enters a binder with two words pushed over the return address. A fragment could start
 * that way too, so look for the jump with which glibc's binders leave.
 */
static bool is_binder(const struct image *image, const struct extent *extent,
		      struct frame_shape shape)
{
	if (!shape.has_caller || shape.words != 3 || shape.has_saved_registers)
		return false;
	if (!image->is_i386)
		return contains(image, extent, "\x41\xff\xe3"); /* jmp *%r11 */
	return contains(image, extent, "\xc2\x0c") ||		/* ret $12 */
	       contains(image, extent, "\xc2\x14") ||		/* ret $20 */
	       contains(image, extent, "\xff\xe1");		/* jmp *%ecx */
}

/* A call leaves the return address on the stack and nothing else. */
static bool is_inside_frame(struct frame_shape shape)
{
	return shape.has_caller && (shape.words != 1 || shape.has_saved_registers);
}

/* Some unwind entries of i386 glibc begin with the alignment before their function. */
static uint64_t first_instruction(const struct image *image, const struct extent *extent)
{
	uint64_t start = image_address_of(image, extent->start);
	if (!image->is_i386)
		return start;
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	struct instruction instruction = { .next_address = start };
	while (instruction.next_address % FUNCTION_ALIGNMENT)
		if (!disassembler_decode(&disassembler, instruction.next_address, &instruction) ||
		    !instruction_is_padding(&instruction))
			return start;
	bool is_inside = instruction.next_address - start < extent->end - extent->start;
	return is_inside ? instruction.next_address : start;
}

static enum function_role role_by_frame(const struct extent *extent, const struct image *image,
					struct cfi *cfi)
{
	struct frame_shape shape = cfi_shape_at(cfi, first_instruction(image, extent));
	if (is_binder(image, extent, shape))
		return FUNCTION_BINDER;
	return is_inside_frame(shape) ? FUNCTION_FRAGMENT : FUNCTION_PLAIN;
}

enum function_role role_of(const struct extent *extent, const struct image *image, struct cfi *cfi)
{
	const char *symbol = extent->symbol;
	if (extent->source == EXTENT_NONE)
		return FUNCTION_UNKNOWN;
	if (extent->source == EXTENT_STUB)
		return FUNCTION_STUB;
	if (extent->end - extent->start <= THUNK_SIZE_MAX &&
	    idiom_is_thunk(image->bytes, image->size, extent->start))
		return FUNCTION_THUNK;
	if (!symbol)
		return role_by_frame(extent, image, cfi);
	if (g_str_has_prefix(symbol, "_dl_runtime_resolve") ||
	    g_str_has_prefix(symbol, "_dl_runtime_profile"))
		return FUNCTION_BINDER;
	if (!name_is_of_fragment(symbol))
		return FUNCTION_PLAIN;
	/* `f.cold.1` is a fragment from older versions of GCC, but a called function from LLVM. */
	return g_str_has_suffix(symbol, ".cold") ? FUNCTION_FRAGMENT
						 : role_by_frame(extent, image, cfi);
}

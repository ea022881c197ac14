#include "symbols/cfi.h"

#include "symbols/cfi_table.h"

#include <dwarf.h>
#include <stdlib.h>

/* In DWARF's numbering. */
struct registers {
	int stack_pointer, count, size;
};

static const struct registers x86_64_registers = { .stack_pointer = 7, .count = 16, .size = 8 };
static const struct registers i386_registers = { .stack_pointer = 4, .count = 8, .size = 4 };

struct cfi {
	struct cfi_table *rules; /* NULL if the image has none */
	const struct registers *registers;
};

struct cfi *cfi_create(const struct image *image)
{
	struct cfi *cfi = g_new(struct cfi, 1);
	cfi->rules = cfi_table_open_eh_frame(image);
	cfi->registers = image->is_i386 ? &i386_registers : &x86_64_registers;
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	cfi_table_close(cfi->rules);
	g_free(cfi);
}

static bool is_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *operations;
	size_t count;
	return !dwarf_frame_register(frame, number, room, &operations, &count) && count;
}

static int64_t count_words(const struct registers *registers, Dwarf_Frame *frame)
{
	Dwarf_Op *operations;
	size_t count;
	if (dwarf_frame_cfa(frame, &operations, &count) || count != 1 ||
	    operations->atom != DW_OP_bregx ||
	    operations->number != (Dwarf_Word)registers->stack_pointer)
		return 0;
	return (int64_t)operations->number2 / registers->size;
}

struct frame_shape cfi_shape_at(struct cfi *cfi, uint64_t address)
{
	struct frame_shape shape = { 0 };
	Dwarf_Frame *frame = cfi_table_frame_at(cfi->rules, address);
	if (!frame)
		return shape;
	bool is_signal_frame;
	int return_address = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	shape.has_caller = !is_signal_frame && is_saved(frame, return_address);
	shape.words = count_words(cfi->registers, frame);
	for (int number = 0; number < cfi->registers->count; number++)
		if (number != cfi->registers->stack_pointer && is_saved(frame, number))
			shape.has_saved_registers = true;
	free(frame);
	return shape;
}

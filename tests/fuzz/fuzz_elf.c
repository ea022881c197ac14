/* An ELF file, and every question that the recorder and the reader put to one. */
#include "symbols/lookup.h"
#include "symbols/source_map.h"
#include "symbols/unwind_table.h"
#include "target.h"

#include <sanitizer/asan_interface.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum { PAGE = 4096, FUNCTIONS_MAX = 48, STACK_ADDRESS = 0x7000 };

/* Mostly changes a few bytes in place: to move the rest would spoil every offset at once. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	const size_t window = 16;
	if (size <= window || seed % 16 == 0)
		return LLVMFuzzerMutate(data, size, max_size);
	LLVMFuzzerMutate(data + seed / 16 % (size - window), window, window);
	return size;
}

static void check_printable(const char *text)
{
	g_assert(g_utf8_validate(text, -1, NULL));
	for (; *text; text = g_utf8_next_char(text))
		g_assert(!g_unichar_iscntrl(g_utf8_get_char(text)));
}

static bool read_nothing(G_GNUC_UNUSED const void *context, G_GNUC_UNUSED uint64_t address,
			 G_GNUC_UNUSED void *ret, G_GNUC_UNUSED size_t size)
{
	return false;
}

static void unwind(struct unwind_table *table, uint64_t offset, const struct unwind_memory *memory)
{
	struct unwind_registers registers = { .known = (1U << UNWIND_CFA) - 1 };
	for (size_t i = 0; i < UNWIND_CFA; i++)
		registers.values[i] = STACK_ADDRESS + 64 + 8 * i;
	const struct unwind_rule *rule = unwind_table_rule(table, offset);
	if (rule->kind == UNWIND_CALL || rule->kind == UNWIND_SIGNAL)
		unwind_rule_apply(rule, memory, &registers);
}

static void ask_about(struct binary *binary, uint64_t offset)
{
	binary_is_landing_pad(binary, binary_landing_pad(binary, offset));
	const struct source_place *place = source_map_place_at(binary_source_map(binary), offset);
	for (; place; place = place->scope ? &place->scope->call : NULL) {
		check_printable(place->file ? place->file : "");
		if (place->scope && place->scope->function)
			check_printable(place->scope->function->name);
	}
}

static void walk_functions(struct binary *binary, struct unwind_table *table,
			   const struct unwind_memory *stack)
{
	uint64_t offset = 0;
	for (unsigned i = 0; i < FUNCTIONS_MAX && offset < stack->size; i++) {
		const struct function *function = binary_function_at(binary, offset);
		g_assert(function->start <= offset && offset < function->end);
		check_printable(function->name);
		uint64_t length = MIN(function->end, stack->size) - offset;
		for (unsigned third = 0; third < 3; third++) {
			ask_about(binary, offset + length * third / 3);
			unwind(table, offset + length * third / 3, stack);
		}
		offset = function->end;
	}
}

static void search(const struct image *image)
{
	g_autoptr(Lookup) by_name = lookup_create("ma?n");
	g_array_unref(lookup_find(by_name, image, "input", NULL));
	g_free(lookup_explain_miss(by_name));
	g_autoptr(Lookup) by_line = lookup_create_for_line("seed.cpp", 18);
	g_array_unref(lookup_find(by_line, image, "input", NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct binary_options options = { .name_style = size % 3 };
	g_autoptr(Binary) binary = binary_open_memory("input", data, size, &options, NULL);
	if (!binary)
		return 0;
	struct image *image = image_from_bytes("input", data, size, NULL);
	struct unwind_table *table = unwind_table_create(image, NULL);
	/* An image is mapped, so the sanitizer must be told where it ends. */
	const uint8_t *copies[] = { image->bytes, binary_bytes(binary, &size) };
	for (size_t i = 0; i < G_N_ELEMENTS(copies); i++)
		ASAN_POISON_MEMORY_REGION(copies[i] + size, -size % PAGE);

	walk_functions(binary, table,
		       &(struct unwind_memory){ STACK_ADDRESS, data, size, read_nothing });
	search(image);
	g_free(source_map_problem(binary_source_map(binary)));

	for (size_t i = 0; i < G_N_ELEMENTS(copies); i++)
		ASAN_UNPOISON_MEMORY_REGION(copies[i] + size, -size % PAGE);
	unwind_table_destroy(table);
	return 0;
}

#include "symbols/go_table.h"

#include "symbols/extent.h"

static const uint32_t MAGIC_1_18 = 0xfffffff0, MAGIC_1_20 = 0xfffffff1;

enum {
	/* A row of the index: a function's start, and the offset of its description. */
	ROW_SIZE = 8,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_STACK_POINTER = 2,
	/* Where the header and the runtime's `moduledata` have the start of the text, in words. */
	HEADER_TEXT_WORD = 2,
	MODULE_TEXT_WORD = 22,
	/* Of frames of this size and more, the table is taken to be damaged. */
	FRAME_SIZE_LIMIT = 1 << 30,
};

static struct cursor skip(struct cursor cursor, uint64_t size)
{
	cursor_take(&cursor, size);
	return cursor;
}

static unsigned word_size(const struct image *image)
{
	return image->is_elf64 ? 8 : 4;
}

/* Some linkers leave a pointer 0 in the file, and give its value in its relocation alone. */
static uint64_t read_pointer(const struct image *image, uint64_t address)
{
	uint64_t value;
	if (!image_read(image, address, word_size(image), &value) || value)
		return value;
	Elf_Data *relocations =
		image_table(image, image_dynamic_region(image, DT_RELA, DT_RELASZ), ELF_T_RELA);
	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		if (relocation.r_offset == address &&
		    GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE)
			return relocation.r_addend;
	}
	return 0;
}

/* From Go 1.26 the header no longer has it, and `moduledata` has a section of its own. */
static uint64_t find_text(const struct image *image, uint64_t header)
{
	uint64_t word = word_size(image);
	const struct section *module = image_section_named(image, ".go.module");
	return read_pointer(image, module ? module->region.address + MODULE_TEXT_WORD * word
					  : header + 8 + HEADER_TEXT_WORD * word);
}

static bool parse_header(const struct image *image, struct cursor whole, struct go_table *ret)
{
	uint64_t word = word_size(image);
	struct cursor header = whole;
	uint32_t magic = cursor_u32(&header);
	/* Two zeros, the size of the shortest instruction, and that of a pointer. */
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    cursor_u32(&header) != (word << 24 | 1 << 16))
		return false;
	ret->has_start_lines = magic == MAGIC_1_20;
	ret->count = cursor_unsigned(&header, word);
	cursor_take(&header, 2 * word); /* the count of files, and the start of the text */
	ret->names = skip(whole, cursor_unsigned(&header, word));
	cursor_take(&header, 2 * word); /* the tables of units and of files */
	ret->pc_values = skip(whole, cursor_unsigned(&header, word));
	ret->functions = skip(whole, cursor_unsigned(&header, word));
	return !header.overrun && ret->count && ret->count < ret->functions.left / ROW_SIZE;
}

struct go_table go_table_find(const struct image *image)
{
	const struct section *section = image_section_named(image, ".gopclntab");
	if (!section)
		section = image_section_named(image, ".data.rel.ro.gopclntab");
	/* An external linker merges that with its neighbours. */
	if (!section && image_section_named(image, ".go.buildinfo"))
		section = image_section_named(image, ".data.rel.ro");
	struct region region = section ? section->region : (struct region){ 0 };
	struct cursor bytes = cursor_over(image->bytes + region.offset, region.size);
	for (uint64_t at = 0; at < region.size; at += word_size(image)) {
		struct go_table table;
		if (!parse_header(image, skip(bytes, at), &table))
			continue;
		/* Up to the last terminator, so that every name ends. */
		const uint8_t *last = memrchr(table.names.at, '\0', table.names.left);
		table.names.left = last ? last - table.names.at : 0;
		table.text = find_text(image, region.address + at);
		if (!table.text)
			break;
		return table;
	}
	return (struct go_table){ 0 };
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	struct cursor row = skip(table->functions, index * ROW_SIZE);
	return table->text + cursor_u32(&row);
}

static bool read_function(const struct go_table *table, uint64_t index, struct go_function *ret)
{
	struct cursor row = skip(table->functions, index * ROW_SIZE);
	uint32_t start = cursor_u32(&row);
	struct cursor fields = skip(table->functions, cursor_u32(&row));
	bool is_consistent = cursor_u32(&fields) == start;
	struct cursor name = skip(table->names, cursor_u32(&fields));
	cursor_take(&fields, 8); /* about arguments and `defer` */
	uint32_t frame_sizes = cursor_u32(&fields);
	cursor_take(&fields, table->has_start_lines ? 21 : 17); /* about source, and an id */
	uint64_t flags = cursor_unsigned(&fields, 1);
	*ret = (struct go_function){
		.name = (const char *)name.at,
		.start = table->text + start,
		.end = start_of(table, index + 1),
		.is_top_frame = flags & FLAG_TOP_FRAME,
		.writes_stack_pointer = flags & FLAG_WRITES_STACK_POINTER,
		.frame_sizes = skip(table->pc_values, frame_sizes ? frame_sizes : UINT64_MAX),
	};
	return is_consistent && !fields.overrun && name.left && *ret->name && ret->start < ret->end;
}

void go_table_collect(const struct go_table *table, const struct image *image, GArray *extents)
{
	for (uint64_t i = 0; i < table->count; i++) {
		struct go_function function;
		if (!read_function(table, i, &function))
			continue;
		struct region code =
			image_region_at(image, function.start, function.end - function.start);
		struct extent extent = { code.offset, code.offset + code.size, function.name,
					 EXTENT_FUNCTION_SYMBOL, .is_from_full_table = true };
		if (code.size)
			g_array_append_val(extents, extent);
	}
}

bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	uint64_t low = 0, high = table->count;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		if (start_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && read_function(table, low - 1, ret) && address < ret->end;
}

static uint32_t take_varint(struct cursor *cursor)
{
	uint32_t value = 0;
	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint32_t byte = (uint32_t)cursor_unsigned(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* Pairs of a change to the size, with the sign in its lowest bit, and the bytes it holds for. */
bool go_function_frame_size(const struct go_function *function, uint64_t address, int32_t *ret)
{
	struct cursor pairs = function->frame_sizes;
	uint32_t size = UINT32_MAX;
	for (uint64_t end = function->start; end <= address;) {
		uint32_t change = take_varint(&pairs);
		uint32_t length = take_varint(&pairs);
		if (!change || !length || pairs.overrun)
			return false;
		size += change & 1 ? ~(change >> 1) : change >> 1;
		end += length;
	}
	*ret = (int32_t)size;
	return size < FRAME_SIZE_LIMIT;
}

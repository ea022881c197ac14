#include "record/prototypes/prototypes.h"

#include "perfdata/extension.h"
#include "record/prototypes/dwarf_functions.h"
#include "record/prototypes/dwarf_prototype.h"
#include "record/prototypes/libc_prototypes.h"
#include "runtime/protocol.h"
#include "symbols/catalog.h"

struct file {
	/* Either may be NULL. */
	struct binary *binary;
	struct dwarf_functions *dwarf;
	bool has_sought_dwarf;
	/* Of struct extent; NULL until needed. */
	GArray *symbols;
	/* By offset. */
	GHashTable *plans;
};

struct prototypes {
	struct perfdata_writer *writer;
	/* By image. */
	GHashTable *files;
	uint32_t count;
};

static void destroy_file(void *pointer)
{
	struct file *file = pointer;
	g_clear_pointer(&file->dwarf, dwarf_functions_close);
	g_clear_pointer(&file->binary, binary_close);
	g_clear_pointer(&file->symbols, g_array_unref);
	g_hash_table_unref(file->plans);
	g_free(file);
}

struct prototypes *prototypes_create(struct perfdata_writer *writer)
{
	struct prototypes *prototypes = g_new(struct prototypes, 1);
	*prototypes = (struct prototypes){ writer,
					   g_hash_table_new_full(NULL, NULL, NULL, destroy_file) };
	return prototypes;
}

void prototypes_destroy(struct prototypes *prototypes)
{
	g_hash_table_unref(prototypes->files);
	g_free(prototypes);
}

static struct file *open_file(struct prototypes *prototypes, const struct image *image,
			      const char *path, const char *name)
{
	struct file *file = g_hash_table_lookup(prototypes->files, image);
	if (file)
		return file;
	file = g_new0(struct file, 1);
	file->plans = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(prototypes->files, (void *)image, file);
	/* The path may have come to lead to another file. */
	file->binary = path && image->build_id.size ? binary_open(path, NULL, NULL) : NULL;
	if (file->binary &&
	    memcmp(binary_build_id(file->binary), &image->build_id, sizeof(image->build_id)) != 0)
		g_clear_pointer(&file->binary, binary_close);
	if (!file->binary)
		file->binary = binary_open_memory(name, image->bytes, image->size, NULL, NULL);
	return file;
}

static void build_untyped(struct prototype_builder *builder)
{
	static const struct {
		const char *name;
		uint8_t reg;
	} registers[] = { { "rdi", RDI }, { "rsi", RSI }, { "rdx", RDX }, { "rcx", RCX },
			  { "r8", R8 },	  { "r9", R9 },	  { "rax", RAX } };
	g_auto(Shape) shape = shape_create();
	shape_add(&shape, VALUE_HEX, NULL, 0, sizeof(uint64_t));
	builder->header.flags = PROTOTYPE_UNTYPED;
	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
		uint8_t reg = registers[i].reg;
		const struct place place = place_in(SOURCE_REGISTER, reg, 0, sizeof(uint64_t));
		prototype_builder_add(builder, reg == RAX ? VALUES_AT_RETURN : VALUES_AT_ENTRY,
				      registers[i].name, &shape, &place);
	}
}

static bool has_global_symbol(struct file *file, const struct image *image, uint64_t offset)
{
	file->symbols = file->symbols ?: catalog_symbols(image, NULL);
	for (unsigned i = extents_after(file->symbols, offset);
	     i && extents_at(file->symbols, i - 1)->start == offset; i--)
		if (!extents_at(file->symbols, i - 1)->is_local)
			return true;
	return false;
}

static bool build_typed(struct file *file, const struct image *image, const char *path,
			const char *name, uint64_t offset, struct prototype_builder *builder)
{
	const struct function *function = binary_function_at(file->binary, offset);
	if (function->start != offset)
		return false;
	if (libc_prototype_build(function, name, builder))
		return true;
	if (!file->has_sought_dwarf)
		file->dwarf = dwarf_functions_open(image, path);
	file->has_sought_dwarf = true;
	uint64_t address = image_address_of(image, offset);
	Dwarf_Die *die = file->dwarf ? dwarf_functions_find(file->dwarf, address) : NULL;
	return die && dwarf_prototype_build(die, address, function->symbol,
					    !has_global_symbol(file, image, offset), builder);
}

const struct value_plan *prototypes_plan(struct prototypes *prototypes, const struct image *image,
					 const char *path, const char *name, uint64_t offset)
{
	struct file *file = open_file(prototypes, image, path, name);
	struct value_plan *plan = g_hash_table_lookup(file->plans, GSIZE_TO_POINTER(offset));
	if (plan)
		return plan;
	struct prototype_builder builder = prototype_builder_create();
	if (!file->binary || !build_typed(file, image, path, name, offset, &builder))
		build_untyped(&builder);
	g_autoptr(GByteArray) bytes = prototype_builder_finish(&builder);
	plan = g_memdup2(&builder.plan, sizeof(*plan));
	plan->prototype = ++prototypes->count;
	perfdata_writer_add_extension(prototypes->writer, EXTENSION_PROTOTYPE, plan->prototype,
				      bytes->data, bytes->len);
	g_hash_table_insert(file->plans, GSIZE_TO_POINTER(offset), plan);
	return plan;
}

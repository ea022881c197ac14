#include "record/prototypes/libc_prototypes.h"

#include "record/prototypes/abi.h"

#include <string.h>

/* `RESULT NAME[|NAME...] [TYPE:ARGUMENT...] [...]` */
static const char *const table[] = {
#include "libc_prototypes.inc"
};

static const struct type {
	const char *name;
	enum value_kind kind;
	uint8_t size;
} types[] = {
	{ "int", VALUE_SIGNED, 4 },
	{ "uint", VALUE_UNSIGNED, 4 },
	{ "long", VALUE_SIGNED, 8 },
	{ "size", VALUE_UNSIGNED, 8 },
	{ "hex", VALUE_HEX, 4 },
	{ "ptr", VALUE_POINTER, 8 },
	{ "char", VALUE_UNSIGNED_CHAR, 1 },
	{ "double", VALUE_FLOAT, 8 },
	{ "float", VALUE_FLOAT, 4 },
	{ "str", VALUE_STRING, 8 },
	/* These have as many bytes as the next argument says, or the one after it. */
	{ "buf", VALUE_STRING, 8 },
	{ "buf2", VALUE_STRING, 8 },
};

static const struct type *find_type(const char *word)
{
	size_t length = strcspn(word, ":");
	for (const struct type *type = types; type < types + G_N_ELEMENTS(types); type++)
		if (strlen(type->name) == length && !strncmp(type->name, word, length))
			return type;
	g_error("libc_prototypes.inc has the unknown type %s", word);
}

static struct abi_type abi_type_of(const struct type *type)
{
	return (struct abi_type){ type->size,
				  type->size,
				  { type->kind == VALUE_FLOAT ? CLASS_SSE : CLASS_INTEGER } };
}

static void add_argument(const char *word, struct abi_cursor *cursor,
			 struct prototype_builder *builder)
{
	const struct type *type = find_type(word);
	const struct abi_type abi_type = abi_type_of(type);
	g_auto(Shape) shape = shape_create();
	struct shape_node *node = shape_add(&shape, type->kind, NULL, 0, type->size);
	struct place place = abi_place_argument(cursor, &abi_type);
	if (g_str_has_prefix(type->name, "buf")) {
		struct abi_cursor ahead = *cursor;
		ahead.integers += g_str_equal(type->name, "buf2");
		place.pieces[1] = abi_place_argument(&ahead, &abi_type).pieces[0];
		node->length_distance = place.pieces[1].at = sizeof(uint64_t);
		place.count = 2;
	}
	prototype_builder_add(builder, VALUES_AT_ENTRY, strchr(word, ':') + 1, &shape, &place);
}

static void build(const char *line, struct prototype_builder *builder)
{
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	struct abi_cursor cursor = { 0 };
	for (char **word = words + 2; *word; word++) {
		if (g_str_equal(*word, "..."))
			builder->header.flags |= PROTOTYPE_VARIADIC;
		else
			add_argument(*word, &cursor, builder);
	}
	if (g_str_equal(words[0], "void"))
		return;
	const struct type *type = find_type(words[0]);
	const struct abi_type abi_type = abi_type_of(type);
	g_auto(Shape) shape = shape_create();
	shape_add(&shape, type->kind, NULL, 0, type->size);
	const struct place place = abi_place_result(&cursor, &abi_type);
	prototype_builder_add(builder, VALUES_AT_RETURN, NULL, &shape, &place);
}

static bool names(const char *line, const char *name, size_t length)
{
	const char *at = strchr(line, ' ');
	do {
		size_t size = strcspn(++at, "| ");
		if (size == length && !strncmp(at, name, length))
			return true;
		at += size;
	} while (*at == '|');
	return false;
}

static bool is_c_library(const char *name)
{
	static const char *const prefixes[] = { "libc.so",  "libc-2.",	  "libm.so",
						"libm-2.",  "libpthread", "libdl.so",
						"libdl-2.", "ld-musl",	  "[vdso]" };
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

bool libc_prototype_build(const struct function *function, const char *file_name,
			  struct prototype_builder *builder)
{
	if (!is_c_library(file_name))
		return false;
	const char *name = function->short_name;
	size_t length = strcspn(name, "@");
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		if (names(table[i], name, length)) {
			build(table[i], builder);
			return true;
		}
	}
	return false;
}

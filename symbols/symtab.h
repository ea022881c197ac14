/* ELF symbol tables. Names point into the image that holds the table. */
#pragma once

#include "symbols/image.h"

/* A table that the file lacks has no entries. */
struct symtab {
	Elf_Data *symbols;
	Elf_Data *versions;
	const char *strings;
	uint64_t strings_size; /* up to the last terminator */
	bool is_dynamic;
};

/* .symtab */
struct symtab symtab_full(const struct image *image);
/* .dynsym, found through the program headers where there are no sections. */
struct symtab symtab_dynamic(const struct image *image);

/* NULL if there is no such symbol, or it has no name. */
const char *symtab_name(const struct symtab *table, unsigned index);
/* Appends the symbols of code, placed in `code`: the table's own image or the one it describes. */
void symtab_collect(const struct symtab *table, const struct image *code, GArray *extents);
/* The names of the functions that the file takes from others. */
GPtrArray *symtab_imports(const struct image *image);

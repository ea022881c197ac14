#include "symbols/symtab.h"

#include "symbols/extent.h"

#include <string.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

static struct symtab symtab_of(const struct image *image, struct region symbols,
			       struct region strings)
{
	const char *text = (const char *)image->bytes + strings.offset;
	const char *last = memrchr(text, '\0', strings.size);
	return (struct symtab){
		.symbols = image_table(image, symbols, ELF_T_SYM),
		.strings = text,
		.strings_size = last ? last - text : 0,
	};
}

static struct symtab symtab_in_section(const struct image *image, uint32_t type)
{
	const struct section *sections = (const struct section *)image->sections->data;
	for (unsigned i = 0; i < image->sections->len; i++)
		if (sections[i].type == type && sections[i].link < image->sections->len)
			return symtab_of(image, sections[i].region,
					 sections[sections[i].link].region);
	return (struct symtab){ 0 };
}

struct symtab symtab_full(const struct image *image)
{
	return symtab_in_section(image, SHT_SYMTAB);
}

/* The table ends with the chain of the bucket that starts last; a chain's last word is odd. */
static uint64_t count_by_gnu_hash(const struct image *image, uint64_t address)
{
	uint64_t bucket_count, first_hashed, filter_words, word, last = 0;
	if (!image_read(image, address, 4, &bucket_count) ||
	    !image_read(image, address + 4, 4, &first_hashed) ||
	    !image_read(image, address + 8, 4, &filter_words))
		return 0;
	uint64_t buckets = address + 16 + filter_words * (image->is_elf64 ? 8 : 4);
	for (uint64_t i = 0; i < bucket_count && image_read(image, buckets + 4 * i, 4, &word); i++)
		last = MAX(last, word);
	if (last < first_hashed)
		return first_hashed;
	uint64_t chains = buckets + 4 * bucket_count;
	while (image_read(image, chains + 4 * (last - first_hashed), 4, &word) && word % 2 == 0)
		last++;
	return last + 1;
}

static uint64_t count_dynamic_symbols(const struct image *image)
{
	uint64_t hash = image_dynamic_value(image, DT_HASH), count;
	if (hash && image_read(image, hash + 4, 4, &count))
		return count;
	hash = image_dynamic_value(image, DT_GNU_HASH);
	return hash ? count_by_gnu_hash(image, hash) : 0;
}

struct symtab symtab_dynamic(const struct image *image)
{
	struct symtab table = symtab_in_section(image, SHT_DYNSYM);
	uint64_t symbols = image_dynamic_value(image, DT_SYMTAB);
	if (!table.symbols && symbols) {
		uint64_t size =
			gelf_fsize(image->elf, ELF_T_SYM, count_dynamic_symbols(image), EV_CURRENT);
		table = symtab_of(image, image_region_at(image, symbols, size),
				  image_dynamic_region(image, DT_STRTAB, DT_STRSZ));
	}
	uint64_t versions = image_dynamic_value(image, DT_VERSYM);
	if (versions)
		table.versions = image_table(image, image_region_at(image, versions, UINT64_MAX),
					     ELF_T_HALF);
	table.is_dynamic = true;
	return table;
}

static const char *name_of(const struct symtab *table, const GElf_Sym *symbol)
{
	if (!symbol->st_name || symbol->st_name >= table->strings_size)
		return NULL;
	return table->strings + symbol->st_name;
}

const char *symtab_name(const struct symtab *table, unsigned index)
{
	GElf_Sym symbol;
	return gelf_getsym(table->symbols, (int)index, &symbol) ? name_of(table, &symbol) : NULL;
}

/* Not `.L1` or NASM's `f.loop`, which are inside functions, nor the bounds of a section. */
static bool label_may_be_function(const char *name)
{
	return !strchr(name, '.') && !g_str_has_prefix(name, "__start_") &&
	       !g_str_has_prefix(name, "__stop_");
}

static enum extent_source source_of(const GElf_Sym *symbol, const char *name,
				    const struct image *code, uint64_t offset)
{
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return EXTENT_NONE;
	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
		return EXTENT_FUNCTION_SYMBOL;
	case STT_GNU_IFUNC:
		return EXTENT_INDIRECT_SYMBOL;
	case STT_NOTYPE:
		if (image_code_section_at(code, offset) &&
		    (symbol->st_size || label_may_be_function(name)))
			return EXTENT_LABEL;
		return EXTENT_NONE;
	default:
		return EXTENT_NONE;
	}
}

static bool is_obsolete(const struct symtab *table, int index)
{
	GElf_Versym version;
	return table->versions && gelf_getversym(table->versions, index, &version) &&
	       (version & VERSION_IS_HIDDEN);
}

void symtab_collect(const struct symtab *table, const struct image *code, GArray *extents)
{
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(table->symbols, i, &symbol); i++) {
		const char *name = name_of(table, &symbol);
		struct region region =
			image_region_at(code, symbol.st_value, MAX(symbol.st_size, 1));
		if (!name || !region.size)
			continue;
		struct extent extent = {
			.start = region.offset,
			.end = region.offset + (symbol.st_size ? region.size : 0),
			.symbol = name,
			.source = source_of(&symbol, name, code, region.offset),
			.is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
			.is_obsolete = is_obsolete(table, i),
			.is_from_full_table = !table->is_dynamic,
		};
		if (extent.source != EXTENT_NONE)
			g_array_append_val(extents, extent);
	}
}

GPtrArray *symtab_imports(const struct image *image)
{
	struct symtab table = symtab_dynamic(image);
	GPtrArray *names = g_ptr_array_new();
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(table.symbols, i, &symbol); i++) {
		const char *name = name_of(&table, &symbol);
		if (name && symbol.st_shndx == SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			g_ptr_array_add(names, (void *)name);
	}
	return names;
}

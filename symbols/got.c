#include "symbols/got.h"

#include "symbols/symtab.h"

struct got {
	GHashTable *slots; /* owns them; a slot begins with its key */
	GPtrArray *lazy_slots;
};

/* i386 keeps addends in the slots, x86-64 in the relocations. */
static bool read_relocation(const struct image *image, Elf_Data *table, int index, GElf_Rela *ret)
{
	if (!image->is_i386)
		return gelf_getrela(table, index, ret) != NULL;
	GElf_Rel relocation;
	if (!gelf_getrel(table, index, &relocation))
		return false;
	uint64_t addend;
	image_read(image, relocation.r_offset, 4, &addend);
	*ret = (GElf_Rela){ relocation.r_offset, relocation.r_info, (int64_t)addend };
	return true;
}

static struct got_slot *add_slot(struct got *got, const struct image *image,
				 const struct symtab *symbols, const GElf_Rela *relocation)
{
	G_STATIC_ASSERT(R_386_JMP_SLOT == R_X86_64_JUMP_SLOT &&
			R_386_GLOB_DAT == R_X86_64_GLOB_DAT);
	struct got_slot slot = { .address = relocation->r_offset };
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
		slot.symbol = symtab_name(symbols, GELF_R_SYM(relocation->r_info));
	else if (type == (image->is_i386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE))
		slot.resolver = relocation->r_addend;
	else
		return NULL;
	struct got_slot *kept = g_hash_table_lookup(got->slots, &slot.address);
	if (!kept) {
		kept = g_memdup2(&slot, sizeof(slot));
		g_hash_table_add(got->slots, kept);
	}
	return kept;
}

/* `in_order`, if not NULL, gets an element for every relocation. */
static void add_slots(struct got *got, const struct image *image, struct region relocations,
		      GPtrArray *in_order)
{
	struct symtab symbols = symtab_dynamic(image);
	Elf_Data *table = image_table(image, relocations, image->is_i386 ? ELF_T_REL : ELF_T_RELA);
	GElf_Rela relocation;
	for (int i = 0; read_relocation(image, table, i, &relocation); i++) {
		struct got_slot *slot = add_slot(got, image, &symbols, &relocation);
		if (in_order)
			g_ptr_array_add(in_order, slot);
	}
}

/* A static program has no dynamic section, and linkers disagree on the name of its table. */
static struct region find_static_relocations(const struct image *image)
{
	for (unsigned i = 0; i < image->sections->len; i++) {
		const struct section *section = &g_array_index(image->sections, struct section, i);
		if ((section->type == SHT_RELA || section->type == SHT_REL) &&
		    section->region.address)
			return section->region;
	}
	return (struct region){ 0 };
}

static struct region find_eager_relocations(const struct image *image)
{
	if (!image->dynamic.size)
		return find_static_relocations(image);
	return image->is_i386 ? image_dynamic_region(image, DT_REL, DT_RELSZ)
			      : image_dynamic_region(image, DT_RELA, DT_RELASZ);
}

struct got *got_create(const struct image *image)
{
	struct got *got = g_new(struct got, 1);
	got->slots = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	got->lazy_slots = g_ptr_array_new();
	add_slots(got, image, image_dynamic_region(image, DT_JMPREL, DT_PLTRELSZ), got->lazy_slots);
	add_slots(got, image, find_eager_relocations(image), NULL);
	return got;
}

void got_destroy(struct got *got)
{
	if (!got)
		return;
	g_hash_table_unref(got->slots);
	g_ptr_array_unref(got->lazy_slots);
	g_free(got);
}

const struct got_slot *got_slot_at(const struct got *got, uint64_t address)
{
	return g_hash_table_lookup(got->slots, &address);
}

const struct got_slot *got_lazy_slot(const struct got *got, uint64_t index)
{
	return index < got->lazy_slots->len ? got->lazy_slots->pdata[index] : NULL;
}

unsigned got_lazy_count(const struct got *got)
{
	return got->lazy_slots->len;
}

GList *got_slots(const struct got *got)
{
	return g_hash_table_get_keys(got->slots);
}

#include "decoder/site.h"

#include "base/hash.h"

#include <glib.h>

enum { SITE_BITS = 14 };

struct site_cache {
	struct site sites[1 << SITE_BITS];
};

struct site_cache *site_cache_create(void)
{
	return g_new0(struct site_cache, 1);
}

void site_cache_destroy(struct site_cache *cache)
{
	g_free(cache);
}

bool site_find_mapping(const struct code_source *code, const void *space, uint64_t address,
		       struct code_mapping *ret)
{
	if (!space || !code->mapping_at(code->context, space, address, ret) ||
	    ret->offset >= ret->file->size)
		return false;
	ret->end = ret->start + MIN(ret->end - ret->start, ret->file->size - ret->offset);
	return address >= ret->start && address < ret->end;
}

size_t site_read_bytes(const struct code_source *code, const void *space, uint64_t address,
		       struct code_mapping mapping, uint8_t ret[pt_max_insn_size])
{
	size_t size = 0;

	do {
		uint64_t at = address + size;
		size_t part = MIN(pt_max_insn_size - size, mapping.end - at);

		memcpy(ret + size, mapping.file->bytes + mapping.offset + (at - mapping.start),
		       part);
		size += part;
	} while (size < pt_max_insn_size &&
		 site_find_mapping(code, space, address + size, &mapping));
	return size;
}

static struct site *slot_of(struct site_cache *cache, uint64_t address)
{
	return &cache->sites[hash_slot(address, SITE_BITS)];
}

void site_cache_note_even_run(struct site_cache *cache, const struct site *site, uint32_t count)
{
	struct site *slot = slot_of(cache, site->address);

	if (slot->address == site->address && slot->space == site->space &&
	    slot->mode == site->mode)
		slot->even_run = (uint16_t)MIN(count, UINT16_MAX);
}

const struct site *site_cache_get(struct site_cache *cache, const struct code_source *code,
				  const void *space, enum pt_exec_mode mode, uint64_t address)
{
	struct site *site = slot_of(cache, address);

	if (site->address == address && site->space == space && site->mode == mode)
		return site;
	*site = (struct site){
		.address = address,
		.space = space,
		.mode = mode,
		.instruction.kind = INSTRUCTION_UNUSUAL,
	};

	struct code_mapping mapping;
	if (site_find_mapping(code, space, address, &mapping)) {
		uint64_t offset = mapping.offset + (address - mapping.start);
		struct code_owner owner = mapping.file->owner_at(mapping.file, offset);

		site->has_code = true;
		site->owner = owner.tag;
		site->part = code->part_at ? code->part_at(owner.tag, offset) : NULL;
		site->is_entry = owner.start == offset;
		uint8_t bytes[pt_max_insn_size];
		size_t size = site_read_bytes(code, space, address, mapping, bytes);
		site->instruction = instruction_decode(bytes, size, mode);
	}
	return site;
}

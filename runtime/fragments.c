#include "runtime/fragments.h"

#include "runtime/entry.h"

enum {
	JUMP_SIZE = 5,
	FIRST_INDEX_BITS = 12,
	/* Above this, an entry of the index has bits of the hash, which spare most comparisons. */
	NUMBER_LIMIT = 2 * FRAGMENTS_MAX,
};

/* The entry that has the fragment, or the free one that would. `tag_ret` belongs in it. */
static uint32_t *index_entry(uint64_t pc, unsigned variant, uint32_t *tag_ret)
{
	struct process *all = process();
	unsigned bits = all->index_bits + FIRST_INDEX_BITS;
	uint32_t hash = hash_address(pc + variant, 32), at = hash >> (32 - bits);
	*tag_ret = hash * NUMBER_LIMIT;
	for (; all->fragment_index[at]; at = (at + 1) & ((1U << bits) - 1)) {
		uint32_t number = all->fragment_index[at] ^ *tag_ret;
		if (number < NUMBER_LIMIT && all->fragments[number - 1].pc == pc &&
		    all->fragments[number - 1].variant == variant)
			break;
	}
	return &all->fragment_index[at];
}

static void add_to_index(uint32_t position)
{
	const struct fragment *fragment = &process()->fragments[position];
	uint32_t tag;
	uint32_t *entry = index_entry(fragment->pc, fragment->variant, &tag);
	*entry = tag | (position + 1);
}

struct fragment *fragments_find(uint64_t pc, unsigned variant)
{
	uint32_t tag;
	uint32_t number = *index_entry(pc, variant, &tag) % NUMBER_LIMIT;
	return number ? &process()->fragments[number - 1] : NULL;
}

struct fragment *fragments_add(uint64_t pc, unsigned variant, uint32_t entry)
{
	struct process *all = process();
	if (2 * all->fragment_count == 1U << (all->index_bits + FIRST_INDEX_BITS)) {
		memset(all->fragment_index, 0, 2 * all->fragment_count * sizeof(uint32_t));
		all->index_bits++;
		for (uint32_t i = 0; i < all->fragment_count; i++)
			add_to_index(i);
	}
	struct fragment *fragment = &all->fragments[all->fragment_count++];
	*fragment = (struct fragment){ pc, variant, entry };
	add_to_index(all->fragment_count - 1);
	return fragment;
}

void fragment_redirect(const struct fragment *fragment, uint32_t address)
{
	patch_bytes(fragment->entry, 0xe9 | (uint64_t)(address - fragment->entry - JUMP_SIZE) << 8,
		    JUMP_SIZE);
}

void fragment_discard(struct fragment *fragment)
{
	const struct exit exit = { fragment->pc, .kind = EXIT_DISCARDED };
	fragment->size = 0;
	fragment_redirect(fragment, emit_exit(&process()->emitter, exit, runtime_enter));
}

#include "runtime/fragments.h"

#include "runtime/entry.h"

enum { JUMP_SIZE = 5, FIRST_INDEX_BITS = 12 };

static uint32_t *index_entry(uint64_t pc)
{
	struct process *all = process();
	unsigned bits = all->index_bits + FIRST_INDEX_BITS;
	uint32_t at = hash_address(pc, bits);
	while (all->fragment_index[at] && all->fragments[all->fragment_index[at] - 1].pc != pc)
		at = (at + 1) & ((1U << bits) - 1);
	return &all->fragment_index[at];
}

struct fragment *fragments_find(uint64_t pc)
{
	uint32_t number = *index_entry(pc);
	return number ? &process()->fragments[number - 1] : NULL;
}

struct fragment *fragments_add(uint64_t pc, uint32_t entry)
{
	struct process *all = process();
	if (2 * all->fragment_count == 1U << (all->index_bits + FIRST_INDEX_BITS)) {
		memset(all->fragment_index, 0, 2 * all->fragment_count * sizeof(uint32_t));
		all->index_bits++;
		for (uint32_t i = 0; i < all->fragment_count; i++)
			*index_entry(all->fragments[i].pc) = i + 1;
	}
	struct fragment *fragment = &all->fragments[all->fragment_count++];
	*fragment = (struct fragment){ pc, entry };
	*index_entry(pc) = all->fragment_count;
	return fragment;
}

void fragment_redirect(const struct fragment *fragment, uint32_t address)
{
	patch_bytes(fragment->entry, 0xe9 | (uint64_t)(address - fragment->entry - JUMP_SIZE) << 8,
		    JUMP_SIZE);
}

void fragment_discard(struct fragment *fragment)
{
	const struct exit exit = { fragment->pc, .kind = EXIT_POLL };
	fragment->size = 0;
	fragment_redirect(fragment, emit_exit(&process()->emitter, exit, runtime_enter));
}

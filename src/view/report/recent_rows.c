#include "view/report/recent_rows.h"

#include "base/hash.h"

enum { SLOT_BITS = 12 };

struct slot {
	struct syscall_rows rows;
	uint64_t *key;
	size_t count;
};

struct recent_rows {
	struct slot slots[1 << SLOT_BITS];
};

struct recent_rows *recent_rows_create(void)
{
	return g_new0(struct recent_rows, 1);
}

void recent_rows_destroy(struct recent_rows *recent)
{
	for (size_t i = 0; i < G_N_ELEMENTS(recent->slots); i++)
		g_free(recent->slots[i].key);
	g_free(recent);
}

struct syscall_rows *recent_rows_find(struct recent_rows *recent, const uint64_t *key, size_t count)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < count; i++)
		hash = (hash << 7 | hash >> 57) + key[i];
	struct slot *slot = &recent->slots[hash_slot(hash, SLOT_BITS)];
	if (slot->count != count || memcmp(slot->key, key, count * sizeof(*key)) != 0) {
		g_free(slot->key);
		*slot = (struct slot){ .key = g_memdup2(key, count * sizeof(*key)),
				       .count = count };
	}
	return &slot->rows;
}

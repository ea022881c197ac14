#include "base/block_pool.h"

#include <glib.h>

/* Lets a sanitizer see every use after free. */
#ifdef __SANITIZE_ADDRESS__
enum { MAX_SPARE_SIZE = 1 };
#else
enum { MAX_SPARE_SIZE = 1024 };
#endif

enum { STEP = 64, RANKS = MAX_SPARE_SIZE / STEP + 1 };

struct spare_block {
	struct spare_block *next;
};

struct block_pool {
	/* By size, in steps. */
	struct spare_block *spare[RANKS];
	/* The blocks that are out, and the owner. */
	size_t references;
};

struct block_pool *block_pool_create(void)
{
	struct block_pool *pool = g_new0(struct block_pool, 1);
	pool->references = 1;
	return pool;
}

static void destroy(struct block_pool *pool)
{
	for (size_t rank = 0; rank < RANKS; rank++) {
		for (struct spare_block *block = pool->spare[rank], *next; block; block = next) {
			next = block->next;
			g_free(block);
		}
	}
	g_free(pool);
}

void block_pool_close(struct block_pool *pool)
{
	if (!--pool->references)
		destroy(pool);
}

void *block_pool_take(struct block_pool *pool, size_t size)
{
	size_t rank = size / STEP;
	if (!pool)
		return g_malloc0(size);
	pool->references++;
	if (size >= MAX_SPARE_SIZE)
		return g_malloc0(size);
	struct spare_block *block = pool->spare[rank];
	if (!block)
		return g_malloc0((rank + 1) * STEP);
	pool->spare[rank] = block->next;
	/* Blocks come back in bulk, and have left the cache by the time that they go out again. */
	for (size_t offset = 0; block->next && offset < size; offset += STEP)
		__builtin_prefetch((char *)block->next + offset, 1);
	return memset(block, 0, size);
}

void block_pool_give_back(struct block_pool *pool, void *block, size_t size)
{
	size_t rank = size / STEP;
	if (!block)
		return;
	if (!pool || size >= MAX_SPARE_SIZE) {
		g_free(block);
	} else {
		struct spare_block *spare = block;
		spare->next = pool->spare[rank];
		pool->spare[rank] = spare;
	}
	if (pool)
		block_pool_close(pool);
}

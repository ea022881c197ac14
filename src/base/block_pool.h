/* Small blocks that one thread takes and gives back by the million, too many for malloc's cache. */
#pragma once

#include <stddef.h>

struct block_pool;

struct block_pool *block_pool_create(void);
/* The pool lasts until its blocks are back. */
void block_pool_close(struct block_pool *pool);

/* Zeroed. With a NULL pool, these are g_malloc0() and g_free(). */
void *block_pool_take(struct block_pool *pool, size_t size);
/* `size` is what was asked for. `block` may be NULL. */
void block_pool_give_back(struct block_pool *pool, void *block, size_t size);

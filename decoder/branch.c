#include "decoder/branch.h"

#include <glib.h>

void branch_batch_reserve(struct branch_batch *batch, size_t extra)
{
	if (batch->capacity - batch->count >= extra)
		return;
	batch->capacity = MAX(batch->count + extra, 2 * batch->capacity);
	batch->branches = g_renew(struct branch, batch->branches, batch->capacity);
}

void branch_batch_deinit(struct branch_batch *batch)
{
	g_free(batch->branches);
	*batch = (struct branch_batch){ 0 };
}

#include "decoder/branch.h"

#include <glib.h>

void branch_batch_reserve(struct branch_batch *batch, size_t extra)
{
	if (batch->capacity - batch->count >= extra)
		return;
	batch->capacity = MAX(batch->count + extra, 2 * batch->capacity);

	/* realloc would also copy the room that was never used, and so make it take memory. */
	struct branch *larger = g_new(struct branch, batch->capacity);

	if (batch->count)
		memcpy(larger, batch->branches, batch->count * sizeof(*larger));
	g_free(batch->branches);
	batch->branches = larger;
}

void branch_batch_deinit(struct branch_batch *batch)
{
	g_free(batch->branches);
	*batch = (struct branch_batch){ 0 };
}

/* How large each CPU's rings are. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In bytes: each a power of two, and a page at least. Zero where there is no such ring or wish. */
struct ring_sizes {
	size_t data, aux;
	/* The AUX ring keeps the newest trace, and is read only for snapshots. */
	bool overwrites;
};

/* The value of -m. Sizes are rounded up to a power of two. */
bool ring_sizes_parse(const char *text, struct ring_sizes *ret, GError **error);
/*
 * Takes each size from `wish`, or else a default that suits the number of rings. All the rings
 * together get at most a quarter of the machine's memory.
 */
struct ring_sizes ring_sizes_choose(struct ring_sizes wish, unsigned ring_count, bool with_aux);
/* The same, for rings of samples with stacks. */
struct ring_sizes ring_sizes_for_stacks(struct ring_sizes wish, unsigned ring_count);
/* The same, with an AUX ring that overwrites. */
struct ring_sizes ring_sizes_for_snapshots(struct ring_sizes wish, unsigned ring_count);
/* For rings that hold only mappings, names, forks and exits. */
struct ring_sizes ring_sizes_for_sideband(struct ring_sizes asked, unsigned ring_count);
/* Those grow to this fraction of the data ring that was asked for. */
enum { SIDEBAND_RING_SHARE = 16 };
/* Halves the larger ring. False if both are as small as is useful. */
bool ring_sizes_shrink(struct ring_sizes *sizes);

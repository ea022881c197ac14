/* Translates one fragment: the program's code from some address to its next branch for certain. */
#pragma once

#include "runtime/emit.h"

enum {
	/* No fragment has more of the program's code, */
	FRAGMENT_SOURCE_MAX = 256,
	/* or takes more room in the cache, for its exits, or for its marks. */
	FRAGMENT_OUTPUT_MAX = 64 << 10,
};

struct fragment_source {
	uint64_t pc;
	/* At least one whole instruction. */
	const uint8_t *bytes;
	size_t size;
	/* The fragment must check that the program still has these bytes. */
	bool is_changeable;
	/* The thread has alignment checks on. Java does for a moment, to tell a 386 from a 486. */
	bool checks_alignment;
};

/*
 * Returns how many of the bytes it stands for, which all begin in one page. Its first five bytes
 * can be patched: while no thread runs it, or at any time if the source is changeable.
 */
size_t translate(struct emitter *emitter, const struct fragment_source *source,
		 const uint32_t *indirect_table);

#include "record/perf/bpf/stack_mirror.h"

#include "record/perf/bpf/protocol.h"

#include <glib.h>
#include <string.h>

enum {
	CHUNK = SYSCALL_BPF_CHUNK_BYTES,
	PAGE = SYSCALL_BPF_PAGE_BYTES,
	MIRROR = SYSCALL_BPF_MIRROR_BYTES,
};

/* Each piece is there twice in a row, so that none wraps. */
struct stack_mirror {
	uint8_t pieces[SYSCALL_BPF_STACK_PIECES][2 * MIRROR];
};

struct stack_mirror *stack_mirror_create(void)
{
	return g_new0(struct stack_mirror, 1);
}

const uint8_t *stack_mirror_update(struct stack_mirror *mirror, unsigned piece, uint64_t address,
				   uint32_t span, const uint8_t **changes)
{
	uint8_t *bytes = mirror->pieces[piece];
	uint64_t start = address % MIRROR;
	const uint8_t *next = *changes;
	for (uint64_t at = start / CHUNK * CHUNK; at < start + span; at += PAGE - at % PAGE) {
		uint64_t changed;
		memcpy(&changed, next, sizeof(changed));
		for (next += sizeof(changed); changed; changed &= changed - 1, next += CHUNK) {
			uint8_t *chunk =
				bytes + (at + (uint64_t)__builtin_ctzll(changed) * CHUNK) % MIRROR;
			memcpy(chunk, next, CHUNK);
			memcpy(chunk + MIRROR, next, CHUNK);
		}
	}
	*changes = next;
	return bytes + start;
}

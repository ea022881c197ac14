/* Rebuilds stacks from the changes that the BPF program sends. See struct syscall_bpf_entry. */
#pragma once

#include "record/sink/observation.h"

/* One for each ring, which must show it every record with a stack, in order. Free with g_free. */
struct stack_mirror *stack_mirror_create(void);

/*
 * Takes the changes to one piece, which covers `span` > 0 bytes from `address`, and moves
 * `*changes` past them. Returns its bytes, which last until that piece changes again.
 */
const uint8_t *stack_mirror_update(struct stack_mirror *mirror, unsigned piece, uint64_t address,
				   uint32_t span, const uint8_t **changes);

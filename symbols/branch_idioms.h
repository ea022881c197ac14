/* What the bytes around a call say about it. `code` has `size` bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether a call instruction may end at `offset`. */
bool idiom_follows_call(const uint8_t *code, size_t size, uint64_t offset);
/* Whether `offset` is a retpoline's trap for speculation, to which nothing ever returns. */
bool idiom_is_speculation_trap(const uint8_t *code, size_t size, uint64_t offset);
/* Whether the function that starts at `offset` is a retpoline and nothing else. */
bool idiom_is_thunk(const uint8_t *code, size_t size, uint64_t offset);
/* Whether the instruction at `offset` drops the top of the stack, as a return's retpoline does. */
bool idiom_drops_word(const uint8_t *code, size_t size, uint64_t offset);

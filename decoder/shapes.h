/*
 * Caches Zydis's results for one execution mode, by shape: an instruction's bytes without its
 * displacement and immediates. A large program has many instructions of each shape, so few of them
 * need decoding.
 */
#pragma once

#include "decoder/instruction.h"

struct shapes;

struct shapes *shapes_create(enum pt_exec_mode mode);
void shapes_destroy(struct shapes *shapes);

/* The same as instruction_decode. Called from any thread. */
struct instruction shapes_decode(struct shapes *shapes, const uint8_t *bytes, size_t size);

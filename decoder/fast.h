/* Decodes a period on the graph of basic blocks, if it holds only common packets. */
#pragma once

#include "decoder/period.h"
#include "decoder/report.h"

struct fast;
struct graph;

/* `shared` is NULL, or a graph of 64-bit code to use until it is full. */
struct fast *fast_create(struct graph *shared);
void fast_destroy(struct fast *fast);

/* The period's header must be valid. On false, whatever was reported has to be thrown away. */
bool fast_decode(struct fast *fast, const struct period *period, struct report *report);

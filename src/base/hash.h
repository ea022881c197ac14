/* Multiplicative hashing, for small tables and caches on hot paths. */
#pragma once

#include <stdint.h>

/* Only the high bits of the result are well mixed. */
static inline uint64_t hash_mix(uint64_t value)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	return value * golden_ratio;
}

/* An index into 2 to the `bits` slots. */
static inline uint64_t hash_slot(uint64_t value, unsigned bits)
{
	return hash_mix(value) >> (64 - bits);
}

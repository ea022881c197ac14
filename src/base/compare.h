#pragma once

#include <stdint.h>

/* For sorting and searching numbers, or structs by the uint64_t that is their first member. */
static inline int compare_u64(const void *first, const void *second)
{
	uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
	return (a > b) - (a < b);
}

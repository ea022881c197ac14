/* Where an exception that passes a call lands, from the exception tables. Immutable once created.
 */
#pragma once

#include "symbols/image.h"

/* The image must outlive the result. */
struct landing_pads *landing_pads_create(const struct image *image);
void landing_pads_destroy(struct landing_pads *pads);

/* As binary_landing_pad and binary_is_landing_pad. */
uint64_t landing_pads_find(const struct landing_pads *pads, uint64_t offset);
bool landing_pads_has(const struct landing_pads *pads, uint64_t offset);

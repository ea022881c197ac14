/* The slots of the global offset table that the loader fills with the addresses of functions. */
#pragma once

#include "symbols/image.h"

struct got_slot {
	uint64_t address;
	const char *symbol; /* NULL for an IRELATIVE slot */
	uint64_t resolver;  /* an IRELATIVE slot gets what the function at this address returns */
};

struct got;

/* The image must outlive the result. */
struct got *got_create(const struct image *image);
void got_destroy(struct got *got);
typedef struct got Got;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Got, got_destroy)

/* Each of these gives NULL if there is no such slot. */
const struct got_slot *got_slot_at(const struct got *got, uint64_t address);
/* By position among the PLT's relocations, of which there are got_lazy_count(). */
const struct got_slot *got_lazy_slot(const struct got *got, uint64_t index);
unsigned got_lazy_count(const struct got *got);
/* Every slot, in no order. The caller frees the list, and not its elements. */
GList *got_slots(const struct got *got);

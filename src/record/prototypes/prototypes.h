/* Finds each function's prototype once, and puts it in the recording. */
#pragma once

#include "perfdata/writer.h"
#include "symbols/image.h"
#include "values/plan.h"

/* Borrows `writer`. */
struct prototypes *prototypes_create(struct perfdata_writer *writer);
void prototypes_destroy(struct prototypes *prototypes);

/*
 * The plan for the function at `offset` in an image, which must outlive `prototypes`. `path` opens
 * it or is NULL, and `name` is its base name. Without types, it copies registers.
 */
const struct value_plan *prototypes_plan(struct prototypes *prototypes, const struct image *image,
					 const char *path, const char *name, uint64_t offset);

/* libipt's view of the address spaces: an image for each, filled with sections as they are met. */
#pragma once

#include "decoder/code.h"

#include <intel-pt.h>

struct images;

struct images *images_create(void);
void images_destroy(struct images *images);

/* The image lasts until the next call. `space` may be NULL. */
struct pt_image *images_select(struct images *images, const struct code_source *code,
			       const void *space, enum pt_exec_mode mode);

/* An image with an indirect call of two bytes at every address. */
struct pt_image *images_of_calls(const struct images *images);

/* The address at which libipt last found no code. */
uint64_t images_last_missing(const struct images *images);

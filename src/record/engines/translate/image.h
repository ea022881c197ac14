/* The runtime, as the build has embedded it. */
#pragma once

#include "runtime/protocol.h"

/* The rest of the image follows its header. */
const struct runtime_image *runtime_image(void);
size_t runtime_image_size(void);

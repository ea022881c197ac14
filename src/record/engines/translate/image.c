#include "record/engines/translate/image.h"

_Alignas(struct runtime_image) static const uint8_t bytes[] = {
#include "runtime/runtime.inc"
};

const struct runtime_image *runtime_image(void)
{
	return (const void *)bytes;
}

size_t runtime_image_size(void)
{
	return sizeof(bytes);
}

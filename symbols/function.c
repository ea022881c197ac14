#include "symbols/function.h"

#include <glib.h>
#include <string.h>

/* One allocation holds the function and its name. */
struct function *function_create(const char *name, struct binary *binary)
{
	size_t length = strlen(name);
	struct function *function = g_malloc(sizeof(*function) + length + 1);
	*function = (struct function){
		.name = memcpy(function + 1, name, length + 1),
		.short_name = (const char *)(function + 1),
		.name_length = length,
		.short_name_length = length,
		.name_is_json_safe = !strpbrk(name, "\"\\"),
		.has_symbol = true,
		.binary = binary,
	};
	return function;
}

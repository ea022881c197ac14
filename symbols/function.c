#include "symbols/function.h"

#include <glib.h>
#include <string.h>

/* One allocation holds the function and its names. */
struct function *function_create(const char *name, const char *short_name, const char *symbol,
				 struct binary *binary)
{
	size_t length = strlen(name), short_length = strlen(short_name);
	struct function *function = g_malloc(sizeof(*function) + length + 1 + short_length + 1 +
					     (symbol ? strlen(symbol) + 1 : 0));
	char *name_copy = (char *)(function + 1);
	char *short_copy = g_stpcpy(name_copy, name) + 1;
	char *symbol_copy = g_stpcpy(short_copy, short_name) + 1;
	if (symbol)
		g_stpcpy(symbol_copy, symbol);
	*function = (struct function){
		.name = name_copy,
		.short_name = short_copy,
		.name_length = length,
		.short_name_length = short_length,
		.name_is_json_safe = !strpbrk(name, "\"\\") && !strpbrk(short_name, "\"\\"),
		.has_symbol = symbol != NULL,
		.binary = binary,
		.symbol = symbol ? symbol_copy : NULL,
	};
	return function;
}

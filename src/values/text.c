#include "values/text.h"

#include "syscalls/value_text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void value_append_decimal(const struct call_values *values, const struct value_node *node,
			  GString *out)
{
	value_bits bits = call_values_number(values, node);
	bool is_negative = value_is_signed(node) && bits >> 127;
	char digits[40], *end = digits + sizeof(digits), *at = end;
	for (bits = is_negative ? -bits : bits; bits > UINT64_MAX; bits /= 10)
		*--at = (char)('0' + bits % 10);
	uint64_t rest = (uint64_t)bits;
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (is_negative)
		*--at = '-';
	g_string_append_len(out, at, end - at);
}

static long double read_float(const uint8_t *bytes, size_t size)
{
	union {
		float single;
		double twice;
		long double extended;
	} number;
	memcpy(&number, bytes, size);
	return size == 4 ? number.single : size == 8 ? number.twice : number.extended;
}

/* With the fewest digits that read back as the same number, and a point in any locale. */
static void append_float(const uint8_t *bytes, size_t size, GString *out)
{
	long double number = read_float(bytes, size);
	char text[64];
	for (int digits = size == 4 ? FLT_DIG : DBL_DIG; digits <= LDBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*Lg", digits, number);
		if ((size == 4	 ? strtof(text, NULL)
		     : size == 8 ? strtod(text, NULL)
				 : strtold(text, NULL)) == number)
			break;
	}
	g_string_append(out, g_strdelimit(text, ",", '.'));
}

const char *value_enumerator(const struct call_values *values, const struct value_node *node)
{
	if (node->kind != VALUE_SIGNED_ENUM && node->kind != VALUE_UNSIGNED_ENUM)
		return NULL;
	unsigned width = MIN(node->bit_size ?: 8U * node->size, 64U);
	uint64_t number = (uint64_t)call_values_number(values, node);
	uint64_t mask = node->bit_size ? UINT64_MAX : UINT64_MAX >> (64 - width);
	for (const struct value_node *each = node + 1; each < value_node_next(node); each++)
		if (!(((uint64_t)each->number ^ number) & mask))
			return values->prototype->names + each->name;
	return NULL;
}

static void append_address(const struct call_values *values, const struct value_node *node,
			   GString *out)
{
	const struct syscall_value value = { .format = node->kind == VALUE_HEX
							       ? SYSCALL_FORMAT_HEX
							       : SYSCALL_FORMAT_POINTER };
	syscall_value_append_number(&value, (uint64_t)call_values_number(values, node), out);
}

static void append_string(const struct call_values *values, const struct value_node *node,
			  GString *out)
{
	struct value_string string = call_values_string(values, node);
	if (!string.bytes) {
		append_address(values, node, out);
		return;
	}
	const struct syscall_value value = { .bytes = string.bytes,
					     .size = string.size,
					     .kind = SYSCALL_VALUE_BYTES,
					     .format = SYSCALL_FORMAT_STRING,
					     .is_cut = string.is_cut };
	syscall_value_append(&value, 0, out);
}

static void append_list(const struct call_values *values, const struct value_node *first,
			const struct value_node *end, uint32_t failed, GString *out)
{
	for (const struct value_node *node = first; node < end;
	     node = value_node_next(node), failed >>= 1) {
		const char *name = values->prototype->names + node->name;
		if (node != first)
			g_string_append(out, ", ");
		if (*name)
			g_string_append_c(g_string_append(out, name), '=');
		if (failed & 1)
			g_string_append(out, "<unreadable>");
		else
			value_append(values, node, out);
	}
}

/* False if the number has no word. */
static bool append_word(const struct call_values *values, const struct value_node *node,
			GString *out)
{
	value_bits number = call_values_number(values, node);
	const char *word = value_enumerator(values, node);
	if (node->kind == VALUE_BOOL && number <= 1)
		word = number ? "true" : "false";
	if (word) {
		g_string_append(out, word);
		return true;
	}
	if ((node->kind != VALUE_SIGNED_CHAR && node->kind != VALUE_UNSIGNED_CHAR) ||
	    number < ' ' || number > '~')
		return false;
	g_string_append_printf(out, number == '\'' || number == '\\' ? "'\\%c'" : "'%c'",
			       (int)number);
	return true;
}

void value_append(const struct call_values *values, const struct value_node *node, GString *out)
{
	switch (node->kind) {
	case VALUE_UNKNOWN:
	case VALUE_ENUMERATOR:
		g_string_append(out, "<unknown>");
		break;
	case VALUE_OPAQUE:
		g_string_append(out, "{...}");
		break;
	case VALUE_FLOAT:
		append_float(values->bytes + node->offset, node->size, out);
		break;
	case VALUE_POINTER:
	case VALUE_HEX:
		append_address(values, node, out);
		break;
	case VALUE_STRING:
	case VALUE_CHAR_ARRAY:
		append_string(values, node, out);
		break;
	case VALUE_ARRAY:
	case VALUE_STRUCT:
		g_string_append_c(out, node->kind == VALUE_ARRAY ? '[' : '{');
		append_list(values, node + 1, value_node_next(node), 0, out);
		g_string_append_c(out, node->kind == VALUE_ARRAY ? ']' : '}');
		break;
	default:
		if (!append_word(values, node, out))
			value_append_decimal(values, node, out);
	}
}

void call_values_append(const struct call_values *values, GString *out)
{
	const struct prototype *prototype = values->prototype;
	if (values->phase == VALUES_AT_ENTRY && prototype->flags & PROTOTYPE_UNTYPED)
		g_string_append(out, "<no types> ");
	append_list(values, prototype->begin[values->phase], prototype->end[values->phase],
		    values->failed, out);
	if (values->phase == VALUES_AT_ENTRY && prototype->flags & PROTOTYPE_VARIADIC)
		g_string_append(out, call_values_are_void(values) ? "..." : ", ...");
}

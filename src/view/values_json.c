#include "view/values_json.h"

#include "values/text.h"
#include "view/text.h"

static void append_value(const struct call_values *values, const struct value_node *node,
			 GString *scratch, GString *out);

/* An object's members if `has_keys`. One without a name of its own goes by its position. */
static void append_list(const struct call_values *values, const struct value_node *node,
			const struct value_node *end, bool has_keys, uint32_t failed,
			GString *scratch, GString *out)
{
	const char *last_name = "";
	for (unsigned index = 0; node < end; node = value_node_next(node), index++, failed >>= 1) {
		const char *name = values->prototype->names + node->name;
		if (index)
			g_string_append_c(out, ',');
		if (has_keys && *name && !g_str_equal(name, last_name)) {
			text_append_json_value(out, "", name);
			g_string_append_c(out, ':');
		} else if (has_keys) {
			g_string_append_printf(out, "\"#%u\":", index + 1);
		}
		last_name = name;
		if (failed & 1)
			g_string_append(out, "{\"unknown\":\"unreadable\"}");
		else
			append_value(values, node, scratch, out);
	}
}

static void append_address(const struct call_values *values, const struct value_node *node,
			   GString *out)
{
	uint64_t address = (uint64_t)call_values_number(values, node);
	char *at = text_reserve(out, 0);
	text_commit(out, address || node->kind == VALUE_HEX
				 ? put_string(put_hex(put_string(at, "\"0x"), address), "\"")
				 : put_string(at, "null"));
}

static void append_string(const struct call_values *values, const struct value_node *node,
			  GString *out)
{
	struct value_string string = call_values_string(values, node);
	if (string.bytes) {
		text_append_json(g_string_append(out, string.is_cut ? "{\"cut\":" : ""),
				 string.bytes, string.size);
		g_string_append(out, string.is_cut ? "}" : "");
	} else if (call_values_number(values, node)) {
		append_address(values, node,
			       g_string_append(out, "{\"unknown\":\"unreadable\",\"address\":"));
		g_string_append_c(out, '}');
	} else {
		g_string_append(out, "null");
	}
}

static void append_value(const struct call_values *values, const struct value_node *node,
			 GString *scratch, GString *out)
{
	switch (node->kind) {
	case VALUE_UNKNOWN:
	case VALUE_ENUMERATOR:
		g_string_append(out, "{\"unknown\":\"optimised\"}");
		break;
	case VALUE_OPAQUE:
		g_string_append(out, "{\"unknown\":\"type\"}");
		break;
	case VALUE_BOOL:
		value_append(values, node, out);
		break;
	case VALUE_FLOAT:
		value_append(values, node, g_string_truncate(scratch, 0));
		/* JSON has no number for inf and nan. */
		if (strchr(scratch->str, 'n'))
			text_append_json(out, scratch->str, scratch->len);
		else
			g_string_append(out, scratch->str);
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
		append_list(values, node + 1, value_node_next(node), node->kind == VALUE_STRUCT, 0,
			    scratch, out);
		g_string_append_c(out, node->kind == VALUE_ARRAY ? ']' : '}');
		break;
	default:
		if (value_enumerator(values, node))
			text_append_json_value(out, "", value_enumerator(values, node));
		else
			value_append_decimal(values, node, out);
	}
}

void call_values_append_json(const struct call_values *values, GString *scratch, GString *out)
{
	const struct prototype *prototype = values->prototype;
	const struct value_node *first = prototype->begin[values->phase];
	const struct value_node *end = prototype->end[values->phase];
	bool is_untyped = prototype->flags & PROTOTYPE_UNTYPED;
	if (values->phase == VALUES_AT_RETURN && !is_untyped) {
		if (first < end)
			append_list(values, first, value_node_next(first), false, values->failed,
				    scratch, g_string_append(out, ",\"ret\":"));
		return;
	}
	g_string_append(out, is_untyped ? ",\"registers\":{" : ",\"args\":{");
	append_list(values, first, end, true, values->failed, scratch, out);
	g_string_append(out, prototype->flags & PROTOTYPE_VARIADIC ? "},\"variadic\":true" : "}");
}

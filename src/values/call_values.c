#include "values/call_values.h"

#include "values/text.h"

#include <string.h>

struct call_values *call_values_create(const struct prototype *prototype,
				       const struct value_copy *copy, const void *bytes,
				       size_t size)
{
	if (size < prototype->fixed_sizes[copy->phase])
		return NULL;
	struct call_values *values = g_atomic_rc_box_alloc(sizeof(*values) + size);
	*values = (struct call_values){ prototype, .phase = copy->phase, .failed = copy->failed,
					.size = (uint32_t)size };
	memcpy(values->bytes, bytes, size);
	return values;
}

struct call_values *call_values_ref(struct call_values *values)
{
	return g_atomic_rc_box_acquire(values);
}

static void release_next(void *pointer)
{
	struct call_values *values = pointer;
	g_clear_pointer(&values->next, call_values_unref);
}

void call_values_unref(struct call_values *values)
{
	g_atomic_rc_box_release_full(values, release_next);
}

bool call_values_equal(const struct call_values *a, const struct call_values *b)
{
	if (!a || !b || a->prototype != b->prototype)
		return a == b;
	if (a->failed == b->failed && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size))
		return true;
	/* Padding and the addresses of strings may still be all that differs. */
	g_autoptr(GString) first = g_string_new(NULL);
	g_autoptr(GString) second = g_string_new(NULL);
	call_values_append(a, first);
	call_values_append(b, second);
	return g_string_equal(first, second);
}

bool value_is_signed(const struct value_node *node)
{
	return node->kind == VALUE_SIGNED || node->kind == VALUE_SIGNED_CHAR ||
	       node->kind == VALUE_SIGNED_ENUM;
}

value_bits call_values_number(const struct call_values *values, const struct value_node *node)
{
	value_bits bits = 0;
	memcpy(&bits, values->bytes + node->offset, node->size);
	unsigned width = node->bit_size ?: 8U * node->size;
	value_bits sign = (value_bits)1 << (width - 1);
	bits = bits >> node->bit_offset & (sign | (sign - 1));
	return value_is_signed(node) ? (bits ^ sign) - sign : bits;
}

struct value_string call_values_string(const struct call_values *values,
				       const struct value_node *node)
{
	if (node->kind == VALUE_CHAR_ARRAY) {
		const uint8_t *bytes = values->bytes + node->offset;
		return (struct value_string){ bytes,
					      (uint32_t)strnlen((const char *)bytes, node->size) };
	}
	struct string_slot slot;
	memcpy(&slot, values->bytes + node->number, sizeof(slot));
	if (slot.is_unreadable || (uint32_t)slot.offset + slot.size > values->size)
		return (struct value_string){ 0 };
	return (struct value_string){ values->bytes + slot.offset, slot.size, slot.is_cut };
}

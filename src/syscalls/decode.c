#include "syscalls/decode.h"

#include "syscalls/tables.h"

#include <string.h>

enum {
	PAGE_BYTES = 4096,
	REGISTERS_SIZE = (SYSCALL_MAX_ARGS + 1) * sizeof(uint64_t),
	/* With four times the captured bytes: see `work`. */
	BASE_WORK = 1 << 22,
};

/* The bytes of a value, as far as they were recorded. */
struct memory {
	const uint8_t *bytes;
	size_t size;
	/* As many bytes as they were at entry, if `bytes` are those at exit; or NULL. */
	const uint8_t *earlier;
	bool is_cut, is_output;
	/* They are the call's registers. */
	bool is_registers;
};

struct decoder {
	const struct syscall_call *call;
	struct syscall_values *values;
	enum syscall_detail detail;
	size_t word;
	uint8_t registers[REGISTERS_SIZE];
	/* Captures mostly come in the order of their use, so searches go on from the last find. */
	size_t next_input, next_output;
	/* What is left for searches and the bytes they find, since a file may reuse one endlessly.
	 */
	int64_t work;
};

void syscall_values_deinit(struct syscall_values *values)
{
	if (values->items != values->first_items)
		g_free(values->items);
}

G_GNUC_NO_INLINE static void grow(struct syscall_values *values)
{
	struct syscall_value *larger = g_new(struct syscall_value, 2 * values->capacity);
	memcpy(larger, values->items, values->count * sizeof(*larger));
	syscall_values_deinit(values);
	values->items = larger;
	values->capacity *= 2;
}

/* The result is valid until the next value is added. */
static inline struct syscall_value *add_value(struct decoder *decoder, const char *name,
					      enum syscall_value_kind kind,
					      enum syscall_format format)
{
	struct syscall_values *values = decoder->values;
	if (G_UNLIKELY(values->count == values->capacity))
		grow(values);
	struct syscall_value *value = &values->items[values->count++];
	*value = (struct syscall_value){ name, .kind = kind, .format = format };
	return value;
}

/* The value at `index` holds all that were added after it. */
static struct syscall_value *close_value(struct decoder *decoder, size_t index)
{
	struct syscall_value *value = &decoder->values->items[index];
	value->descendants = (uint32_t)(decoder->values->count - index - 1);
	return value;
}

static inline uint64_t load(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;
	if (size >= sizeof(uint64_t)) {
		memcpy(&number, bytes, sizeof(number));
	} else if (size == sizeof(uint32_t)) {
		uint32_t half;
		memcpy(&half, bytes, sizeof(half));
		number = half;
	} else {
		while (size--)
			number = number << 8 | bytes[size];
	}
	return number;
}

static inline struct memory slice(const struct memory *memory, size_t offset, size_t size)
{
	return (struct memory){ memory->bytes + offset,
				size ? size : memory->size - offset,
				memory->earlier ? memory->earlier + offset : NULL,
				memory->is_cut && !size,
				memory->is_output,
				memory->is_registers };
}

static const struct syscall_capture *find_by_argument(const struct decoder *decoder,
						      const struct memory *place, unsigned kind)
{
	const struct syscall_call *call = decoder->call;
	size_t argument = (size_t)(place->bytes - decoder->registers) / decoder->word;
	for (size_t i = 0; i < call->capture_count; i++) {
		const struct syscall_capture *capture = &call->captures[i];
		if (capture->argument == argument &&
		    (capture->flags & SYSCALL_CAPTURE_DESCRIPTOR_PATH) == kind)
			return capture;
	}
	return NULL;
}

/* `kind` is 0, SYSCALL_CAPTURE_OUTPUT or SYSCALL_CAPTURE_DESCRIPTOR_PATH. */
static const struct syscall_capture *find_by_address(struct decoder *decoder, uint64_t address,
						     unsigned kind)
{
	const struct syscall_call *call = decoder->call;
	size_t *next =
		kind == SYSCALL_CAPTURE_OUTPUT ? &decoder->next_output : &decoder->next_input;
	for (size_t i = 0; i < call->capture_count && --decoder->work > 0; i++) {
		size_t index = (*next + i) % call->capture_count;
		const struct syscall_capture *capture = &call->captures[index];
		if (capture->argument == CAPTURE_BY_ADDRESS && capture->address == address &&
		    (capture->flags & ~SYSCALL_CAPTURE_CUT) == kind) {
			*next = index + 1;
			decoder->work -= capture->size;
			return capture;
		}
	}
	return NULL;
}

static inline uint64_t number_of(const struct syscall_type *type, const uint8_t *bytes)
{
	uint64_t raw = load(bytes, type->size);
	unsigned spare_bits = 64 - 8 * CLAMP(type->size, 1, 8);
	switch (type->format) {
	case SYSCALL_FORMAT_ID:
		return raw == UINT64_MAX >> spare_bits ? UINT64_MAX : raw;
	case SYSCALL_FORMAT_HIGH_LOW:
		return raw << 32 | raw >> 32;
	case SYSCALL_FORMAT_PAGES:
		return raw * PAGE_BYTES;
	case SYSCALL_FORMAT_PORT:
		return GUINT16_FROM_BE((uint16_t)raw);
	default:
		return syscall_format_is_signed(type->format)
			       ? (uint64_t)((int64_t)(raw << spare_bits) >> spare_bits)
			       : raw;
	}
}

G_GNUC_NO_INLINE static void add_path(struct decoder *decoder, const struct memory *memory,
				      struct syscall_value *value)
{
	const unsigned kind = SYSCALL_CAPTURE_DESCRIPTOR_PATH;
	const struct syscall_capture *path =
		memory->is_registers ? find_by_argument(decoder, memory, kind)
				     : find_by_address(decoder, (uint32_t)value->number, kind);
	if (path) {
		value->bytes = path->bytes;
		value->size = (uint32_t)strnlen((const char *)path->bytes, path->size);
		value->is_cut = path->flags & SYSCALL_CAPTURE_CUT;
	}
}

static void decode_number(struct decoder *decoder, const char *name,
			  const struct syscall_type *type, const struct memory *memory,
			  bool may_change)
{
	struct syscall_value *value = add_value(decoder, name, SYSCALL_VALUE_NUMBER, type->format);
	value->set = type->set;
	value->size = type->size;
	value->is_output = memory->is_output;
	value->number = number_of(type, memory->bytes);
	if (may_change && memory->earlier) {
		value->earlier = number_of(type, memory->earlier);
		value->has_changed = value->earlier != value->number;
	}
	if (syscall_value_is_descriptor(value) && decoder->call->capture_count)
		add_path(decoder, memory, value);
}

static void decode_argv(struct decoder *decoder, const struct memory *memory)
{
	for (size_t at = 0; at < memory->size;) {
		struct syscall_value *word =
			add_value(decoder, NULL, SYSCALL_VALUE_BYTES, SYSCALL_FORMAT_STRING);
		word->bytes = memory->bytes + at;
		word->size = (uint32_t)strnlen((const char *)word->bytes, memory->size - at);
		at += word->size + 1;
		word->is_cut = memory->is_cut && at > memory->size;
	}
}

static void decode_bits(struct decoder *decoder, const struct memory *memory,
			enum syscall_format format)
{
	for (size_t bit = 0; bit < memory->size * 8 && --decoder->work > 0; bit++) {
		if (memory->bytes[bit / 8] >> bit % 8 & 1)
			add_value(decoder, NULL, SYSCALL_VALUE_NUMBER, format)->number = bit;
	}
}

G_GNUC_NO_INLINE static void decode_bytes(struct decoder *decoder, const char *name,
					  enum syscall_format format, const struct memory *memory)
{
	size_t index = decoder->values->count;
	struct syscall_value *value = add_value(
		decoder, name,
		format < SYSCALL_FORMAT_ARGV ? SYSCALL_VALUE_BYTES : SYSCALL_VALUE_ARRAY, format);
	value->bytes = memory->bytes;
	value->size = (uint32_t)memory->size;
	value->is_cut = memory->is_cut;
	bool is_abstract = format == SYSCALL_FORMAT_LOCAL_PATH && memory->size && !memory->bytes[0];
	if (format == SYSCALL_FORMAT_ARGV) {
		value->size -= memory->size && !memory->bytes[memory->size - 1];
		decode_argv(decoder, memory);
	} else if (value->kind == SYSCALL_VALUE_ARRAY) {
		decode_bits(decoder, memory,
			    format == SYSCALL_FORMAT_FD_SET ? SYSCALL_FORMAT_FD
							    : SYSCALL_FORMAT_UNSIGNED);
	} else if (format != SYSCALL_FORMAT_BUFFER && format != SYSCALL_FORMAT_IPV6 &&
		   !is_abstract) {
		value->size = (uint32_t)strnlen((const char *)memory->bytes, memory->size);
		value->is_cut &= value->size == memory->size;
	}
	close_value(decoder, index);
}

static inline bool decode_value(struct decoder *decoder, const char *name,
				const struct syscall_type *type, const struct memory *memory,
				bool may_change);

static inline bool holds(const struct syscall_condition *condition, const struct memory *memory)
{
	return (size_t)condition->offset + condition->size <= memory->size &&
	       (load(memory->bytes + condition->offset, condition->size) & condition->mask) ==
		       condition->value;
}

static const struct syscall_type *choose_variant(const struct syscall_type *type,
						 const struct memory *memory)
{
	for (size_t i = 0; i < type->variant_count; i++) {
		const struct syscall_variant *variant = &type->variants[i];
		if (holds(&variant->conditions[0], memory) &&
		    holds(&variant->conditions[1], memory) &&
		    memory->size >= variant->type->least_size)
			return choose_variant(variant->type, memory);
	}
	return type;
}

/* The length as the program gave it; SIZE_MAX if that was not recorded. */
static size_t given_length(struct decoder *decoder, const struct syscall_field *field,
			   const struct memory *owner)
{
	bool is_indirect = field->flags & SYSCALL_FIELD_LENGTH_BEHIND_POINTER;
	size_t size = is_indirect ? decoder->word : sizeof(uint32_t);
	const uint8_t *bytes = owner->is_output ? owner->earlier : owner->bytes;
	if (!bytes || field->length_offset + size > owner->size)
		return SIZE_MAX;
	uint64_t length = load(bytes + field->length_offset, size);
	if (!is_indirect)
		return length;
	const struct syscall_capture *behind = find_by_address(decoder, length, 0);
	return behind && behind->size == sizeof(uint32_t) ? load(behind->bytes, behind->size)
							  : SIZE_MAX;
}

static struct memory memory_of(const struct syscall_capture *capture, bool is_output)
{
	return (struct memory){ capture->bytes, capture->size,
				.is_cut = capture->flags & SYSCALL_CAPTURE_CUT,
				.is_output = is_output };
}

static bool find_target(struct decoder *decoder, const struct syscall_field *field,
			const struct memory *owner, uint64_t address, struct memory *ret)
{
	const struct syscall_capture *input =
		field->direction <= SYSCALL_IN_OUT ? find_by_address(decoder, address, 0) : NULL;
	const struct syscall_capture *output =
		field->direction != SYSCALL_IN
			? find_by_address(decoder, address, SYSCALL_CAPTURE_OUTPUT)
			: NULL;
	if (!input && !output)
		return false;
	*ret = memory_of(output ? output : input, output);
	if (input && output && input->size >= output->size)
		ret->earlier = input->bytes;
	/* Elements beyond the result, such as messages that were not sent, are left out. */
	const struct syscall_type *type = field->type->element;
	if (ret->earlier && type->kind == SYSCALL_KIND_ARRAY && !type->element->has_total)
		ret->is_cut |= input->size > output->size;
	/* The kernel reports the length that it wanted to write, but stays within the room. */
	if (field->flags & SYSCALL_FIELD_LENGTH_CHANGES) {
		size_t room = given_length(decoder, field, owner);
		ret->is_cut |= room < ret->size;
		ret->size = MIN(ret->size, room);
	}
	return true;
}

/* The first release kept only the data of the first iovec, in place of the array. */
static void decode_first_iovec(struct decoder *decoder, const struct syscall_field *field,
			       const struct memory *owner, const struct memory *data)
{
	size_t index = decoder->values->count;
	add_value(decoder, field->name, SYSCALL_VALUE_ARRAY, 0)->is_cut =
		given_length(decoder, field, owner) > 1;
	add_value(decoder, NULL, SYSCALL_VALUE_STRUCT, 0)->descendants = 1;
	decode_bytes(decoder, "iov_base", SYSCALL_FORMAT_BUFFER, data);
	close_value(decoder, index);
}

static bool is_iovec_array(const struct syscall_type *type)
{
	return type->kind == SYSCALL_KIND_ARRAY && type->element->field_count &&
	       type->element->fields[0].type->kind == SYSCALL_KIND_POINTER;
}

/* The kernel looks at only the first `count` bits of an fd_set or a node mask. */
static void drop_bits(struct decoder *decoder, size_t index, size_t count)
{
	struct syscall_values *values = decoder->values;
	while (values->count > index + 1 && values->items[values->count - 1].number >= count)
		values->count--;
	close_value(decoder, index);
}

/* Decodes what a pointer leads to. False if that was not recorded, or not enough of it. */
static bool follow(struct decoder *decoder, const struct syscall_field *field,
		   const struct memory *owner, bool is_note)
{
	const struct syscall_type *type = field->type->element;
	const struct memory place = slice(owner, field->offset, decoder->word);
	uint64_t address = load(place.bytes, place.size);
	if (!address || (field->direction == SYSCALL_OUT_IF_POSITIVE && decoder->call->result <= 0))
		return false;
	const struct syscall_capture *own =
		owner->is_registers && !is_note ? find_by_argument(decoder, &place, 0) : NULL;
	struct memory target;
	if (own)
		target = memory_of(own, field->direction != SYSCALL_IN);
	else if (!find_target(decoder, field, owner, address, &target))
		return false;

	size_t index = decoder->values->count;
	bool is_undecoded = type->kind == SYSCALL_KIND_NUMBER &&
			    field->flags & SYSCALL_FIELD_HAS_LENGTH &&
			    (target.size != type->size || target.is_cut);
	if (own && is_iovec_array(type))
		decode_first_iovec(decoder, field, owner, &target);
	else if (is_undecoded)
		decode_bytes(decoder, field->name, SYSCALL_FORMAT_BUFFER, &target);
	else if (!decode_value(decoder, field->name, type, &target, true) ||
		 decoder->values->count == index)
		return false;
	if (type->format == SYSCALL_FORMAT_FD_SET || type->format == SYSCALL_FORMAT_NODE_SET)
		drop_bits(decoder, index, given_length(decoder, field, owner));
	decoder->values->items[index].address = address;
	decoder->values->items[index].is_undecoded = is_undecoded;
	return true;
}

enum field_outcome { FIELD_DONE, FIELD_ABRIDGED, FIELD_MISSING, FIELD_VOIDS_OWNER };

static enum field_outcome decode_field(struct decoder *decoder, const struct syscall_field *field,
				       const struct memory *owner)
{
	bool is_plain = field->plain_type && decoder->detail == SYSCALL_DETAIL_PLAIN;
	const struct syscall_type *type = is_plain ? field->plain_type : field->type;
	enum syscall_detail needed =
		owner->is_registers ? SYSCALL_DETAIL_PLAIN : SYSCALL_DETAIL_FULL;
	if (field->plain_type)
		decoder->values->finer_details |= 1U << SYSCALL_DETAIL_PLAIN;
	if (field->flags & SYSCALL_FIELD_HIDDEN && decoder->detail != needed) {
		decoder->values->finer_details |= 1U << needed;
		return FIELD_ABRIDGED;
	}
	if ((size_t)field->offset + MAX(type->size, 1) > owner->size)
		return (type->size && !(field->flags & SYSCALL_FIELD_OPTIONAL)) || owner->is_cut
			       ? FIELD_MISSING
			       : FIELD_DONE;
	const struct memory memory = slice(owner, field->offset, type->size);
	if (field->flags & (SYSCALL_FIELD_OPTIONAL | SYSCALL_FIELD_NEEDED) &&
	    !load(memory.bytes, memory.size))
		return field->flags & SYSCALL_FIELD_NEEDED ? FIELD_VOIDS_OWNER : FIELD_DONE;
	if (type->kind == SYSCALL_KIND_POINTER) {
		if (!follow(decoder, field, owner, false))
			decode_number(decoder, field->name, type, &memory, false);
		return FIELD_DONE;
	}
	if (field->direction >= SYSCALL_OUT && !owner->is_output && !is_plain)
		return FIELD_ABRIDGED;
	return decode_value(decoder, field->name, type, &memory, field->direction == SYSCALL_IN_OUT)
		       ? FIELD_DONE
		       : FIELD_MISSING;
}

G_GNUC_NO_INLINE static void decode_struct(struct decoder *decoder, const char *name,
					   const struct syscall_type *type,
					   const struct memory *memory)
{
	size_t index = decoder->values->count;
	unsigned outcomes = 0;
	add_value(decoder, name, SYSCALL_VALUE_STRUCT, 0);
	for (size_t i = 0; i < type->field_count; i++)
		outcomes |= 1U << decode_field(decoder, &type->fields[i], memory);
	struct syscall_value *value = close_value(decoder, index);
	value->is_abridged = outcomes & 1U << FIELD_ABRIDGED;
	value->is_cut = outcomes & 1U << FIELD_MISSING;
	if (outcomes & 1U << FIELD_VOIDS_OWNER)
		decoder->values->count = index;
}

G_GNUC_NO_INLINE static void decode_array(struct decoder *decoder, const char *name,
					  const struct syscall_type *element,
					  const struct memory *memory)
{
	size_t index = decoder->values->count;
	size_t at = 0;
	add_value(decoder, name, SYSCALL_VALUE_ARRAY, 0);
	while (at + element->size <= memory->size) {
		size_t size = element->size;
		if (element->record_length_size)
			size = load(memory->bytes + at + element->record_length_offset,
				    element->record_length_size);
		if (size < element->size)
			break;
		struct memory part = slice(memory, at, MIN(size, memory->size - at));
		part.is_cut = part.size < size;
		decode_value(decoder, NULL, element, &part, false);
		at += part.size;
		if (element->alignment)
			at += -at % element->alignment;
	}
	close_value(decoder, index)->is_cut = memory->is_cut || at < memory->size;
}

/* False, with nothing added, if there are too few bytes. */
static inline bool decode_value(struct decoder *decoder, const char *name,
				const struct syscall_type *type, const struct memory *memory,
				bool may_change)
{
	if (type->variant_count)
		type = choose_variant(type, memory);
	if (memory->size < type->least_size)
		return false;
	if (type->kind == SYSCALL_KIND_STRUCT)
		decode_struct(decoder, name, type, memory);
	else if (type->kind == SYSCALL_KIND_ARRAY)
		decode_array(decoder, name, type->element, memory);
	else if (type->kind == SYSCALL_KIND_BYTES)
		decode_bytes(decoder, name, type->format, memory);
	else
		decode_number(decoder, name, type, memory, may_change);
	return true;
}

/* The arguments and then the result, a word each. */
static inline void lay_out_registers(const struct syscall_call *call, uint8_t room[REGISTERS_SIZE])
{
	if (call->abi == SYSCALL_ABI_I386) {
		memset(room, 0, REGISTERS_SIZE);
		for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
			memcpy(room + i * sizeof(uint32_t), &call->args[i], sizeof(uint32_t));
		memcpy(room + SYSCALL_MAX_ARGS * sizeof(uint32_t), &call->result,
		       sizeof(call->result));
	} else {
		memcpy(room, call->args, sizeof(call->args));
		memcpy(room + sizeof(call->args), &call->result, sizeof(call->result));
	}
}

static const struct syscall_type *signature_of(const struct syscall_call *call)
{
	const struct syscall_entry *entry = syscall_entry(call->abi, call->nr);
	if (entry)
		return entry->signature;
	return call->abi == SYSCALL_ABI_I386 ? syscall_unknown_i386 : syscall_unknown_x86_64;
}

/* Returns the signature before any variant is chosen. */
static const struct syscall_type *begin(struct decoder *decoder, const struct syscall_call *call,
					enum syscall_detail detail, struct syscall_values *values,
					struct memory *registers_ret)
{
	/* Field by field: gcc clears anything this large with `rep stos`, which is slow to start.
	 */
	decoder->call = call;
	decoder->values = values;
	decoder->detail = detail;
	decoder->word = call->abi == SYSCALL_ABI_I386 ? 4 : 8;
	decoder->next_input = decoder->next_output = 0;
	decoder->work = BASE_WORK;
	lay_out_registers(call, decoder->registers);
	*registers_ret =
		(struct memory){ decoder->registers, REGISTERS_SIZE, .is_registers = true };
	for (size_t i = 0; i < call->capture_count; i++)
		decoder->work += 4 * (int64_t)call->captures[i].size;
	values->items = values->first_items;
	values->count = values->finer_details = 0;
	values->capacity = G_N_ELEMENTS(values->first_items);
	return signature_of(call);
}

void syscall_decode_args(const struct syscall_call *call, enum syscall_detail detail,
			 struct syscall_values *ret)
{
	struct decoder decoder;
	struct memory registers;
	const struct syscall_type *full = begin(&decoder, call, detail, ret, &registers);
	const struct syscall_type *used = choose_variant(full, &registers);
	for (size_t i = 0; i < used->field_count; i++)
		decode_field(&decoder, &used->fields[i], &registers);
	if (used->field_count < full->field_count)
		ret->finer_details |= 1U << SYSCALL_DETAIL_PLAIN;
	if (detail != SYSCALL_DETAIL_PLAIN)
		return;
	for (size_t i = used->field_count; i < full->field_count; i++)
		decode_field(&decoder, &full->fields[i], &registers);
}

const struct syscall_values *syscall_refine_args(const struct syscall_call *call,
						 const struct syscall_values *brief,
						 enum syscall_detail detail,
						 struct syscall_values *room)
{
	room->items = room->first_items;
	if (!(brief->finer_details & 1U << detail))
		return brief;
	syscall_decode_args(call, detail, room);
	return room;
}

void syscall_decode_outcome(const struct syscall_call *call, enum syscall_detail detail,
			    struct syscall_values *ret)
{
	struct decoder decoder;
	struct memory registers;
	const struct syscall_type *signature = begin(&decoder, call, detail, ret, &registers);
	if (call->has_args)
		signature = choose_variant(signature, &registers);
	const struct syscall_type *outcome = signature->element;
	decode_field(&decoder, &outcome->fields[0], &registers);
	for (size_t i = 1; call->has_args && i < outcome->field_count; i++) {
		size_t index = ret->count;
		if (follow(&decoder, &outcome->fields[i], &registers, true) &&
		    !ret->items[index].descendants && !ret->items[index].is_cut)
			ret->count = index;
	}
}

static const struct syscall_type *outcome_of(const struct syscall_call *call)
{
	const struct syscall_type *signature = signature_of(call);
	if (call->has_args && signature->variant_count) {
		uint8_t room[REGISTERS_SIZE];
		lay_out_registers(call, room);
		signature = choose_variant(signature, &(struct memory){ room, REGISTERS_SIZE });
	}
	return signature->element;
}

enum syscall_format syscall_result_format(const struct syscall_call *call)
{
	return outcome_of(call)->fields[0].type->format;
}

bool syscall_may_have_notes(const struct syscall_call *call)
{
	return outcome_of(call)->field_count > 1;
}

size_t syscall_count_used_registers(const struct syscall_call *call)
{
	const struct syscall_type *signature = signature_of(call);
	if (signature->variant_count || call->abi == SYSCALL_ABI_I386)
		return SYSCALL_MAX_ARGS;
	size_t count = signature->field_count;
	return count ? signature->fields[count - 1].offset / sizeof(*call->args) + 1 : 0;
}

bool syscall_has_bare_result(const struct syscall_call *call)
{
	const struct syscall_type *signature = signature_of(call);
	const struct syscall_type *outcome = signature->element;
	const struct syscall_type *result = outcome->fields[0].type;
	return !signature->variant_count && outcome->field_count == 1 &&
	       result->format == SYSCALL_FORMAT_SIGNED && result->size == sizeof(call->result);
}

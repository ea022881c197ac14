#include "runtime/values.h"

#include "runtime/process.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"

enum { FXSAVE_SIZE = 512, FXSAVE_ST0 = 32, VECTOR_SIZE = 16 };
/* The results of one return must fit in half the ring. */
enum { CHAIN_MAX = 32 };

/* Plans are only ever added, so they are read without the lock. */
static const struct value_plan *find_plan(struct runtime_thread *thread, uint32_t number)
{
	struct process *all = process();
	uint16_t position = LOAD(all->plan_index[number]);
	if (position)
		return (const void *)all->plans[position - 1];
	thread->plan = (struct value_plan){ .prototype = number };
	ring_request(thread, REQUEST_PLAN);
	const struct value_plan *plan = &thread->plan;
	uint32_t size = offsetof(struct value_plan, steps) +
			(plan->step_counts[0] + plan->step_counts[1]) * sizeof(*plan->steps);
	uint32_t units = (size + PLAN_UNIT - 1) / PLAN_UNIT;
	/* Once they are used up, the tracer is asked at every call. */
	if (LOAD(all->used_plan_units) >= PLAN_UNITS)
		return plan;
	uint32_t first = __atomic_fetch_add(&all->used_plan_units, units, __ATOMIC_RELAXED);
	if (first + units <= PLAN_UNITS) {
		memcpy(all->plans + first, plan, size);
		STORE(all->plan_index[number], (uint16_t)(first + 1));
	}
	return plan;
}

/* The runtime has no vector code, so these registers are still the program's. */
static void copy_vector(const struct value_step *step, uint8_t *to)
{
	uint8_t bytes[VECTOR_SIZE];
#define SAVE(number)                                                           \
	case number:                                                           \
		__asm__ volatile("movups %%xmm" #number ", %0" : "=m"(bytes)); \
		break
	switch (step->reg % 8) {
		SAVE(0);
		SAVE(1);
		SAVE(2);
		SAVE(3);
		SAVE(4);
		SAVE(5);
		SAVE(6);
		SAVE(7);
	}
#undef SAVE
	memcpy(to, bytes, MIN(step->size, sizeof(bytes)));
}

/* Unlike a store of st0, this changes no state and raises no exception. */
static void copy_x87(uint8_t *to)
{
	_Alignas(32) uint8_t state[FXSAVE_SIZE];
	__asm__ volatile("fxsave %0" : "=m"(state));
	memcpy(to, state + FXSAVE_ST0, VECTOR_SIZE);
}

static uint64_t word_at(const uint8_t *bytes, int64_t offset)
{
	uint64_t word = 0;
	__builtin_memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

static void copy_word(uint8_t *to, uint64_t word, size_t size)
{
	if (size >= sizeof(word))
		__builtin_memcpy(to, &word, sizeof(word));
	for (size_t i = 0; size < sizeof(word) && i < size; i++, word >>= 8)
		to[i] = (uint8_t)word;
}

/* Appends the string to the `size` bytes, which may grow to `room`. Returns the new size. */
static size_t copy_string(struct runtime_thread *thread, const struct value_step *step,
			  uint8_t *bytes, size_t size, size_t room)
{
	bool is_counted = step->source == SOURCE_COUNTED_STRING;
	uint64_t address = word_at(bytes, step->operand);
	uint64_t length = is_counted ? word_at(bytes, step->length_at) : 0;
	/* One more byte tells whether a C string ends at the limit. */
	size_t limit = MIN(setup()->string_limit, room - size - 1);
	size_t count =
		program_memory_read(thread, address, bytes + size,
				    is_counted ? MIN(length, limit) : limit + 1, !is_counted);
	bool is_whole = is_counted ? count == length : count && !bytes[size + count - 1];
	const struct string_slot slot = {
		(uint16_t)size,
		(uint16_t)MIN(count - (is_whole && !is_counted), limit),
		!is_whole,
		!count && (!is_counted || (length && limit)),
	};
	__builtin_memcpy(bytes + step->to, &slot, sizeof(slot));
	return size + slot.size;
}

/* False if its memory cannot be read. */
static bool copy_fixed(struct runtime_thread *thread, const struct value_step *step, uint8_t *bytes)
{
	uint8_t *to = bytes + step->to;
	uint64_t word = thread->registers[step->reg % GPR_COUNT];
	switch (step->source) {
	case SOURCE_REGISTER:
		copy_word(to, word, step->size);
		return true;
	case SOURCE_CONSTANT:
		copy_word(to, (uint64_t)step->operand, step->size);
		return true;
	case SOURCE_VECTOR:
		copy_vector(step, to);
		return true;
	case SOURCE_X87:
		copy_x87(to);
		return true;
	default:
		word = step->source == SOURCE_MEMORY ? word + (uint64_t)step->operand
						     : word_at(bytes, step->operand);
		return program_memory_read(thread, word, to, step->size, false) == step->size;
	}
}

/* The most that a copy may hold after its header. */
static size_t room_for(const struct value_plan *plan, enum value_phase phase)
{
	const struct value_step *first = plan->steps + (phase ? plan->step_counts[0] : 0);
	size_t room = plan->fixed_sizes[phase] + 1;
	for (const struct value_step *step = first; step < first + plan->step_counts[phase]; step++)
		room += step->source >= SOURCE_C_STRING ? setup()->string_limit : 0;
	return MIN(room, VALUE_COPY_MAX - sizeof(struct value_copy));
}

/* Writes a struct ring_values, and returns its size with all that follows it. */
static size_t copy_values(struct runtime_thread *thread, const struct value_plan *plan,
			  enum value_phase phase, struct ring_values *header)
{
	const struct value_step *first = plan->steps + (phase ? plan->step_counts[0] : 0);
	size_t size = plan->fixed_sizes[phase], room = room_for(plan, phase);
	struct value_copy *copy = (void *)(header + 1);
	uint8_t *bytes = (void *)(copy + 1);
	*copy = (struct value_copy){ plan->prototype, phase };
	for (size_t i = 0; i < size; i += sizeof(uint64_t))
		*(volatile uint64_t *)(bytes + i) = 0;
	for (const struct value_step *step = first; step < first + plan->step_counts[phase];
	     step++) {
		if (copy->failed >> step->value & 1)
			continue;
		if (step->source >= SOURCE_C_STRING)
			size = copy_string(thread, step, bytes, size, room);
		else if (!copy_fixed(thread, step, bytes))
			copy->failed |= 1U << step->value;
	}
	header->size = sizeof(*copy) + size;
	return sizeof(*header) + roundup(header->size, sizeof(uint64_t));
}

static void record(struct runtime_thread *thread, const uint32_t *numbers, size_t count,
		   enum value_phase phase)
{
	size_t room = 0, size = 0;
	for (size_t i = 0; i < count; i++)
		room += sizeof(struct ring_values) + sizeof(struct value_copy) +
			room_for(find_plan(thread, numbers[i]), phase) + sizeof(uint64_t);
	if (tracer_is_gone())
		return;
	ring_flush(thread, RING_UNTIMED);
	struct ring_record *record = ring_reserve(thread, RING_VALUES, room);
	for (size_t i = 0; i < count; i++)
		size += copy_values(thread, find_plan(thread, numbers[i]), phase,
				    (void *)((uint8_t *)(record + 1) + size));
	record->size = (uint32_t)size;
	record->flags = (uint16_t)ring_sync_if_due(thread);
	ring_commit(thread, record, read_tsc());
}

bool values_record_arguments(struct runtime_thread *thread, uint32_t number)
{
	if (thread->window.is_muted)
		return false;
	record(thread, &number, 1, VALUES_AT_ENTRY);
	return find_plan(thread, number)->has_result;
}

void values_record_results(struct runtime_thread *thread, const struct open_call *call)
{
	uint32_t numbers[CHAIN_MAX];
	size_t count = 0;
	numbers[count++] = call->tag.values;
	for (uint32_t i = thread->sites.call_count;
	     i-- > 0 && thread->open_calls[i].sp == call->sp;) {
		struct open_call *caller = &thread->open_calls[i];
		if (caller->tag.values && caller->return_address == call->return_address &&
		    count < CHAIN_MAX)
			numbers[count++] = caller->tag.values;
		caller->tag.values = 0;
	}
	if (!thread->window.is_muted)
		record(thread, numbers, count, VALUES_AT_RETURN);
}

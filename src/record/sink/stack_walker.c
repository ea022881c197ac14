#include "record/sink/stack_walker.h"

#include "record/sink/prologue.h"

#include <string.h>

G_STATIC_ASSERT((int)USER_IP == UNWIND_IP && (int)USER_SP == UNWIND_SP &&
		(int)USER_BP == UNWIND_BP);

/* The most of a frame without CFI that is searched for return addresses, in bytes. */
enum { SEARCHED_FRAME_MAX = 16 << 10 };

struct walk {
	const struct code_map *map;
	const struct user_state *user;
	struct unwind_memory memory;
	struct unwind_registers registers;
	bool is_32_bit;
	/* The range that was last looked in; most callers share their callee's. */
	struct code_range range;
};

static bool read_elsewhere(const void *context, uint64_t address, void *ret, size_t size)
{
	const struct user_state *user = context;
	for (size_t i = 0; i < G_N_ELEMENTS(user->copies); i++) {
		const struct memory_copy *copy = &user->copies[i];
		uint64_t inside = address - copy->address;
		if (inside < copy->size && copy->size - inside >= size) {
			memcpy(ret, copy->bytes + inside, size);
			return true;
		}
	}
	return user->read && user->read(user->context, address, ret, size);
}

/* NULL if the address is not in code. */
static inline const struct unwind_rule *rule_at(struct walk *walk, uint64_t address)
{
	/* Code that cannot be read may have a call anywhere. */
	static const struct unwind_rule unreadable = { UNWIND_UNKNOWN, .ends_call = true };
	struct code_range *range = &walk->range;
	if (address - range->start >= range->end - range->start) {
		const struct code_range *found = code_map_find(walk->map, address);
		if (!found)
			return NULL;
		*range = *found;
	}
	uint64_t offset = range->offset + (address - range->start);
	const struct unwind_rule *rule = range->file ? code_file_rule(range->file, offset) : NULL;
	return rule ? rule : &unreadable;
}

/* NULL if nothing can return to the address. */
static inline const struct unwind_rule *rule_for_return(struct walk *walk, uint64_t address)
{
	const struct unwind_rule *rule = rule_at(walk, address - 1);
	return rule && (rule->ends_call || rule->kind == UNWIND_SIGNAL) ? rule : NULL;
}

/*
 * If the function keeps no frame pointer, the register holds an outer frame's, and following it
 * would skip callers. But then the function's own return address lies below where it points.
 *
 * Frames of generated code are full of stale addresses in itself and its runtime's stubs, which
 * cannot be told from live ones. There, only an address in code with CFI counts.
 */
static bool may_skip_callers(struct walk *walk, uint64_t bottom, uint64_t top, uint64_t word)
{
	if (top - bottom > SEARCHED_FRAME_MAX || (top - bottom) % word)
		return true;
	bool is_generated = !walk->range.file;
	for (uint64_t at = 0; at <= top - bottom; at += word) {
		uint64_t value;
		if (!unwind_memory_read(&walk->memory, bottom + at, walk->is_32_bit, &value))
			return true;
		const struct unwind_rule *caller = rule_for_return(walk, value);
		if (caller && (caller->kind != UNWIND_UNKNOWN || !is_generated))
			return true;
	}
	return false;
}

static bool follow_frame_pointer(struct walk *walk, bool is_known_to_have_one)
{
	uint64_t word = walk->is_32_bit ? 4 : 8;
	uint64_t *values = walk->registers.values, frame = values[UNWIND_BP];
	if (!(walk->registers.known >> UNWIND_BP & 1) || frame < values[UNWIND_SP] ||
	    (!is_known_to_have_one && may_skip_callers(walk, values[UNWIND_SP], frame, word)))
		return false;
	values[UNWIND_SP] = frame + 2 * word;
	walk->registers.known = 1U << UNWIND_SP | 1U << UNWIND_BP | 1U << UNWIND_IP;
	return unwind_memory_read(&walk->memory, frame, walk->is_32_bit, &values[UNWIND_BP]) &&
	       unwind_memory_read(&walk->memory, frame + word, walk->is_32_bit, &values[UNWIND_IP]);
}

/* /proc does not give the frame pointer of a sleeping thread. True if it has been worked out. */
static bool infer_frame_pointer(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t *values = walk->registers.values, size;
	if (G_LIKELY(walk->registers.known >> UNWIND_BP & 1) || walk->is_32_bit ||
	    !rule_needs_frame_pointer(rule) ||
	    !prologue_frame_size(&walk->range, walk->user, values[UNWIND_IP], &size))
		return false;
	values[UNWIND_BP] = values[UNWIND_SP] + size;
	walk->registers.known |= 1U << UNWIND_BP;
	return true;
}

/* Only the innermost function, as vfork does, can have taken its return address off the stack. */
static inline bool leave_frame(struct walk *walk, const struct unwind_rule *rule, bool is_innermost)
{
	if (rule->kind == UNWIND_UNKNOWN)
		return follow_frame_pointer(walk, rule->has_frame_pointer && !is_innermost);
	uint64_t before = walk->registers.values[UNWIND_SP];
	if (!unwind_rule_apply(rule, &walk->memory, &walk->registers))
		return false;
	uint64_t after = walk->registers.values[UNWIND_SP];
	return after != before || is_innermost;
}

static void add_callers(struct walk *walk, const struct unwind_rule *rule, struct call_path *path)
{
	/* Frames beyond one without CFI or frame pointer count only if they reach the entry point.
	 */
	size_t certain = SIZE_MAX;
	bool is_innermost = true;
	while (rule && rule->kind != UNWIND_OUTERMOST && path->count + 2 <= CALL_PATH_MAX) {
		if (rule->kind == UNWIND_UNKNOWN || infer_frame_pointer(walk, rule))
			certain = MIN(certain, path->count);
		if (!leave_frame(walk, rule, is_innermost))
			break;
		uint64_t address = walk->registers.values[UNWIND_IP];
		is_innermost = rule->kind == UNWIND_SIGNAL;
		rule = is_innermost ? rule_at(walk, address) : rule_for_return(walk, address);
		if (!rule)
			break;
		if (is_innermost)
			path->addresses[path->count++] = PERF_CONTEXT_USER;
		path->addresses[path->count++] = address;
	}
	path->is_complete = rule && rule->kind == UNWIND_OUTERMOST;
	if (!path->is_complete)
		path->count = MIN(path->count, certain);
}

void stack_walk(const struct code_map *map, const struct user_state *user,
		enum stack_walk_origin origin, struct call_path *ret)
{
	const struct memory_copy *stack = &user->copies[0];
	struct walk walk = {
		.map = map,
		.user = user,
		.memory = { stack->address, stack->bytes, stack->size, read_elsewhere, user },
		.registers.known = user->known_registers,
		.is_32_bit = user->is_32_bit,
	};
	memcpy(walk.registers.values, user->registers, sizeof(user->registers));
	uint64_t address = user->registers[USER_IP];
	ret->addresses[0] = address;
	ret->count = 1;
	ret->is_complete = false;
	if (user->known_registers >> USER_SP & 1)
		add_callers(&walk, rule_at(&walk, address - (origin == STACK_WALK_FROM_SYSCALL)),
			    ret);
}

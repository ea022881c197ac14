/*
 * A fragment runs on through conditional branches that are not taken, and counts them. The branch
 * that leaves it writes them all with one store.
 *
 * Every call, indirect branch and backward branch checks for room, as does a branch out of its
 * CHECK_BLOCK. So between checks a thread stages at most a byte for every two of a block, once for
 * each entry of its return stack.
 */
#include "runtime/translator.h"

#include "runtime/entry.h"
#include "runtime/sites.h"
#include "runtime/stack_moves.h"
#include "runtime/system.h"
#include "runtime/x86.h"

enum {
	POPF = 0x9d,
	LEAVE = 0xc9,
	CHECK_BLOCK = 1024,
	/* Within reach of a one-byte displacement. */
	COMPARED_MAX = 128 - X86_SIZE_MAX,
};

_Static_assert(STAGED_LIMIT + RETURN_STACK_SIZE * (CHECK_BLOCK + FRAGMENT_SOURCE_MAX) / 2 <
		       THREAD_REGISTERS,
	       "the staged trace can overflow");

struct translation {
	struct emitter *emitter;
	const struct fragment_source *source;
	const uint32_t *indirect_table;
	/* The instruction at hand. */
	uint64_t pc;
	const uint8_t *bytes;
	struct x86_instruction instruction;
	unsigned pending;
	/* The latest mark is a MARK_COPIES that reaches up to it. */
	bool is_copying;
	/* The bytes before this address have been compared. */
	uint64_t compared_end;
	bool may_check_alignment;
};

static void add_mark(struct translation *t, enum mark_kind kind, unsigned spilled)
{
	if (kind == MARK_COPIES && t->is_copying)
		return;
	t->is_copying = kind == MARK_COPIES;
	((struct mark *)RUNTIME_MARKS)[setup()->mark_count] =
		(struct mark){ t->pc, address_of(t->emitter->code), (uint16_t)spilled,
			       (uint8_t)t->pending, (uint8_t)kind };
	STORE(setup()->mark_count, setup()->mark_count + 1);
}

static void begin_sequence(struct translation *t, unsigned spilled)
{
	add_mark(t, MARK_SEQUENCE, spilled);
	for (unsigned left = spilled; left; left &= left - 1)
		emit_spill(t->emitter, (unsigned)__builtin_ctz(left));
}

static uint64_t next_pc(const struct translation *t)
{
	return t->pc + t->instruction.size;
}

/* Of a relative branch or operand. */
static uint64_t target_of(const struct translation *t)
{
	return next_pc(t) + (uint64_t)(int64_t)t->instruction.displacement;
}

static uint8_t *copy_bytes(struct emitter *emitter, const uint8_t *bytes, size_t size)
{
	uint8_t *copy = emitter->code;
	for (size_t i = 0; i < size; i++)
		((volatile uint8_t *)copy)[i] = bytes[i];
	emitter->code += size;
	return copy;
}

/* No instruction with a memory operand uses rsi or rdi unasked, nor rbx beside two named ones. */
static unsigned choose_scratch(const struct translation *t)
{
	unsigned used = 1U << (t->bytes[t->instruction.modrm_at] >> 3 & 7);
	if (t->instruction.encoding != X86_LEGACY)
		used |= 1U << (t->instruction.second_register & 7);
	if (!(used & 1U << RSI))
		return RSI;
	return used & 1U << RDI ? RBX : RDI;
}

/* Copies the instruction with 0(%base) in place of its rip-relative operand. */
static void copy_with_base(struct translation *t, unsigned base)
{
	const struct x86_instruction *instruction = &t->instruction;
	uint8_t *copy = copy_bytes(t->emitter, t->bytes, instruction->size);
	uint8_t *modrm = copy + instruction->modrm_at;
	*modrm = 0x80 | (*modrm & 0x38) | (base & 7);
	__builtin_memset(modrm + 1, 0, 4);
	uint8_t *extension = copy + instruction->prefixes_end + 1;
	if (instruction->rex)
		extension[-2] = (instruction->rex & ~X86_REX_B) | base >> 3;
	/* VEX and EVEX hold that bit inverted, and EVEX has another. */
	if (instruction->encoding >= X86_VEX3)
		*extension |= 0x20;
	if (instruction->encoding == X86_EVEX)
		*extension &= ~0x08;
}

/* For an operand that the cache cannot reach. */
static void translate_far_operand(struct translation *t)
{
	const struct x86_instruction *instruction = &t->instruction;
	unsigned named = (t->bytes[instruction->modrm_at] >> 3 & 7) | (instruction->rex & X86_REX_R)
									      << 1;
	bool is_simple = !instruction->map && instruction->prefixes_end == !!instruction->rex;
	if (is_simple && instruction->opcode == 0x8d && instruction->rex & X86_REX_W) {
		add_mark(t, MARK_SEQUENCE, 0);
		emit_constant(t->emitter, named, target_of(t));
		return;
	}
	/* A load can address with its own register, unless that would need a SIB byte. */
	bool is_load = is_simple && instruction->opcode == 0x8b && (named & 7) != RSP;
	unsigned scratch = is_load ? named : choose_scratch(t);
	begin_sequence(t, 1U << scratch);
	emit_constant(t->emitter, scratch, target_of(t));
	copy_with_base(t, scratch);
	if (!is_load)
		emit_restore(t->emitter, scratch);
}

static void translate_plain(struct translation *t)
{
	const struct x86_instruction *instruction = &t->instruction;
	int64_t distance = (int64_t)target_of(t) - address_of(t->emitter->code + instruction->size);
	if (instruction->is_rip_relative && distance != (int32_t)distance) {
		translate_far_operand(t);
		return;
	}
	add_mark(t, MARK_COPIES, 0);
	uint8_t *copy = copy_bytes(t->emitter, t->bytes, instruction->size);
	if (instruction->is_rip_relative)
		__builtin_memcpy(copy + instruction->modrm_at + 1, &distance, 4);
}

static enum reach reach_of(const struct translation *t, uint64_t target)
{
	if (target <= t->pc)
		return t->pc - target < FRAGMENT_SOURCE_MAX ? REACH_LOOP : REACH_FAR;
	return target / CHECK_BLOCK == t->source->pc / CHECK_BLOCK ? REACH_NEAR : REACH_FAR;
}

static void translate_condition(struct translation *t)
{
	const struct exit exit = { target_of(t), 0, EXIT_TAKEN, (uint8_t)t->pending,
				   reach_of(t, target_of(t)) };
	add_mark(t, MARK_COPIES, 0);
	if (t->instruction.kind == X86_CONDITION) {
		emit_link(t->emitter, 0x800f | (t->instruction.opcode & 15) << 8, 2, exit);
	} else {
		/* It jumps over a short jump, which jumps over the long one. */
		add_mark(t, MARK_SEQUENCE, 0);
		emit_bytes(t->emitter, 0x67, t->instruction.has_address_size);
		emit_bytes(t->emitter, t->instruction.opcode | 0xeb0200, 4);
		uint8_t *taken = t->emitter->code;
		emit_link(t->emitter, 0xe9, 1, exit);
		taken[-1] = (uint8_t)(t->emitter->code - taken);
	}
	t->pending++;
	t->is_copying = false;
}

static void translate_jump(struct translation *t, uint64_t target, bool checks)
{
	add_mark(t, MARK_SEQUENCE, 0);
	emit_direct_jump(t->emitter, packets_of_conditions(t->pending, false), checks, target);
}

/* Loads the operand of an indirect branch into rax. */
static void load_target(struct translation *t)
{
	const struct x86_instruction *instruction = &t->instruction;
	if (instruction->is_rip_relative)
		emit_constant(t->emitter, RAX, target_of(t));
	emit_bytes(t->emitter, 0x64, instruction->has_fs);
	emit_bytes(t->emitter, 0x67, instruction->has_address_size);
	if (instruction->is_rip_relative) {
		emit_bytes(t->emitter, 0x008b48, 3);
		return;
	}
	emit_bytes(t->emitter, 0x8b48 | (instruction->rex & (X86_REX_X | X86_REX_B)), 2);
	*copy_bytes(t->emitter, t->bytes + instruction->modrm_at,
		    instruction->size - instruction->modrm_at) &= 0xc7;
}

static void translate_indirect(struct translation *t, uint64_t return_address)
{
	begin_sequence(t, 1U << RAX | 1U << RCX);
	load_target(t);
	if (return_address)
		emit_push(t->emitter, return_address);
	emit_indirect_branch(t->emitter, t->pending, return_address, t->indirect_table);
}

static void translate_return(struct translation *t)
{
	begin_sequence(t, 1U << RAX | 1U << RCX);
	emit_bytes(t->emitter, 0x58, 1); /* pop %rax */
	/* lea displacement(%rsp), %rsp */
	if (t->instruction.displacement)
		emit_bytes(t->emitter, 0x24a48d48 | (uint64_t)t->instruction.displacement << 32, 8);
	emit_return(t->emitter, t->pending);
}

static void hand_to_runtime(struct translation *t, enum exit_kind kind, unsigned detail)
{
	const struct exit exit = { t->pc, 0, kind, (uint8_t)t->pending, (uint8_t)detail };
	add_mark(t, MARK_SEQUENCE, 0);
	emit_jump(t->emitter, emit_exit(t->emitter, exit, runtime_enter));
}

static bool is_popf(const struct x86_instruction *instruction)
{
	return !instruction->map && instruction->opcode == POPF;
}

/* If it sets the trap flag, the first trap comes after the nop, and is the tracer's to take. */
static void translate_popf(struct translation *t)
{
	add_mark(t, MARK_SEQUENCE, 0);
	copy_bytes(t->emitter, t->bytes, t->instruction.size);
	emit_bytes(t->emitter, 0x90, 1);
}

static size_t bytes_left(const struct translation *t)
{
	return t->source->size - (t->pc - t->source->pc);
}

/* `leave`, or a `mov` or `lea` from rbp to rsp. */
static bool ends_frame(const struct x86_instruction *instruction, const uint8_t *bytes)
{
	uint8_t modrm = bytes[instruction->modrm_at];
	return !instruction->map &&
	       (instruction->opcode == LEAVE ||
		(instruction->rex == 0x48 &&
		 ((instruction->opcode == 0x89 && modrm == 0xec) ||
		  ((instruction->opcode == 0x8b || instruction->opcode == 0x8d) &&
		   (modrm & 0x3f) == 0x25))));
}

/* A switch runs straight on to its return or jump. After alloca, the frame is ended first. */
static bool leads_to_switch(const struct translation *t)
{
	for (size_t at = t->instruction.size; at < bytes_left(t);) {
		struct x86_instruction next = x86_decode(t->bytes + at, bytes_left(t) - at);
		if (next.kind != X86_PLAIN)
			return next.kind == X86_RETURN || next.kind == X86_INDIRECT_JUMP;
		if (ends_frame(&next, t->bytes + at))
			return false;
		at += next.size;
	}
	return false;
}

/* False, with nothing emitted, unless the stack pointer is to be recorded here. */
static bool translate_stack_move(struct translation *t)
{
	enum stack_move move = stack_move_of(t->bytes, t->instruction.size, bytes_left(t));
	if (!move || (move == STACK_MOVE_COPY && !leads_to_switch(t)))
		return false;
	add_mark(t, MARK_SEQUENCE, 0);
	emit_stack_pointer_copy(t->emitter);
	translate_plain(t);
	struct translation after = *t;
	after.pc = next_pc(t);
	hand_to_runtime(&after, EXIT_STACK_MOVE, move);
	return true;
}

/* False if it ends the fragment. */
static bool translate_instruction(struct translation *t)
{
	switch ((enum x86_kind)t->instruction.kind) {
	case X86_PLAIN:
		if (translate_stack_move(t))
			break;
		if (is_popf(&t->instruction))
			translate_popf(t);
		else
			translate_plain(t);
		return true;
	case X86_CONDITION:
	case X86_SHORT_CONDITION:
		translate_condition(t);
		return true;
	case X86_JUMP:
		translate_jump(t, target_of(t), reach_of(t, target_of(t)));
		break;
	case X86_CALL:
		begin_sequence(t, 1U << RCX);
		emit_push(t->emitter, next_pc(t));
		emit_direct_call(t->emitter, t->pending, target_of(t), next_pc(t));
		break;
	case X86_INDIRECT_JUMP:
	case X86_INDIRECT_CALL:
		translate_indirect(t, t->instruction.kind == X86_INDIRECT_CALL ? next_pc(t) : 0);
		break;
	case X86_RETURN:
		translate_return(t);
		break;
	case X86_SYSCALL:
	case X86_INT_80:
		hand_to_runtime(t, t->instruction.kind == X86_SYSCALL ? EXIT_SYSCALL : EXIT_INT_80,
				t->instruction.size);
		break;
	case X86_TRAP:
	case X86_CUT:
		hand_to_runtime(t, EXIT_TRAP, 0);
		break;
	case X86_USES_GS:
		hand_to_runtime(t, EXIT_LEAVE, LEAVE_GS);
		break;
	case X86_FAR_BRANCH:
		hand_to_runtime(t, EXIT_LEAVE, LEAVE_FAR_BRANCH);
		break;
	case X86_TRANSACTION:
		hand_to_runtime(t, EXIT_LEAVE, LEAVE_TRANSACTION);
		break;
	case X86_UNKNOWN:
		hand_to_runtime(t, EXIT_LEAVE, LEAVE_UNKNOWN_INSTRUCTION);
		break;
	}
	return false;
}

/* False if the instruction at this offset belongs to the next fragment. */
static bool decode_at(const struct fragment_source *source, size_t offset,
		      struct x86_instruction *ret)
{
	*ret = x86_decode(source->bytes + offset, source->size - offset);
	return !offset ||
	       (ret->kind != X86_CUT && page_of(source->pc + offset) == page_of(source->pc));
}

/* Compares the code up to the next branch, or the next store, which may change what follows it. */
static void compare_ahead(struct translation *t)
{
	size_t offset = t->pc - t->source->pc, size = 0;
	struct x86_instruction next;
	for (bool goes_on = true; goes_on && decode_at(t->source, offset + size, &next);) {
		goes_on = next.kind == X86_PLAIN && !x86_may_store(&next, t->bytes + size) &&
			  size + next.size <= COMPARED_MAX;
		size = MIN(size + next.size, t->source->size - offset);
	}
	add_mark(t, MARK_CHECK, 1U << RAX | 1U << RCX);
	emit_comparison(
		t->emitter, t->pc, t->bytes, size, t->may_check_alignment,
		(struct exit){ t->pc, (uint32_t)offset, EXIT_CHANGED, (uint8_t)t->pending });
	t->compared_end = t->pc + size;
}

/* Such a jump needs no code: the fragment goes on at its target. */
static bool is_short_skip(const struct translation *t)
{
	return t->instruction.kind == X86_JUMP && t->instruction.displacement >= 0 &&
	       target_of(t) - t->source->pc < t->source->size;
}

/* The runtime sends the thread on to the code after this jump. */
static void translate_site(struct translation *t, union site_word wanted)
{
	const struct exit exit = { t->pc, wanted.bits, EXIT_SITE };
	add_mark(t, MARK_SEQUENCE, 0);
	emit_jump(t->emitter, emit_exit(t->emitter, exit, runtime_enter));
}

size_t translate(struct emitter *emitter, const struct fragment_source *source,
		 const uint32_t *indirect_table)
{
	struct translation t = { emitter,	 source,
				 indirect_table, source->pc,
				 source->bytes,	 .may_check_alignment = source->checks_alignment };
	union site_word wanted = sites_find(t.pc);
	if (wanted.bits)
		translate_site(&t, wanted);
	/* A thread must restart its trace before it runs code that was saved after that began. */
	if (source->is_changeable) {
		add_mark(&t, MARK_SEQUENCE, 0);
		emit_poll(emitter, t.pc);
	}
	while (t.pending < PENDING_MAX && decode_at(source, t.pc - source->pc, &t.instruction)) {
		if (t.pc != source->pc && sites_find(t.pc).bits)
			break;
		if (source->is_changeable && t.pc >= t.compared_end)
			compare_ahead(&t);
		if (is_short_skip(&t)) {
			t.bytes += target_of(&t) - t.pc;
			t.pc = target_of(&t);
			t.is_copying = false;
			continue;
		}
		if (!translate_instruction(&t))
			return MIN(next_pc(&t) - source->pc, source->size);
		t.may_check_alignment |= is_popf(&t.instruction);
		t.pc += t.instruction.size;
		t.bytes += t.instruction.size;
	}
	translate_jump(&t, t.pc, t.pc / CHECK_BLOCK != source->pc / CHECK_BLOCK);
	return t.pc - source->pc;
}

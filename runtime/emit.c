#include "runtime/emit.h"

#include "runtime/entry.h"
#include "runtime/system.h"

#define MEMBER(name) offsetof(struct runtime_thread, name)

enum {
	GS = 0x65,
	JMP = 0xe9,
	JRCXZ = 0xe3,
	JUMP_SIZE = 5,
	/* A processor fetches code in aligned blocks of at least this size. */
	FETCH_BLOCK = 32,
	CACHE_LINE = 64,
};

_Static_assert(MEMBER(staged) == 0, "packets are stored at %gs:(%rcx)");

/* An instruction whose memory operand is %gs:offset. `opcode` includes any REX prefix. */
static void emit_member(struct emitter *emitter, uint32_t opcode, size_t size, unsigned gpr,
			size_t offset)
{
	emit_bytes(emitter, GS | opcode << 8, 1 + size);
	emit_bytes(emitter, 0x2504 | (gpr & 7) << 3 | offset << 16, 6);
}

static void emit_store(struct emitter *emitter, unsigned gpr, size_t offset)
{
	emit_member(emitter, gpr < 8 ? 0x8948 : 0x894c, 2, gpr, offset);
}

static void emit_load(struct emitter *emitter, unsigned gpr, size_t offset)
{
	emit_member(emitter, gpr < 8 ? 0x8b48 : 0x8b4c, 2, gpr, offset);
}

void emit_spill(struct emitter *emitter, unsigned gpr)
{
	emit_store(emitter, gpr, MEMBER(registers) + gpr * sizeof(uint64_t));
}

void emit_restore(struct emitter *emitter, unsigned gpr)
{
	emit_load(emitter, gpr, MEMBER(registers) + gpr * sizeof(uint64_t));
}

void emit_stack_pointer_copy(struct emitter *emitter)
{
	emit_store(emitter, RSP, MEMBER(earlier_stack_pointer));
}

void emit_constant(struct emitter *emitter, unsigned gpr, uint64_t value)
{
	emit_bytes(emitter, 0xb848 | gpr >> 3 | (gpr & 7) << 8, 2);
	emit_bytes(emitter, value, 8);
}

static void emit_offset_to(struct emitter *emitter, uint32_t target)
{
	emit_bytes(emitter, target - address_of(emitter->code + 4), 4);
}

void emit_jump(struct emitter *emitter, uint32_t target)
{
	emit_bytes(emitter, JMP, 1);
	emit_offset_to(emitter, target);
}

/* How far `size` bytes at `address` must move to lie in one block. */
static size_t misalignment(const uint8_t *address, size_t size)
{
	size_t left = FETCH_BLOCK - address_of(address) % FETCH_BLOCK;
	return left < size ? left : 0;
}

static void emit_nop(struct emitter *emitter, size_t size)
{
	static const uint32_t nops[] = { 0, 0x90, 0x9066, 0x001f0f, 0x00401f0f };
	emit_bytes(emitter, nops[size], size);
}

void emit_align_for_patch(struct emitter *emitter, size_t size)
{
	emit_nop(emitter, misalignment(emitter->code, size));
}

uint32_t emit_exit(struct emitter *emitter, struct exit exit, const char *way_in)
{
	uint8_t *start = emitter->exits;
	struct emitter cold = { start };
	emit_member(&cold, 0xc7, 1, 0, MEMBER(exit));
	emit_bytes(&cold, address_of(start + EXIT_CODE_SIZE), 4);
	emit_jump(&cold, address_of(way_in));
	*(struct exit *)cold.code = exit;
	emitter->exits = cold.code + sizeof(exit);
	return address_of(start);
}

void emit_link(struct emitter *emitter, uint32_t opcode, size_t size, struct exit exit)
{
	/* Prefixes that mean nothing, since a nop would part a comparison from its branch. */
	emit_bytes(emitter, 0x2e2e2e, misalignment(emitter->code + size, 4));
	emit_bytes(emitter, opcode, size);
	exit.link = address_of(emitter->code);
	emit_offset_to(emitter, emit_exit(emitter, exit, runtime_enter));
}

/* Leaves the new size of the staged trace in ecx. A TIP takes its address from rax. */
static void emit_packets(struct emitter *emitter, struct packets packets, bool ends_with_tip)
{
	emit_member(emitter, 0x8b, 1, RCX, MEMBER(staged_size));
	if (ends_with_tip)
		packets = packets_add(packets, PACKET_TIP);
	/* mov $bytes, %gs:(%rcx) */
	if (packets.size == 1)
		emit_bytes(emitter, 0x01c665 | (uint64_t)packets.bytes << 24, 4);
	else
		emit_bytes(emitter, 0x01c765 | (uint64_t)packets.bytes << 24, 7);
	if (ends_with_tip) {
		/* mov %rax, %gs:size(%rcx) */
		emit_bytes(emitter, 0x41894865, 4);
		emit_bytes(emitter, packets.size, 1);
		packets.size += PACKET_TIP_SIZE - 1;
	}
	/* lea size(%rcx), %ecx */
	emit_bytes(emitter, 0x498d | packets.size << 16, 3);
	emit_member(emitter, 0x89, 1, RCX, MEMBER(staged_size));
}

/* For --timing=fine: the pending branches, and then a TSC packet. Returns what is left pending. */
static unsigned emit_time_stamp(struct emitter *emitter, unsigned pending)
{
	if (!setup()->stamps_calls)
		return pending;
	struct packets packets = packets_add(packets_of_conditions(pending, false), PACKET_TSC);
	emit_store(emitter, RAX, MEMBER(stamp_spills[0]));
	emit_store(emitter, RDX, MEMBER(stamp_spills[1]));
	emit_bytes(emitter, 0x310f, 2); /* rdtsc */
	emit_member(emitter, 0x8b, 1, RCX, MEMBER(staged_size));
	emit_bytes(emitter, 0x01c765 | (uint64_t)packets.bytes << 24, 7);
	/* mov %eax, %gs:size(%rcx); mov %edx, %gs:size+4(%rcx); lea size+7(%rcx), %ecx */
	emit_bytes(emitter, 0x418965 | packets.size << 24, 4);
	emit_bytes(emitter, 0x518965 | (packets.size + 4) << 24, 4);
	emit_bytes(emitter, 0x498d | (packets.size + PACKET_TSC_SIZE - 1) << 16, 3);
	emit_member(emitter, 0x89, 1, RCX, MEMBER(staged_size));
	emit_load(emitter, RAX, MEMBER(stamp_spills[0]));
	emit_load(emitter, RDX, MEMBER(stamp_spills[1]));
	return 0;
}

/* Ends in a jrcxz that is taken if there is no room. Returns the address past that, for `aim`. */
static uint8_t *emit_room_check(struct emitter *emitter, bool ecx_has_size)
{
	if (ecx_has_size)
		emit_bytes(emitter, 0xcdb60f, 3); /* movzbl %ch, %ecx */
	else
		emit_member(emitter, 0xb60f, 2, RCX, MEMBER(staged_size) + 1);
	/* movzbl %gs:room(%rcx), %ecx */
	emit_bytes(emitter, 0x89b60f65 | MEMBER(room) << 32, 8);
	emit_bytes(emitter, JRCXZ, 2);
	return emitter->code;
}

static void aim(uint8_t *short_jump_end, const uint8_t *target)
{
	short_jump_end[-1] = (uint8_t)(target - short_jump_end);
}

static void emit_jump_to_poll(struct emitter *emitter, uint64_t pc)
{
	emit_jump(emitter, emit_exit(emitter, (struct exit){ pc, .kind = EXIT_POLL },
				     runtime_enter_with_rcx_saved));
}

/* With rcx spilled. Returns what emit_room_check did, or NULL. */
static uint8_t *emit_edge(struct emitter *emitter, struct packets packets, bool checks)
{
	if (packets.size)
		emit_packets(emitter, packets, false);
	uint8_t *check = checks ? emit_room_check(emitter, packets.size) : NULL;
	emit_restore(emitter, RCX);
	return check;
}

static void emit_jump_after_edge(struct emitter *emitter, uint8_t *check, uint64_t target)
{
	emit_link(emitter, JMP, 1, (struct exit){ target, .kind = EXIT_JUMP });
	if (!check)
		return;
	aim(check, emitter->code);
	emit_jump_to_poll(emitter, target);
}

void emit_direct_jump(struct emitter *emitter, struct packets packets, bool checks, uint64_t target)
{
	uint8_t *check = NULL;
	if (packets.size || checks) {
		emit_spill(emitter, RCX);
		check = emit_edge(emitter, packets, checks);
	}
	emit_jump_after_edge(emitter, check, target);
}

uint32_t emit_taken_branch(struct emitter *emitter, struct packets packets, bool checks,
			   uint64_t target)
{
	const uint8_t *no_room = emitter->code;
	if (checks)
		emit_jump_to_poll(emitter, target);
	uint32_t start = address_of(emitter->code);
	emit_spill(emitter, RCX);
	uint8_t *check = emit_edge(emitter, packets, checks);
	if (check)
		aim(check, no_room);
	return start;
}

void emit_poll(struct emitter *emitter, uint64_t pc)
{
	emit_spill(emitter, RCX);
	emit_room_check(emitter, false)[-1] = 2;
	emit_bytes(emitter, 0xeb | JUMP_SIZE << 8, 2);
	emit_jump_to_poll(emitter, pc);
	emit_restore(emitter, RCX);
}

static void emit_flags_back(struct emitter *emitter)
{
	emit_bytes(emitter, 0x9e7f04, 3); /* add $0x7f, %al; sahf */
	emit_restore(emitter, RAX);
	emit_restore(emitter, RCX);
}

void emit_comparison(struct emitter *emitter, uint64_t pc, const uint8_t *bytes, size_t size,
		     bool by_bytes, struct exit changed)
{
	struct emitter cold = { emitter->exits };
	uint32_t differs = address_of(cold.code);
	emit_flags_back(&cold);
	emitter->exits = cold.code;
	emit_exit(emitter, changed, runtime_enter);

	emit_spill(emitter, RCX);
	emit_spill(emitter, RAX);
	emit_constant(emitter, RCX, pc);
	emit_bytes(emitter, 0xc0900f9f, 4); /* lahf; seto %al */
	size_t width = size < 4 || by_bytes ? 1 : 4;
	for (size_t done = 0; done < size; done += width) {
		uint64_t at = MIN(done, size - width);
		uint32_t expected = 0;
		for (size_t i = 0; i < width; i++)
			expected |= (uint32_t)bytes[at + i] << 8 * i;
		/* cmp $expected, at(%rcx); jne */
		emit_bytes(emitter,
			   (width == 4 ? 0x7981 : 0x7980) | at << 16 | (uint64_t)expected << 24,
			   3 + width);
		emit_bytes(emitter, 0x850f, 2);
		emit_offset_to(emitter, differs);
	}
	emit_flags_back(emitter);
}

void emit_push(struct emitter *emitter, uint64_t value)
{
	if (value <= INT32_MAX) {
		emit_bytes(emitter, 0x68 | value << 8, 5);
		return;
	}
	emit_constant(emitter, RCX, value);
	emit_bytes(emitter, 0x51, 1);
}

/* The 64th call in a row wraps the top to the empty stack, so a decoder's stack always suffices. */
static void emit_return_entry(struct emitter *emitter, uint64_t return_address)
{
	enum { OFFSET_OF_IMMEDIATE = 7 };
	emit_member(emitter, 0xb60f, 2, RCX, MEMBER(return_top));
	/* movl $exit, %gs:returns+4(%rcx) */
	emit_nop(emitter, misalignment(emitter->code + OFFSET_OF_IMMEDIATE, 4));
	emit_bytes(emitter, 0x81c765 | MEMBER(returns[1]) << 24, OFFSET_OF_IMMEDIATE);
	const struct exit exit = { return_address, address_of(emitter->code), EXIT_RETURN };
	emit_bytes(emitter, emit_exit(emitter, exit, runtime_enter_with_target), 4);
	emit_bytes(emitter, 0x04498d, 3); /* lea 4(%rcx), %ecx */
	emit_member(emitter, 0x88, 1, RCX, MEMBER(return_top));
}

void emit_direct_call(struct emitter *emitter, unsigned pending, uint64_t target,
		      uint64_t return_address)
{
	/* A call of the next instruction only finds its own address, and PT expects no return. */
	if (target != return_address)
		emit_return_entry(emitter, return_address);
	pending = emit_time_stamp(emitter, pending);
	emit_jump_after_edge(
		emitter, emit_edge(emitter, packets_of_conditions(pending, false), true), target);
}

void emit_indirect_branch(struct emitter *emitter, unsigned pending, uint64_t return_address,
			  const uint32_t *table)
{
	if (return_address) {
		emit_return_entry(emitter, return_address);
		pending = emit_time_stamp(emitter, pending);
	}
	emit_packets(emitter, packets_of_conditions(pending, false), true);
	uint8_t *check = emit_room_check(emitter, true);
	/* movzwl %ax, %ecx; mov table(,%rcx,4), %ecx; lea look_up(%rcx), %ecx; jmp *%rcx */
	emit_bytes(emitter, 0xc8b70f, 3);
	emit_bytes(emitter, 0x8d0c8b | (uint64_t)address_of(table) << 24, 7);
	aim(check, emitter->code);
	emit_bytes(emitter, 0x898d | (uint64_t)address_of(runtime_look_up) << 16, 6);
	emit_bytes(emitter, 0xe1ff, 2);
}

/* It is written as compressed, and the runtime corrects that if the target test fails. */
void emit_return(struct emitter *emitter, unsigned pending)
{
	pending = emit_time_stamp(emitter, pending);
	emit_packets(emitter, packets_of_conditions(pending, true), false);
	emit_member(emitter, 0xb60f, 2, RCX, MEMBER(return_top));
	emit_bytes(emitter, 0xfc498d, 3); /* lea -4(%rcx), %ecx */
	emit_member(emitter, 0x88, 1, RCX, MEMBER(return_top));
	/* mov %gs:returns+4(%ecx), %ecx; the address wraps to the first entry if ecx is -4 */
	emit_bytes(emitter, 0x898b6765 | MEMBER(returns[1]) << 32, 8);
	emit_bytes(emitter, 0xe1ff, 2); /* jmp *%rcx */
}

void emit_target_test(struct emitter *emitter, uint64_t pc, uint32_t otherwise)
{
	if (pc <= INT32_MAX) {
		/* lea -pc(%rax), %rcx */
		emit_bytes(emitter, 0x888d48 | -pc << 24, 7);
	} else {
		emit_constant(emitter, RCX, -pc);
		emit_bytes(emitter, 0x080c8d48, 4); /* lea (%rax,%rcx), %rcx */
	}
	emit_bytes(emitter, JRCXZ | JUMP_SIZE << 8, 2);
	emit_jump(emitter, otherwise);
	emit_restore(emitter, RAX);
	emit_restore(emitter, RCX);
}

void patch_bytes(uint32_t address, uint64_t bytes, size_t size)
{
	/* One store is atomic if it stays in a cache line. */
	typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));
	size_t skipped = address % CACHE_LINE > CACHE_LINE - 8 ? 8 - size : 0;
	volatile unaligned_word *word = (void *)(address - skipped);
	uint64_t mask = ((UINT64_C(1) << 8 * size) - 1) << 8 * skipped;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*word = (*word & ~mask) | (bytes << 8 * skipped & mask);
}

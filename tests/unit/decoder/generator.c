#include "tests/unit/decoder/generator.h"

enum {
	FUNCTIONS = BENCH_CODE_SIZE / BENCH_OWNER_SIZE,
	/* Every instruction is padded to a slot, so that any slot can be a target. */
	SLOT_SIZE = 16,
	SLOTS = BENCH_OWNER_SIZE / SLOT_SIZE,
	HARDWARE_STACK = 64,
	MAX_DEFERRED = 3,
};

enum operation { NOP, CONDITION, JUMP, CALL, INDIRECT_CALL, INDIRECT_JUMP, SYSCALL, RETURN };

static const struct {
	uint8_t opcode[2];
	uint8_t size;
	bool is_direct;
} encodings[] = {
	[NOP] = { { 0x90 }, 1 },
	[CONDITION] = { { 0x0f, 0x85 }, 6, true },
	[JUMP] = { { 0xe9 }, 5, true },
	[CALL] = { { 0xe8 }, 5, true },
	[INDIRECT_CALL] = { { 0xff, 0xd0 }, 2 },
	[INDIRECT_JUMP] = { { 0xff, 0xe0 }, 2 },
	[SYSCALL] = { { 0x0f, 0x05 }, 2 },
	[RETURN] = { { 0xc3 }, 1 },
};

struct slot {
	enum operation operation;
	unsigned target;
};

struct generator {
	struct bench *bench;
	GRand *random;
	struct generator_options options;
	struct slot slots[FUNCTIONS * SLOTS];
	GArray *truth;
	/* The program's own stack. */
	unsigned stack[GENERATOR_MAX_STEPS];
	unsigned depth;
	/* The calls that no return has popped, and how many of the last the processor remembers. */
	unsigned calls[GENERATOR_MAX_STEPS];
	unsigned call_count, remembered;
	struct pt_packet_tnt tnt;
	uint64_t deferred[MAX_DEFERRED];
	unsigned deferred_count;
	uint64_t tsc, last_cyc, last_mtc;
};

static unsigned below(struct generator *generator, unsigned limit)
{
	return (unsigned)g_rand_int_range(generator->random, 0, (int)limit);
}

/* Direct branches other than conditions go forwards, so nothing loops without trace. */
static struct slot invent_slot(struct generator *generator, unsigned index)
{
	static const enum operation mix[] = { NOP,	 NOP,		CONDITION,     CONDITION,
					      CONDITION, CONDITION,	CONDITION,     JUMP,
					      CALL,	 INDIRECT_CALL, INDIRECT_JUMP, RETURN,
					      RETURN };
	unsigned function = index / SLOTS;
	enum operation operation =
		below(generator, 100) ? mix[below(generator, G_N_ELEMENTS(mix))] : SYSCALL;

	if (index % SLOTS == SLOTS - 1 ||
	    (function == FUNCTIONS - 1 && encodings[operation].is_direct))
		return (struct slot){ RETURN };
	if (!encodings[operation].is_direct)
		return (struct slot){ operation };
	if (operation == CALL || !below(generator, 6))
		return (struct slot){ operation,
				      (function + 1 + below(generator, FUNCTIONS - 1 - function)) *
					      SLOTS };
	if (operation == JUMP)
		return (struct slot){ JUMP,
				      index + 1 + below(generator, SLOTS - 1 - index % SLOTS) };
	return (struct slot){ CONDITION, function * SLOTS + below(generator, SLOTS) };
}

/* The instruction comes last in its slot, after nops. */
static uint64_t instruction_offset(const struct generator *generator, unsigned index)
{
	return (index + 1) * SLOT_SIZE - encodings[generator->slots[index].operation].size;
}

static void write_program(struct generator *generator)
{
	for (unsigned index = 0; index < G_N_ELEMENTS(generator->slots); index++) {
		struct slot slot = generator->slots[index] = invent_slot(generator, index);
		uint8_t *bytes = generator->bench->code + instruction_offset(generator, index);
		size_t size = encodings[slot.operation].size;
		int32_t displacement = ((int)slot.target - (int)index - 1) * SLOT_SIZE;

		memcpy(bytes, encodings[slot.operation].opcode, MIN(size, 2U));
		if (encodings[slot.operation].is_direct)
			memcpy(bytes + size - sizeof(displacement), &displacement,
			       sizeof(displacement));
	}
}

static uint64_t address_of(const struct generator *generator, unsigned index)
{
	return generator->bench->base + (uint64_t)index * SLOT_SIZE;
}

static void record(struct generator *generator, struct branch branch)
{
	const struct bench *bench = generator->bench;

	branch.time = generator->tsc;
	branch.from_owner = bench_owner(bench, branch.from - bench->base);
	branch.to_owner = bench_owner(bench, branch.to - bench->base);
	if (branch.to && branch.to % BENCH_OWNER_SIZE == 0)
		branch.flags |= BRANCH_TO_ENTRY;
	if (branch.kind != BRANCH_JUMP || branch.from_owner != branch.to_owner)
		g_array_append_val(generator->truth, branch);
}

static void write_plain(struct generator *generator, enum pt_packet_type type)
{
	bench_write(generator->bench, (struct pt_packet){ .type = type });
}

static void write_cyc(struct generator *generator, uint64_t tsc)
{
	if (generator->options.timing != GENERATOR_CYC || tsc == generator->last_cyc)
		return;
	bench_write(generator->bench,
		    (struct pt_packet){ .type = ppt_cyc,
					.payload.cyc.value = tsc - generator->last_cyc });
	generator->last_cyc = tsc;
}

static void flush(struct generator *generator)
{
	if (generator->tnt.bit_size) {
		enum pt_packet_type type =
			generator->options.uses_long_tnt ? ppt_tnt_64 : ppt_tnt_8;

		bench_write(generator->bench,
			    (struct pt_packet){ .type = type, .payload.tnt = generator->tnt });
	}
	for (unsigned i = 0; i < generator->deferred_count; i++)
		bench_write_ip(generator->bench, ppt_tip, generator->deferred[i]);
	generator->tnt = (struct pt_packet_tnt){ 0 };
	generator->deferred_count = 0;
}

static void write_ip(struct generator *generator, enum pt_packet_type type, uint64_t ip)
{
	flush(generator);
	write_cyc(generator, generator->tsc);
	bench_write_ip(generator->bench, type, ip);
}

static void write_bit(struct generator *generator, bool bit)
{
	generator->tnt.payload = generator->tnt.payload << 1 | bit;
	if (++generator->tnt.bit_size == (generator->options.uses_long_tnt ? 47 : 6))
		flush(generator);
}

static void write_indirect(struct generator *generator, uint64_t target)
{
	if (generator->options.defers_tips && generator->tnt.bit_size &&
	    generator->deferred_count < MAX_DEFERRED)
		generator->deferred[generator->deferred_count++] = target;
	else
		write_ip(generator, ppt_tip, target);
}

static void write_timestamp(struct generator *generator)
{
	struct bench *bench = generator->bench;
	uint64_t tsc = generator->tsc;

	if (generator->options.timing == GENERATOR_UNTIMED)
		return;
	bench_write(bench, (struct pt_packet){ .type = ppt_tsc, .payload.tsc.tsc = tsc });
	if (generator->options.timing >= GENERATOR_MTC) {
		struct pt_packet_tma tma = { (uint16_t)(tsc / BENCH_TSC_PER_CRYSTAL),
					     tsc % BENCH_TSC_PER_CRYSTAL };

		bench_write(bench, (struct pt_packet){ .type = ppt_tma, .payload.tma = tma });
	}
	bench_write(bench,
		    (struct pt_packet){ .type = ppt_cbr, .payload.cbr.ratio = BENCH_BUS_RATIO });
	generator->last_cyc = tsc;
	generator->last_mtc = tsc / BENCH_TSC_PER_CRYSTAL >> BENCH_MTC_PERIOD;
}

static void pass_time(struct generator *generator, uint64_t ticks)
{
	generator->tsc += ticks;
	while (generator->options.timing >= GENERATOR_MTC &&
	       generator->last_mtc < generator->tsc / BENCH_TSC_PER_CRYSTAL >> BENCH_MTC_PERIOD) {
		flush(generator);
		write_cyc(generator,
			  (++generator->last_mtc << BENCH_MTC_PERIOD) * BENCH_TSC_PER_CRYSTAL);
		bench_write(generator->bench,
			    (struct pt_packet){ .type = ppt_mtc,
						.payload.mtc.ctc = (uint8_t)generator->last_mtc });
	}
}

static void write_mode(struct generator *generator)
{
	struct pt_packet_mode mode = { pt_mol_exec,
				       .bits.exec = pt_set_exec_mode(generator->options.is_32_bit
									     ? ptem_32bit
									     : ptem_64bit) };

	bench_write(generator->bench, (struct pt_packet){ .type = ppt_mode, .payload.mode = mode });
}

/* An address of 0 says that tracing is off. */
static void write_psb(struct generator *generator, uint64_t ip)
{
	flush(generator);
	write_plain(generator, ppt_psb);
	write_timestamp(generator);
	write_mode(generator);
	if (ip)
		bench_write_ip(generator->bench, ppt_fup, ip);
	write_plain(generator, ppt_psbend);
	generator->remembered = 0;
}

static uint8_t kernel_flag(const struct generator *generator)
{
	return generator->bench->config.has_kernel ? BRANCH_KERNEL_SKIPPED : 0;
}

static void visit_kernel(struct generator *generator, uint64_t resume)
{
	uint64_t kernel = kernel_flag(generator) ? UINT64_C(0xffffffff81000000) : 0;

	write_ip(generator, kernel ? ppt_tip : ppt_tip_pgd, kernel);
	for (unsigned i = kernel ? below(generator, 9) : 0; i > 0; i--)
		write_bit(generator, below(generator, 2));
	pass_time(generator, below(generator, 500));
	if (!below(generator, 10))
		write_psb(generator, kernel);
	flush(generator);
	if (generator->options.timing == GENERATOR_TSC)
		write_timestamp(generator);
	write_ip(generator, kernel ? ppt_tip : ppt_tip_pge, resume);
	record(generator, (struct branch){ .kind = BRANCH_ENABLE,
					   .to = resume,
					   .flags = kernel_flag(generator) });
}

static void push(struct generator *generator, unsigned index)
{
	generator->stack[generator->depth++] = index;
	generator->calls[generator->call_count++] = index;
	generator->remembered = MIN(generator->remembered + 1, (unsigned)HARDWARE_STACK);
}

static unsigned return_target(struct generator *generator)
{
	bool strays = generator->options.has_stray_returns && !below(generator, 4);
	unsigned anywhere = below(generator, FUNCTIONS) * SLOTS;

	if (!generator->depth)
		return anywhere;
	if (!strays)
		return generator->stack[--generator->depth];
	switch (below(generator, 8)) {
	case 0: /* push; ret */
		return anywhere;
	case 1: /* a return thunk, or the first return after a longjmp */
		generator->depth -= below(generator, MIN(generator->depth, 4U));
		return generator->stack[--generator->depth];
	default: /* a retpoline */
		generator->depth--;
		return anywhere;
	}
}

static unsigned run_return(struct generator *generator)
{
	unsigned next = return_target(generator);
	bool matches = false;

	if (generator->remembered) {
		generator->remembered--;
		matches = generator->calls[--generator->call_count] == next;
	}
	/* Nothing obliges a processor to compress a return that matches. */
	if (generator->options.has_stray_returns && !below(generator, 16))
		matches = false;
	if (generator->options.compresses_returns && matches)
		write_bit(generator, true);
	else
		write_ip(generator, ppt_tip, address_of(generator, next));
	return next;
}

/* Returns the next slot to run. */
static unsigned run_slot(struct generator *generator, unsigned index)
{
	struct slot slot = generator->slots[index];
	struct branch branch = { .from = generator->bench->base +
					 instruction_offset(generator, index),
				 .kind = BRANCH_JUMP };
	unsigned next = slot.target;

	if (slot.operation == CALL || slot.operation == INDIRECT_CALL) {
		branch.kind = BRANCH_CALL;
		branch.size = encodings[slot.operation].size;
		push(generator, index + 1);
	}
	switch (slot.operation) {
	case NOP:
		return index + 1;
	case SYSCALL:
		branch.kind = BRANCH_SYSCALL;
		branch.size = encodings[SYSCALL].size;
		branch.flags =
			kernel_flag(generator) | (generator->options.is_32_bit ? BRANCH_I386 : 0);
		record(generator, branch);
		visit_kernel(generator, address_of(generator, index + 1));
		return index + 1;
	case CONDITION:
		branch.flags = BRANCH_CONDITIONAL;
		next = below(generator, 2) ? next : index + 1;
		write_bit(generator, next != index + 1);
		break;
	case INDIRECT_CALL:
	case INDIRECT_JUMP:
		branch.flags = BRANCH_INDIRECT;
		next = below(generator, 2) ? below(generator, FUNCTIONS) * SLOTS
					   : index / SLOTS * SLOTS + below(generator, SLOTS);
		write_indirect(generator, address_of(generator, next));
		break;
	case RETURN:
		branch.kind = BRANCH_RETURN;
		next = run_return(generator);
		break;
	default:
		break;
	}
	branch.to = address_of(generator, next);
	record(generator, branch);
	return next;
}

static void maybe_disturb(struct generator *generator, unsigned index)
{
	uint64_t ip = address_of(generator, index);

	if (!below(generator, 300)) {
		write_psb(generator, ip);
		record(generator, (struct branch){ .kind = BRANCH_SYNC, .to = ip });
	}
	if (!below(generator, 200)) {
		write_ip(generator, ppt_fup, ip);
		record(generator, (struct branch){ .kind = BRANCH_INTERRUPT,
						   .from = ip,
						   .flags = kernel_flag(generator) });
		visit_kernel(generator, ip);
	}
	if (!below(generator, 100))
		write_plain(generator, ppt_pad);
}

/* Loses everything from just after a traced branch until some other function runs. */
static unsigned overflow(struct generator *generator, unsigned last)
{
	unsigned next = below(generator, FUNCTIONS) * SLOTS;

	flush(generator);
	write_plain(generator, ppt_ovf);
	bench_write_ip(generator->bench, ppt_fup, address_of(generator, next));
	generator->remembered = 0;
	record(generator, (struct branch){ .kind = BRANCH_GAP,
					   .detail = BRANCH_GAP_OVERFLOW,
					   .from = generator->bench->base +
						   instruction_offset(generator, last) });
	record(generator,
	       (struct branch){ .kind = BRANCH_SYNC, .to = address_of(generator, next) });
	return next;
}

GArray *generator_run(struct bench *bench, GRand *random, const struct generator_options *options)
{
	g_autofree struct generator *generator = g_new0(struct generator, 1);
	unsigned index = 0;

	generator->bench = bench;
	generator->random = random;
	generator->options = *options;
	generator->truth = g_array_new(false, false, sizeof(struct branch));
	generator->tsc = 1000000 + below(generator, 1000000);
	write_program(generator);
	write_psb(generator, 0);
	write_ip(generator, ppt_tip_pge, bench->base);
	record(generator, (struct branch){ .kind = BRANCH_ENABLE, .to = bench->base });

	for (unsigned step = 0; step < options->steps; step++) {
		unsigned last = index;

		pass_time(generator, below(generator, 4));
		maybe_disturb(generator, index);
		index = run_slot(generator, index);
		if (options->overflows && generator->slots[last].operation == CONDITION &&
		    !below(generator, 300))
			index = overflow(generator, last);
	}
	write_ip(generator, ppt_fup, address_of(generator, index));
	write_ip(generator, ppt_tip_pgd, 0);
	record(generator,
	       (struct branch){ .kind = BRANCH_INTERRUPT, .from = address_of(generator, index) });
	return generator->truth;
}

#include "decoder/walk.h"

#define HOT static inline __attribute__((always_inline))

enum {
	OPCODE_PAD = 0x00,
	OPCODE_EXTENDED = 0x02,
	OPCODE_MTC = 0x59,
	/* The other bits give the compression of a TIP, and the low bits of a CYC. */
	OPCODE_TIP = 0x0d,
	OPCODE_TIP_MASK = 0x1f,
	OPCODE_CYC = 0x03,
	SHORT_TNT_BITS = 6,
	/* Branches for which room is made at a time. */
	OUTPUT_STEP = 1024,
};

/* The walk's hot state. Its address never reaches a call, so it can stay in registers. */
struct walk_state {
	struct walk *walk;
	const uint8_t *in;
	struct branch *out, *out_end;
	const uint8_t *blocks;
	uint64_t base;
	uint64_t last_ip;
	/* Of the last traced branch, and of the timing packets read since. */
	uint64_t time, packet_time;
	uint32_t link;
};

/* TNT bits, first one highest, then a 1 and zeros. */
#define NO_BITS (UINT64_C(1) << 63)

HOT void load_output(struct walk_state *state)
{
	struct branch_batch *batch = state->walk->report->batch;

	branch_batch_reserve(batch, OUTPUT_STEP);
	state->out = batch->branches + batch->count;
	state->out_end = state->out + OUTPUT_STEP;
}

HOT void store_output(const struct walk_state *state)
{
	struct report *report = state->walk->report;

	report->batch->count = (size_t)(state->out - report->batch->branches);
	report->time = state->time;
}

HOT void read_clock(struct walk_state *state)
{
	uint64_t now = timing_now(&state->walk->reader.state.timing);

	state->packet_time = MAX(state->packet_time, now);
}

HOT struct walk_state load(struct walk *walk)
{
	struct walk_state state = {
		.walk = walk,
		.in = walk->reader.bytes + walk->reader.offset,
		.blocks = graph_blocks(walk->graph),
		.base = walk->base,
		.last_ip = walk->reader.state.last_ip,
		.time = walk->report->time,
		.packet_time = walk->report->time,
		.link = walk->link,
	};

	load_output(&state);
	read_clock(&state);
	return state;
}

HOT void store(const struct walk_state *state)
{
	struct walk *walk = state->walk;

	store_output(state);
	walk->reader.offset = (size_t)(state->in - walk->reader.bytes);
	walk->reader.state.last_ip = state->last_ip;
	walk->base = state->base;
	walk->link = state->link;
}

static bool add_target(struct walk *walk, uint64_t address, struct graph_target *ret)
{
	if (walk->reader.state.timing.config->has_kernel && packet_ip_is_kernel(address))
		return false;
	return graph_find_target(walk->graph, walk->report->code, walk->report->space, address,
				 ret);
}

HOT const struct graph_target *find_target(struct walk *walk, uint64_t address)
{
	struct graph_target *target =
		&walk->targets[(uint32_t)address * 0x9e3779b1U >> (32 - WALK_TARGET_BITS)];

	if (G_LIKELY(target->address == address && target->space == walk->report->space))
		return target;
	return add_target(walk, address, target) ? target : NULL;
}

bool walk_enter(struct walk *walk, uint64_t address)
{
	const struct graph_target *target = walk->report->space ? find_target(walk, address) : NULL;

	if (!target)
		return false;
	walk->link = target->link;
	walk->base = address - target->offset;
	for (size_t i = 0; i < RETURN_STACK_DEPTH; i++)
		walk->return_links[i].is_known = false;
	return true;
}

HOT const struct block_exit *current_exit(const struct walk_state *state)
{
	return &link_block(state->blocks, state->link)->exit;
}

/* Writes the next branch, all but its target. It counts once `advance` has been called. */
HOT void write_source(const struct walk_state *state, const struct block_exit *exit)
{
	struct branch *out = state->out;

	out->from = state->base + exit->from;
	out->time = state->time;
	out->from_owner = exit->from_owner;
	out->kind = exit->kind;
	out->flags = exit->flags;
	out->detail = exit->detail;
	out->size = exit->size;
	out->instructions = 0;
}

HOT bool advance(struct walk_state *state, bool is_reported)
{
	state->out += is_reported;
	if (G_LIKELY(state->out != state->out_end))
		return true;
	store_output(state);
	load_output(state);
	return !report_is_full(state->walk->report);
}

HOT bool reports_crossings(const struct walk_state *state)
{
	return G_UNLIKELY(state->walk->report->reports_crossings);
}

HOT bool cross(struct walk_state *state, uint64_t from, uint64_t to, const void *part, bool is_due)
{
	*state->out = (struct branch){ .from = from,
				       .to = to,
				       .time = state->time,
				       .to_owner = part,
				       .kind = BRANCH_CROSSING };
	return advance(state, is_due);
}

HOT void push_return(const struct walk_state *state, const struct block_exit *exit)
{
	struct walk *walk = state->walk;

	walk->return_links[walk->returns.top % RETURN_STACK_DEPTH] = (struct return_link){
		.owner = exit->from_owner,
		.base = state->base,
		.link = link_block(state->blocks, state->link)->next[0],
		.is_known = exit->returns_to_owner,
	};
	return_stack_push(&walk->returns, state->base + exit->from + exit->size);
}

HOT bool take_direct(struct walk_state *state)
{
	const struct block_exit *exit = current_exit(state);

	write_source(state, exit);
	state->out->to = state->base + exit->to;
	state->out->to_owner = exit->to_owner;
	if (exit->pushes_return)
		push_return(state, exit);
	state->link = link_block(state->blocks, state->link)->next[1];
	return advance(state, true);
}

/* Takes the block's last instruction to an address that the graph has no link for. */
HOT bool take_to(struct walk_state *state, uint64_t address, bool is_jump)
{
	const struct graph_target *target = find_target(state->walk, address);
	if (G_UNLIKELY(!target))
		return false;

	const struct block_exit *exit = current_exit(state);
	bool is_reported = !is_jump || target->owner != exit->from_owner;
	uint64_t from = state->base + exit->from;

	write_source(state, exit);
	state->out->to = address;
	state->out->to_owner = target->owner;
	state->out->flags = exit->flags | (target->is_entry ? BRANCH_TO_ENTRY : 0);

	state->link = target->link;
	state->base = address - target->offset;
	return advance(state, is_reported) &&
	       (!reports_crossings(state) ||
		cross(state, from, address, target->part,
		      report_is_crossing(exit->from_part, target->part, is_reported,
					 exit->pushes_return)));
}

/* Goes on in another section with no branch. */
HOT bool run_on_at(struct walk_state *state, uint64_t address)
{
	const struct graph_target *target = find_target(state->walk, address);
	if (G_UNLIKELY(!target))
		return false;

	const struct block_exit *exit = current_exit(state);
	uint64_t from = state->base + exit->from;

	state->link = target->link;
	state->base = address - target->offset;
	return cross(state, from, address, target->part, target->part != exit->from_part);
}

/* A step that needs no trace and is neither LINK_CALL nor LINK_JUMP. */
HOT bool take_rare(struct walk_state *state)
{
	struct graph *graph = state->walk->graph;

	if (link_kind(state->link) == LINK_UNRESOLVED) {
		state->link = graph_resolve(graph, state->link);
		return true;
	}

	const struct block_origin *origin = graph_origin(graph, state->link);
	const struct block_exit *exit = current_exit(state);

	if (!(origin->leaves_section || origin->runs_off) || state->walk->budget-- <= 0)
		return false;
	if (origin->runs_off)
		return run_on_at(state, state->base + (uint64_t)origin->target);
	if (exit->pushes_return)
		push_return(state, exit);
	return take_to(state, state->base + (uint64_t)origin->target, exit->kind == BRANCH_JUMP);
}

HOT bool take_compressed_return(struct walk_state *state)
{
	struct return_stack *stack = &state->walk->returns;

	if (G_UNLIKELY(!stack->depth))
		return false;

	uint64_t address = return_stack_pop(stack);
	const struct return_link *known =
		&state->walk->return_links[stack->top % RETURN_STACK_DEPTH];

	if (G_UNLIKELY(!known->is_known))
		return take_to(state, address, false);

	uint64_t from = state->base + current_exit(state)->from;

	write_source(state, current_exit(state));
	state->out->to = address;
	state->out->to_owner = known->owner;
	state->link = known->link;
	state->base = known->base;
	return advance(state, true) &&
	       (!reports_crossings(state) || cross(state, from, address, NULL, true));
}

HOT bool is_tip(uint8_t opcode)
{
	return (opcode & OPCODE_TIP_MASK) == OPCODE_TIP;
}

/* Reads a TIP and takes the indirect branch or return at which the walk stands. */
HOT bool take_tip(struct walk_state *state)
{
	/* A nibble for each compression; 0 for a suppressed address and for reserved values. */
	const uint32_t payload_sizes = 0x08066420;
	unsigned compression = state->in[0] >> 5;
	unsigned size = payload_sizes >> 4 * compression & 0xf;
	uint64_t payload;

	if (G_UNLIKELY(!size))
		return false;
	memcpy(&payload, state->in + 1, sizeof(payload));
	state->in += 1 + size;
	state->last_ip = packet_expand_ip(compression, payload, state->last_ip);
	state->time = state->packet_time;
	if (link_kind(state->link) == LINK_INDIRECT_CALL)
		push_return(state, current_exit(state));
	else if (link_kind(state->link) == LINK_RETURN)
		(void)return_stack_pop(&state->walk->returns);
	return take_to(state, state->last_ip, link_kind(state->link) == LINK_INDIRECT_JUMP);
}

/* Long or cut CYC packets are left to the packet reader. */
HOT bool read_cyc(struct walk_state *state)
{
	const uint8_t *in = state->in;
	uint64_t cycles = in[0] >> 3;

	if (in[0] & 4) {
		if (in[1] & 1 || packet_is_cut_cyc(in, 3))
			return false;
		cycles |= (uint64_t)(in[1] >> 1) << 5;
		state->in++;
	}
	state->in++;
	timing_on_cyc(&state->walk->reader.state.timing, cycles);
	return true;
}

/* False, with nothing read, if the next packet is not PAD, MTC or CYC. */
HOT bool read_filler(struct walk_state *state)
{
	uint8_t opcode = state->in[0];

	if (opcode == OPCODE_PAD) {
		state->in++;
		return true;
	}
	if (opcode == OPCODE_MTC) {
		timing_on_mtc(&state->walk->reader.state.timing, state->in[1]);
		state->in += 2;
	} else if ((opcode & OPCODE_CYC) != OPCODE_CYC || !read_cyc(state)) {
		return false;
	}
	read_clock(state);
	return true;
}

/* An indirect branch among the bits of a TNT: its TIP was held back until after that packet. */
HOT bool take_late_tip(struct walk_state *state)
{
	while (read_filler(state))
		continue;
	return is_tip(state->in[0]) && take_tip(state);
}

/* Takes a branch other than a condition while there are bits left. */
HOT bool take_among_bits(struct walk_state *state, uint64_t *bits, unsigned packet_size)
{
	enum link_kind kind = link_kind(state->link);

	if (kind <= LINK_JUMP)
		return take_direct(state);
	if (G_LIKELY(kind == LINK_RETURN)) {
		bool is_taken = *bits >> 63;

		*bits <<= 1;
		state->time = state->packet_time;
		return is_taken && take_compressed_return(state);
	}
	if (kind >= LINK_UNRESOLVED)
		return take_rare(state);
	/* Only the last packet's bits can come before a TIP. */
	return !(*bits << 1 << packet_size) && take_late_tip(state);
}

/* `packet_size` is the most bits that one packet holds. */
HOT bool follow_bits(struct walk_state *state, uint64_t bits, unsigned packet_size)
{
	do {
		if (G_LIKELY(link_kind(state->link) == LINK_CONDITION)) {
			/* With a kind of 0, the link is the block's offset. */
			const _Atomic uint32_t *next =
				(const _Atomic uint32_t *)state->blocks + (bits >> 63);

			/* Keeps that sum off the chain of loads, which bounds the speed. */
			__asm__("" : "+r"(next));
			state->link = *(const _Atomic uint32_t *)((const char *)next + state->link);
			state->time = state->packet_time;
			bits <<= 1;
		} else if (!take_among_bits(state, &bits, packet_size)) {
			return false;
		}
	} while (bits != NO_BITS);
	return true;
}

G_STATIC_ASSERT(LINK_CONDITION == 0 && offsetof(struct block, exit) == 1 << LINK_KIND_BITS);

HOT bool follow_tip(struct walk_state *state)
{
	for (;;) {
		enum link_kind kind = link_kind(state->link);

		if (G_LIKELY(kind >= LINK_RETURN && kind <= LINK_INDIRECT_JUMP))
			return take_tip(state);
		if (kind == LINK_CONDITION ||
		    !(kind <= LINK_JUMP ? take_direct(state) : take_rare(state)))
			return false;
	}
}

/* A short TNT is a leading 1, the bits, and a 0 that becomes our end mark. */
HOT uint64_t short_tnt_bits(uint8_t opcode)
{
	/* By the packet's top six bits. Counting leading zeros is slow on some processors. */
	static const uint8_t shifts[64] = {
		[1] = 62,	 [2 ... 3] = 61,   [4 ... 7] = 60,
		[8 ... 15] = 59, [16 ... 31] = 58, [32 ... 63] = 57,
	};

	return (uint64_t)(opcode | 1U) << shifts[opcode >> 2];
}

/* Reads a short TNT, or up to eight full ones: the end of a long run of bits is seldom guessed
 * wrong. */
HOT uint64_t read_short_tnts(struct walk_state *state)
{
	uint64_t bytes;

	memcpy(&bytes, state->in, sizeof(bytes));
	if (!(bytes & 0x80))
		return short_tnt_bits(*state->in++);

	uint64_t others = (bytes ^ UINT64_C(0x8080808080808080)) & UINT64_C(0x8181818181818181);
	unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	uint64_t bits = __builtin_bswap64(bytes) >> 1 & UINT64_C(0x3f3f3f3f3f3f3f3f);

	bits = (bits & UINT64_C(0x003f003f003f003f)) | (bits >> 2 & UINT64_C(0x0fc00fc00fc00fc0));
	bits = (bits & UINT64_C(0x00000fff00000fff)) | (bits >> 4 & UINT64_C(0x00fff00000fff000));
	bits = (bits & UINT64_C(0xffffff)) | (bits >> 8 & UINT64_C(0xffffff000000));
	state->in += count;
	return (bits >> SHORT_TNT_BITS * (8 - count) << 1 | 1) << (63 - SHORT_TNT_BITS * count);
}

bool walk_packets(struct walk *walk)
{
	struct walk_state state = load(walk);

	for (;;) {
		uint8_t opcode = state.in[0];

		if (!(opcode & 1) && opcode > OPCODE_EXTENDED) {
			if (!follow_bits(&state, read_short_tnts(&state), SHORT_TNT_BITS))
				return false;
		} else if (is_tip(opcode)) {
			if (!follow_tip(&state))
				return false;
		} else if (!read_filler(&state)) {
			store(&state);
			return true;
		}
	}
}

bool walk_long_tnt(struct walk *walk, const struct pt_packet_tnt *tnt)
{
	struct walk_state state = load(walk);

	if (!follow_bits(&state, (tnt->payload << 1 | 1) << (63 - tnt->bit_size), tnt->bit_size))
		return false;
	store(&state);
	return true;
}

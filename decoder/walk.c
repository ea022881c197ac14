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

/* The walk's hot state. Its address never reaches a function call, so it can stay in registers. */
struct position {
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

HOT void load_output(struct position *position)
{
	struct branch_batch *batch = position->walk->report->batch;

	branch_batch_reserve(batch, OUTPUT_STEP);
	position->out = batch->branches + batch->count;
	position->out_end = position->out + OUTPUT_STEP;
}

HOT void store_output(const struct position *position)
{
	struct report *report = position->walk->report;

	report->batch->count = (size_t)(position->out - report->batch->branches);
	report->time = position->time;
}

HOT void read_clock(struct position *position)
{
	uint64_t now = timing_now(&position->walk->reader.state.timing);

	position->packet_time = MAX(position->packet_time, now);
}

HOT struct position load(struct walk *walk)
{
	struct position position = {
		.walk = walk,
		.in = walk->reader.bytes + walk->reader.offset,
		.blocks = graph_blocks(walk->graph),
		.base = walk->base,
		.last_ip = walk->reader.state.last_ip,
		.time = walk->report->time,
		.packet_time = walk->report->time,
		.link = walk->link,
	};

	load_output(&position);
	read_clock(&position);
	return position;
}

HOT void store(const struct position *position)
{
	struct walk *walk = position->walk;

	store_output(position);
	walk->reader.offset = (size_t)(position->in - walk->reader.bytes);
	walk->reader.state.last_ip = position->last_ip;
	walk->base = position->base;
	walk->link = position->link;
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

HOT const struct block_exit *current_exit(const struct position *position)
{
	return &link_block(position->blocks, position->link)->exit;
}

/* Writes the next branch, all but its target. It counts once `advance` has been called. */
HOT void write_source(const struct position *position, const struct block_exit *exit)
{
	struct branch *out = position->out;

	out->from = position->base + exit->from;
	out->time = position->time;
	out->from_owner = exit->from_owner;
	out->kind = exit->kind;
	out->flags = exit->flags;
	out->detail = exit->detail;
	out->size = exit->size;
	out->instructions = 0;
}

HOT bool advance(struct position *position, bool is_reported)
{
	position->out += is_reported;
	if (G_LIKELY(position->out != position->out_end))
		return true;
	store_output(position);
	load_output(position);
	return !report_is_full(position->walk->report);
}

HOT void push_return(const struct position *position, const struct block_exit *exit)
{
	struct walk *walk = position->walk;

	walk->return_links[walk->returns.top % RETURN_STACK_DEPTH] = (struct return_link){
		.owner = exit->from_owner,
		.base = position->base,
		.link = link_block(position->blocks, position->link)->next[0],
		.is_known = exit->returns_to_owner,
	};
	return_stack_push(&walk->returns, position->base + exit->from + exit->size);
}

HOT bool take_direct(struct position *position)
{
	const struct block_exit *exit = current_exit(position);

	write_source(position, exit);
	position->out->to = position->base + exit->to;
	position->out->to_owner = exit->to_owner;
	if (exit->pushes_return)
		push_return(position, exit);
	position->link = link_block(position->blocks, position->link)->next[1];
	return advance(position, true);
}

/* Takes the block's last instruction to an address that the graph has no link for. */
HOT bool take_to(struct position *position, uint64_t address, bool is_jump)
{
	const struct graph_target *target = find_target(position->walk, address);
	if (G_UNLIKELY(!target))
		return false;

	const struct block_exit *exit = current_exit(position);
	bool is_reported = !is_jump || target->owner != exit->from_owner;

	write_source(position, exit);
	position->out->to = address;
	position->out->to_owner = target->owner;
	position->out->flags = exit->flags | (target->is_entry ? BRANCH_TO_ENTRY : 0);

	position->link = target->link;
	position->base = address - target->offset;
	return advance(position, is_reported);
}

/* A step that needs no trace and is neither LINK_CALL nor LINK_JUMP. */
HOT bool take_rare(struct position *position)
{
	struct graph *graph = position->walk->graph;

	if (link_kind(position->link) == LINK_UNRESOLVED) {
		position->link = graph_resolve(graph, position->link);
		return true;
	}

	const struct block_origin *origin = graph_origin(graph, position->link);
	const struct block_exit *exit = current_exit(position);

	if (!origin->leaves_section || position->walk->budget-- <= 0)
		return false;
	if (exit->pushes_return)
		push_return(position, exit);
	return take_to(position, position->base + (uint64_t)origin->target,
		       exit->kind == BRANCH_JUMP);
}

HOT bool take_compressed_return(struct position *position)
{
	struct return_stack *stack = &position->walk->returns;

	if (G_UNLIKELY(!stack->depth))
		return false;

	uint64_t address = return_stack_pop(stack);
	const struct return_link *known =
		&position->walk->return_links[stack->top % RETURN_STACK_DEPTH];

	if (G_UNLIKELY(!known->is_known))
		return take_to(position, address, false);
	write_source(position, current_exit(position));
	position->out->to = address;
	position->out->to_owner = known->owner;
	position->link = known->link;
	position->base = known->base;
	return advance(position, true);
}

HOT bool is_tip(uint8_t opcode)
{
	return (opcode & OPCODE_TIP_MASK) == OPCODE_TIP;
}

/* Reads a TIP and takes the indirect branch or return at which the position stands. */
HOT bool take_tip(struct position *position)
{
	/* A nibble for each compression; 0 for a suppressed address and for reserved values. */
	const uint32_t payload_sizes = 0x08066420;
	unsigned compression = position->in[0] >> 5;
	unsigned size = payload_sizes >> 4 * compression & 0xf;
	uint64_t payload;

	if (G_UNLIKELY(!size))
		return false;
	memcpy(&payload, position->in + 1, sizeof(payload));
	position->in += 1 + size;
	position->last_ip = packet_expand_ip(compression, payload, position->last_ip);
	position->time = position->packet_time;
	if (link_kind(position->link) == LINK_INDIRECT_CALL)
		push_return(position, current_exit(position));
	else if (link_kind(position->link) == LINK_RETURN)
		(void)return_stack_pop(&position->walk->returns);
	return take_to(position, position->last_ip,
		       link_kind(position->link) == LINK_INDIRECT_JUMP);
}

/* Long or cut CYC packets are left to the packet reader. */
HOT bool read_cyc(struct position *position)
{
	const uint8_t *in = position->in;
	uint64_t cycles = in[0] >> 3;

	if (in[0] & 4) {
		if (in[1] & 1 || packet_is_cut_cyc(in, 3))
			return false;
		cycles |= (uint64_t)(in[1] >> 1) << 5;
		position->in++;
	}
	position->in++;
	timing_on_cyc(&position->walk->reader.state.timing, cycles);
	return true;
}

/* False, with nothing read, if the next packet is not PAD, MTC or CYC. */
HOT bool read_filler(struct position *position)
{
	uint8_t opcode = position->in[0];

	if (opcode == OPCODE_PAD) {
		position->in++;
		return true;
	}
	if (opcode == OPCODE_MTC) {
		timing_on_mtc(&position->walk->reader.state.timing, position->in[1]);
		position->in += 2;
	} else if ((opcode & OPCODE_CYC) != OPCODE_CYC || !read_cyc(position)) {
		return false;
	}
	read_clock(position);
	return true;
}

/* An indirect branch among the bits of a TNT: its TIP was held back until after that packet. */
HOT bool take_late_tip(struct position *position)
{
	while (read_filler(position))
		continue;
	return is_tip(position->in[0]) && take_tip(position);
}

/* Takes a branch other than a condition while there are bits left. */
HOT bool take_among_bits(struct position *position, uint64_t *bits, unsigned packet_size)
{
	enum link_kind kind = link_kind(position->link);

	if (kind <= LINK_JUMP)
		return take_direct(position);
	if (G_LIKELY(kind == LINK_RETURN)) {
		bool is_taken = *bits >> 63;

		*bits <<= 1;
		position->time = position->packet_time;
		return is_taken && take_compressed_return(position);
	}
	if (kind >= LINK_UNRESOLVED)
		return take_rare(position);
	/* Only the last packet's bits can come before a TIP. */
	return !(*bits << 1 << packet_size) && take_late_tip(position);
}

/* `packet_size` is the most bits that one packet holds. */
HOT bool follow_bits(struct position *position, uint64_t bits, unsigned packet_size)
{
	do {
		if (G_LIKELY(link_kind(position->link) == LINK_CONDITION)) {
			/* With a kind of 0, the link is the block's offset. */
			const _Atomic uint32_t *next =
				(const _Atomic uint32_t *)position->blocks + (bits >> 63);

			position->link =
				*(const _Atomic uint32_t *)((const char *)next + position->link);
			position->time = position->packet_time;
			bits <<= 1;
		} else if (!take_among_bits(position, &bits, packet_size)) {
			return false;
		}
	} while (bits != NO_BITS);
	return true;
}

G_STATIC_ASSERT(LINK_CONDITION == 0 && offsetof(struct block, exit) == 1 << LINK_KIND_BITS);

HOT bool follow_tip(struct position *position)
{
	for (;;) {
		enum link_kind kind = link_kind(position->link);

		if (G_LIKELY(kind >= LINK_RETURN && kind <= LINK_INDIRECT_JUMP))
			return take_tip(position);
		if (kind == LINK_CONDITION ||
		    !(kind <= LINK_JUMP ? take_direct(position) : take_rare(position)))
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
HOT uint64_t read_short_tnts(struct position *position)
{
	uint64_t bytes;

	memcpy(&bytes, position->in, sizeof(bytes));
	if (!(bytes & 0x80))
		return short_tnt_bits(*position->in++);

	uint64_t others = (bytes ^ UINT64_C(0x8080808080808080)) & UINT64_C(0x8181818181818181);
	unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	uint64_t bits = __builtin_bswap64(bytes) >> 1 & UINT64_C(0x3f3f3f3f3f3f3f3f);

	bits = (bits & UINT64_C(0x003f003f003f003f)) | (bits >> 2 & UINT64_C(0x0fc00fc00fc00fc0));
	bits = (bits & UINT64_C(0x00000fff00000fff)) | (bits >> 4 & UINT64_C(0x00fff00000fff000));
	bits = (bits & UINT64_C(0xffffff)) | (bits >> 8 & UINT64_C(0xffffff000000));
	position->in += count;
	return (bits >> SHORT_TNT_BITS * (8 - count) << 1 | 1) << (63 - SHORT_TNT_BITS * count);
}

bool walk_packets(struct walk *walk)
{
	struct position position = load(walk);

	for (;;) {
		uint8_t opcode = position.in[0];

		if (!(opcode & 1) && opcode > OPCODE_EXTENDED) {
			if (!follow_bits(&position, read_short_tnts(&position), SHORT_TNT_BITS))
				return false;
		} else if (is_tip(opcode)) {
			if (!follow_tip(&position))
				return false;
		} else if (!read_filler(&position)) {
			store(&position);
			return true;
		}
	}
}

bool walk_long_tnt(struct walk *walk, const struct pt_packet_tnt *tnt)
{
	struct position position = load(walk);

	if (!follow_bits(&position, (tnt->payload << 1 | 1) << (63 - tnt->bit_size), tnt->bit_size))
		return false;
	store(&position);
	return true;
}

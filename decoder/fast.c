#include "decoder/fast.h"

#include "decoder/walk.h"

/* Steps outside the graph. Real code takes few of them. */
enum { BUDGET_PER_BYTE = 32, BUDGET_MINIMUM = 4096 };

/* The code of one execution mode. */
struct terrain {
	struct graph *graph;
	bool owns_graph;
	struct graph_target *targets;
};

struct fast {
	struct terrain terrains[ptem_64bit + 1];
	/* The period, padded so that the inner loop needs no bounds checks. */
	uint8_t *bytes;
	size_t capacity;
	struct walk walk;
	bool is_running;
};

struct fast *fast_create(struct graph *shared)
{
	struct fast *fast = g_new0(struct fast, 1);

	fast->terrains[ptem_64bit].graph = shared;
	return fast;
}

static void clear_terrain(struct terrain *terrain)
{
	if (terrain->owns_graph)
		graph_destroy(terrain->graph);
	g_free(terrain->targets);
	*terrain = (struct terrain){ 0 };
}

static void enter_terrain(struct fast *fast, enum pt_exec_mode mode)
{
	struct terrain *terrain = &fast->terrains[mode];

	if (!terrain->graph || graph_is_full(terrain->graph)) {
		clear_terrain(terrain);
		*terrain = (struct terrain){ .graph = graph_create(mode), .owns_graph = true };
	}
	if (!terrain->targets)
		terrain->targets = g_new0(struct graph_target, 1 << WALK_TARGET_BITS);
	fast->walk.graph = terrain->graph;
	fast->walk.targets = terrain->targets;
}

void fast_destroy(struct fast *fast)
{
	if (!fast)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(fast->terrains); i++)
		clear_terrain(&fast->terrains[i]);
	g_free(fast->bytes);
	g_free(fast);
}

static void take_time(struct walk *walk)
{
	report_advance(walk->report, timing_now(&walk->reader.state.timing));
}

static bool start(struct fast *fast, enum branch_kind kind, uint64_t address)
{
	struct walk *walk = &fast->walk;
	enum pt_exec_mode mode = walk->reader.state.mode;

	if (fast->is_running || mode == ptem_16bit || walk->reader.state.in_transaction)
		return false;
	enter_terrain(fast, mode);
	fast->is_running = true;
	walk->report->mode = mode;
	take_time(walk);
	report_start(walk->report, kind, address, 0);
	return walk_enter(walk, address);
}

/* Leaves the graph, and returns the address of the next instruction. */
static uint64_t leave_graph(struct walk *walk)
{
	const struct block_origin *origin = graph_origin(walk->graph, walk->link);
	if (!origin->is_edge)
		return walk->base + origin->start;

	uint64_t from = walk->base + origin->last;
	uint64_t to = walk->base + (uint64_t)origin->target;

	report_step(walk->report, report_site(walk->report, from), to);
	return to;
}

/*
 * Tracing may stop inside a block, so its last stretch goes an instruction at a time: until the
 * next one is at `goal` (never, if that is 0) or one needs trace. That last instruction is not
 * reported but returned, or a zeroed site if none ran.
 */
static bool step_until(struct walk *walk, uint64_t goal, struct site *ret)
{
	if (link_kind(walk->link) == LINK_UNRESOLVED)
		walk->link = graph_resolve(walk->graph, walk->link);
	if (walk->link == LINK_NO_ROOM)
		return false;

	uint64_t address = leave_graph(walk);

	*ret = (struct site){ 0 };
	while (!goal || address != goal) {
		if (ret->has_code)
			report_step(walk->report, ret, address);
		*ret = *report_site(walk->report, address);
		if (ret->instruction.kind == INSTRUCTION_UNUSUAL || walk->budget-- <= 0)
			return false;
		address += ret->instruction.size;
		if (instruction_pushes_return(ret->instruction))
			return_stack_push(&walk->returns, address);
		else if (ret->instruction.kind == INSTRUCTION_RETURN)
			(void)return_stack_pop(&walk->returns);
		if (instruction_needs_trace(ret->instruction))
			break;
		address += (uint64_t)ret->instruction.displacement;
	}
	return true;
}

static bool run_to(struct walk *walk, uint64_t address)
{
	struct site last;

	if (!address || !step_until(walk, address, &last) ||
	    instruction_needs_trace(last.instruction))
		return false;
	if (last.has_code)
		report_step(walk->report, &last, address);
	return true;
}

static bool enters_kernel(const struct walk *walk, const struct pt_packet *packet)
{
	return walk->reader.state.timing.config->has_kernel &&
	       packet_ip_is_kernel(packet->payload.ip.ip);
}

static bool on_disable(struct fast *fast, const struct pt_packet *packet)
{
	struct walk *walk = &fast->walk;
	uint64_t target = packet->payload.ip.ip;
	struct site last;

	if (enters_kernel(walk, packet) || !step_until(walk, target, &last))
		return false;
	take_time(walk);
	report_stop(walk->report, last.has_code ? &last : NULL, target, 0);
	fast->is_running = false;
	return true;
}

static bool on_interrupt(struct fast *fast, uint64_t at)
{
	struct walk *walk = &fast->walk;
	struct pt_packet packet;

	do {
		if (packet_reader_next(&walk->reader, &packet) < 0)
			return false;
	} while (packet_is_aside(&packet));
	if (packet.type != ppt_tip_pgd || enters_kernel(walk, &packet) || !run_to(walk, at))
		return false;
	take_time(walk);
	report_interrupt(walk->report, at, 0);
	fast->is_running = false;
	return true;
}

static bool on_mode(const struct fast *fast, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_tsx)
		return !fast->is_running && !mode->bits.tsx.intx && !mode->bits.tsx.abrt;
	return !fast->is_running || fast->walk.reader.state.mode == fast->walk.report->mode;
}

static bool next_packet(struct fast *fast)
{
	struct packet_reader *reader = &fast->walk.reader;
	struct pt_packet packet;

	if (packet_is_cut_cyc(reader->bytes + reader->offset, reader->size - reader->offset) ||
	    packet_reader_next(reader, &packet) < 0)
		return false;
	switch (packet.type) {
	case ppt_tip_pge:
		return start(fast, BRANCH_ENABLE, packet.payload.ip.ip);
	case ppt_tip_pgd:
		return fast->is_running && on_disable(fast, &packet);
	case ppt_fup:
		return fast->is_running && on_interrupt(fast, packet.payload.ip.ip);
	case ppt_tnt_64:
		return fast->is_running && walk_long_tnt(&fast->walk, &packet.payload.tnt);
	case ppt_mode:
		return on_mode(fast, &packet.payload.mode);
	default:
		return packet_is_aside(&packet);
	}
}

static bool decode_body(struct fast *fast, const struct period *period)
{
	struct walk *walk = &fast->walk;

	take_time(walk);
	if (period->header.is_running && !start(fast, BRANCH_SYNC, period->header.ip))
		return false;
	for (;;) {
		if (fast->is_running && !walk_packets(walk))
			return false;
		if (walk->reader.offset >= period->size)
			break;
		if (!next_packet(fast) || report_is_full(walk->report))
			return false;
	}
	if (walk->reader.offset > period->size)
		return false;
	return !fast->is_running || (period->next.is_running && run_to(walk, period->next.ip));
}

bool fast_decode(struct fast *fast, const struct period *period, struct report *report)
{
	struct walk *walk = &fast->walk;

	if (fast->capacity < period->size + WALK_PADDING_SIZE) {
		fast->capacity = period->size + WALK_PADDING_SIZE;
		fast->bytes = g_realloc(fast->bytes, fast->capacity);
	}
	memcpy(fast->bytes, period->bytes, period->size);
	memset(fast->bytes + period->size, WALK_PADDING, WALK_PADDING_SIZE);

	fast->is_running = false;
	walk->report = report;
	walk->returns.depth = 0;
	walk->budget = BUDGET_MINIMUM + BUDGET_PER_BYTE * (int64_t)period->size;
	report->in_transaction = false;
	packet_reader_init(&walk->reader, fast->bytes, period->size, period->header.size,
			   &period->header.state);

	bool is_decoded = decode_body(fast, period);
	packet_reader_deinit(&walk->reader);
	return is_decoded && !report_is_full(report);
}

#include "decoder/rewrite.h"

enum {
	/* Room for the PSB+ and the TIPs of rewrite_enter. */
	ENTRY_BYTES_MAX = 64 + 9 * RETURN_STACK_DEPTH,
	/* More than any one packet turns into. Also slack, for libipt 2.0.5 can read too far. */
	PACKET_BYTES_MAX = 64,
	/* TNT packets of the short form hold up to this many bits. */
	SHORT_TNT_BITS = 6,
};

enum opcode {
	OPCODE_TIP_PGD = 0x01,
	OPCODE_TIP = 0x0d,
	OPCODE_TIP_PGE = 0x11,
	OPCODE_TSC = 0x19,
	OPCODE_FUP = 0x1d,
	OPCODE_MODE = 0x99,
	OPCODE_CBR = 0x0302,
	OPCODE_PSBEND = 0x2302,
	OPCODE_TMA = 0x7302,
	OPCODE_MNT = 0x88c302,
};

enum place { PLACE_OFF, PLACE_USER, PLACE_KERNEL, PLACE_AFTER_OVERFLOW };

struct writer {
	struct rewrite *rewrite;
	struct packet_reader reader;
	uint8_t *out;
	size_t bits;
	bool has_kernel;
	enum place place;
	enum pt_exec_mode written_mode;
	/* The next FUP belongs to a packet that was dropped, or to a MODE.TSX. */
	bool drops_fup, expects_tsx_fup;
	/* A FUP waits for the TIP or TIP.PGD that completes it. */
	bool is_in_event;
	/* Some processors hold TIPs back until a TNT is full, so its bits may come after them. */
	bool tips_may_be_late;
};

void rewrite_init(struct rewrite *rewrite)
{
	*rewrite = (struct rewrite){ .entries = g_array_new(false, false,
							    sizeof(struct rewrite_entry)) };
}

void rewrite_deinit(struct rewrite *rewrite)
{
	g_free(rewrite->bytes);
	g_array_unref(rewrite->entries);
}

/* libipt's encoder is tied to one buffer of fixed size, which a rewrite is not. */
static uint8_t *put(uint8_t *out, uint64_t value, size_t size)
{
	memcpy(out, &value, size);
	return out + size;
}

static uint8_t *put_ip(uint8_t *out, enum opcode opcode, uint64_t ip)
{
	return put(put(out, opcode | pt_ipc_full << 5, 1), ip, 8);
}

static uint8_t *put_mode(uint8_t *out, enum pt_exec_mode mode)
{
	struct pt_packet_mode_exec bits = pt_set_exec_mode(mode);

	return put(put(out, OPCODE_MODE, 1), bits.csl | bits.csd << 1, 1);
}

static uint8_t *put_timing(uint8_t *out, const struct timing *timing)
{
	/* A TMA has nine bits for the ticks since the crystal's last. */
	uint64_t ticks = timing->has_crystal ? timing->tsc - timing->crystal_tsc : 0;
	uint64_t fast_counter = MIN(ticks, 0x1ffU);

	if (timing->has_tsc)
		out = put(put(out, OPCODE_TSC, 1), timing->tsc - ticks + fast_counter, 7);
	if (timing->has_crystal)
		out = put(put(put(out, OPCODE_TMA, 2), (uint16_t)timing->crystal, 3), fast_counter,
			  2);
	if (timing->bus_ratio)
		out = put(put(out, OPCODE_CBR, 2), timing->bus_ratio, 2);
	return out;
}

/* Where execution is once `count` of the made-up calls have run. */
static uint64_t entering_ip(const struct rewrite_entry *entry, const struct return_stack *returns,
			    uint32_t count)
{
	return count < returns->depth ? return_stack_at(returns, count) - REWRITE_CALL_SIZE
				      : entry->state.last_ip;
}

size_t rewrite_enter(struct rewrite *rewrite, const struct rewrite_entry *entry,
		     const struct return_stack *returns)
{
	const uint64_t half_psb = UINT64_C(0x8202820282028202);
	uint8_t header[ENTRY_BYTES_MAX];
	uint8_t *out = put(put(header, half_psb, 8), half_psb, 8);

	out = put_mode(put_timing(out, &entry->state.timing), entry->state.mode);
	if (entry->is_running) {
		out = put(put(out, OPCODE_MODE, 1), pt_mol_tsx | entry->state.in_transaction, 1);
		out = put_ip(out, OPCODE_FUP, entering_ip(entry, returns, 0));
	}
	out = put(out, OPCODE_PSBEND, 2);
	for (uint32_t count = 1; count <= returns->depth; count++)
		out = put_ip(out, OPCODE_TIP, entering_ip(entry, returns, count));

	size_t size = (size_t)(out - header);
	memcpy(rewrite->bytes + entry->offset - size, header, size);
	return entry->offset - size;
}

static void make_room(struct writer *writer, size_t size)
{
	struct rewrite *rewrite = writer->rewrite;

	rewrite->size = size;
	if (rewrite->capacity < size + PACKET_BYTES_MAX) {
		rewrite->capacity = 2 * (size + PACKET_BYTES_MAX);
		rewrite->bytes = g_realloc(rewrite->bytes, rewrite->capacity);
	}
	writer->out = rewrite->bytes + size;
}

static size_t written(const struct writer *writer)
{
	return (size_t)(writer->out - writer->rewrite->bytes);
}

static void add_entry(struct writer *writer, bool is_running, bool ends_gap)
{
	struct rewrite_entry entry = { written(writer), writer->bits, is_running, ends_gap,
				       writer->reader.state };

	g_array_append_val(writer->rewrite->entries, entry);
}

static void write_mark(struct writer *writer, enum rewrite_mark mark)
{
	uint64_t payload = (uint64_t)writer->rewrite->entries->len << 8 | mark;

	add_entry(writer, false, true);
	writer->out = put(put(writer->out, OPCODE_MNT, 3), payload, 8);
	writer->is_in_event = writer->tips_may_be_late = false;
}

static void copy_packet(struct writer *writer, const struct pt_packet *packet)
{
	memcpy(writer->out, writer->reader.bytes + writer->reader.offset - packet->size,
	       packet->size);
	writer->out += packet->size;
}

static bool is_kernel(const struct writer *writer, uint64_t ip)
{
	return writer->has_kernel && packet_ip_is_kernel(ip);
}

static void write_enable(struct writer *writer, enum rewrite_mark mark, uint64_t ip)
{
	write_mark(writer, mark);
	writer->written_mode = writer->reader.state.mode;
	writer->out = put_ip(put_mode(writer->out, writer->written_mode), OPCODE_TIP_PGE, ip);
	add_entry(writer, true, false);
	writer->place = PLACE_USER;
}

static void write_tip(struct writer *writer, uint64_t ip)
{
	if (is_kernel(writer, ip)) {
		if (writer->place == PLACE_USER)
			writer->out = put_ip(writer->out, OPCODE_TIP_PGD, ip);
		writer->place = PLACE_KERNEL;
	} else if (writer->place == PLACE_KERNEL) {
		write_enable(writer, REWRITE_MARK_KERNEL_EXIT, ip);
	} else {
		if (writer->written_mode != writer->reader.state.mode)
			writer->out = put_mode(writer->out, writer->reader.state.mode);
		writer->written_mode = writer->reader.state.mode;
		writer->out = put_ip(writer->out, OPCODE_TIP, ip);
		writer->place = PLACE_USER;
		add_entry(writer, true, !writer->tips_may_be_late);
	}
	writer->is_in_event = false;
}

static void write_fup(struct writer *writer, uint64_t ip)
{
	if (writer->drops_fup) {
		writer->drops_fup = false;
		return;
	}
	if (writer->place == PLACE_AFTER_OVERFLOW)
		writer->place = is_kernel(writer, ip) ? PLACE_KERNEL : PLACE_USER;
	else
		writer->is_in_event = !writer->expects_tsx_fup;
	writer->expects_tsx_fup = false;
	if (writer->place != PLACE_KERNEL)
		writer->out = put_ip(writer->out, OPCODE_FUP, ip);
}

static void write_disable(struct writer *writer, const struct pt_packet_ip *ip)
{
	if (writer->place != PLACE_KERNEL) {
		writer->out = ip->ip ? put_ip(writer->out, OPCODE_TIP_PGD, ip->ip)
				     : put(writer->out, OPCODE_TIP_PGD, 1);
	}
	writer->place = PLACE_OFF;
	writer->is_in_event = false;
}

static void write_mode(struct writer *writer, const struct pt_packet *packet)
{
	/* MODE.Exec is written with the packet that it applies to. */
	if (packet->payload.mode.leaf != pt_mol_tsx || writer->place == PLACE_KERNEL)
		return;
	copy_packet(writer, packet);
	writer->expects_tsx_fup =
		writer->place == PLACE_USER && !packet->payload.mode.bits.tsx.abrt;
}

/* False if the packet has no place in the body of a period. */
static bool write_packet(struct writer *writer, const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		writer->tips_may_be_late = packet->payload.tnt.bit_size >= SHORT_TNT_BITS;
		if (writer->place != PLACE_KERNEL) {
			copy_packet(writer, packet);
			writer->bits += packet->payload.tnt.bit_size;
		}
		return true;
	case ppt_tip:
		write_tip(writer, packet->payload.ip.ip);
		return true;
	case ppt_tip_pge:
		if (is_kernel(writer, packet->payload.ip.ip))
			writer->place = PLACE_KERNEL;
		else
			write_enable(writer, REWRITE_MARK_ENABLE, packet->payload.ip.ip);
		return true;
	case ppt_tip_pgd:
		write_disable(writer, &packet->payload.ip);
		return true;
	case ppt_fup:
		write_fup(writer, packet->payload.ip.ip);
		return true;
	case ppt_mode:
		write_mode(writer, packet);
		return true;
	case ppt_ovf:
		write_mark(writer, REWRITE_MARK_OVERFLOW);
		copy_packet(writer, packet);
		writer->place = PLACE_AFTER_OVERFLOW;
		writer->drops_fup = writer->expects_tsx_fup = false;
		return true;
	case ppt_tsc:
	case ppt_tma:
	case ppt_mtc:
	case ppt_cyc:
		copy_packet(writer, packet);
		return true;
	case ppt_cbr:
		/* libipt gives up at a ratio of 0, which says nothing of the branches. */
		if (packet->payload.cbr.ratio)
			copy_packet(writer, packet);
		return true;
	case ppt_ptw:
		writer->drops_fup = packet->payload.ptw.ip;
		return true;
	case ppt_exstop:
		writer->drops_fup = packet->payload.exstop.ip;
		return true;
	default:
		return packet_is_aside(packet);
	}
}

/* Returns the mark that ends the rewrite. */
static enum rewrite_mark write_body(struct writer *writer, const struct period *period,
				    const struct pt_errata *errata)
{
	struct packet_reader *reader = &writer->reader;

	while (reader->offset < reader->size) {
		struct pt_packet packet;

		if (errata->skd007 && packet_is_cut_cyc(reader->bytes + reader->offset,
							reader->size - reader->offset))
			reader->offset++;

		int status = packet_reader_next(reader, &packet);
		if (status == -pte_eos && period->is_last)
			return REWRITE_MARK_END;
		if (status < 0 || !write_packet(writer, &packet))
			return REWRITE_MARK_BAD_PACKET;
		make_room(writer, written(writer));
	}
	if (writer->place != PLACE_USER || !period->next.is_valid)
		return REWRITE_MARK_END;
	if (!period->next.is_running || writer->is_in_event || writer->expects_tsx_fup)
		return REWRITE_MARK_MISMATCH;
	writer->out = put_ip(writer->out, OPCODE_FUP, period->next.ip);
	writer->out = put_ip(writer->out, OPCODE_TIP_PGD, REWRITE_END_IP);
	return REWRITE_MARK_END;
}

void rewrite_period(struct rewrite *rewrite, const struct period *period,
		    const struct pt_errata *errata)
{
	const struct period_header *header = &period->header;
	struct writer writer = {
		.rewrite = rewrite,
		.has_kernel = header->state.timing.config->has_kernel,
		.written_mode = header->state.mode,
	};

	if (header->is_running)
		writer.place = is_kernel(&writer, header->ip) ? PLACE_KERNEL : PLACE_USER;
	packet_reader_init(&writer.reader, period->bytes, period->size, header->size,
			   &header->state);
	make_room(&writer, ENTRY_BYTES_MAX);
	g_array_set_size(rewrite->entries, 0);
	add_entry(&writer, writer.place == PLACE_USER, true);
	g_array_index(rewrite->entries, struct rewrite_entry, 0).state.last_ip = header->ip;

	write_mark(&writer, write_body(&writer, period, errata));
	make_room(&writer, written(&writer));
	memset(writer.out, 0, PACKET_BYTES_MAX);
	packet_reader_deinit(&writer.reader);
}

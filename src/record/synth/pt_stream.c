#include "record/synth/pt_stream.h"

enum {
	PACKET_SIZE_MAX = 16,
	SHORT_TNT_BITS = 6,
	/* A PSB+ goes before the first enable after this many bytes. */
	PSB_PERIOD = 4096,
};

struct pt_stream {
	struct pt_encoder *encoder;
	uint8_t packet[PACKET_SIZE_MAX];
	GByteArray *bytes;
	size_t bytes_since_psb;
	struct pt_packet_tnt pending;
	bool is_enabled;
	/* Of the next instruction. */
	struct code_position position;
};

struct pt_stream *pt_stream_create(void)
{
	struct pt_stream *stream = g_new0(struct pt_stream, 1);
	struct pt_config config;
	pt_config_init(&config);
	config.begin = stream->packet;
	config.end = stream->packet + sizeof(stream->packet);
	stream->encoder = pt_alloc_encoder(&config);
	g_assert(stream->encoder);
	stream->bytes = g_byte_array_new();
	stream->bytes_since_psb = PSB_PERIOD;
	return stream;
}

void pt_stream_destroy(struct pt_stream *stream)
{
	pt_free_encoder(stream->encoder);
	g_byte_array_unref(stream->bytes);
	g_free(stream);
}

static void encode(struct pt_stream *stream, struct pt_packet packet)
{
	pt_enc_sync_set(stream->encoder, 0);
	int size = pt_enc_next(stream->encoder, &packet);
	g_assert(size > 0);
	g_byte_array_append(stream->bytes, stream->packet, (guint)size);
	stream->bytes_since_psb += (size_t)size;
}

static void flush_conditions(struct pt_stream *stream)
{
	if (stream->pending.bit_size)
		encode(stream, (struct pt_packet){ ppt_tnt_8, .payload.tnt = stream->pending });
	stream->pending = (struct pt_packet_tnt){ 0 };
}

static void add(struct pt_stream *stream, struct pt_packet packet)
{
	flush_conditions(stream);
	encode(stream, packet);
}

static void add_condition(struct pt_stream *stream, bool is_taken)
{
	stream->pending.payload = stream->pending.payload << 1 | is_taken;
	if (++stream->pending.bit_size == SHORT_TNT_BITS)
		flush_conditions(stream);
}

static void add_address(struct pt_stream *stream, enum pt_packet_type type, uint64_t address)
{
	bool fits_48_bits = (int64_t)(address << 16) >> 16 == (int64_t)address;
	add(stream,
	    (struct pt_packet){
		    type, .payload.ip = { fits_48_bits ? pt_ipc_sext_48 : pt_ipc_full, address } });
}

static void add_mode(struct pt_stream *stream, enum pt_exec_mode mode)
{
	add(stream, (struct pt_packet){
			    ppt_mode,
			    .payload.mode = { pt_mol_exec, .bits.exec = pt_set_exec_mode(mode) } });
}

static void disable(struct pt_stream *stream)
{
	add(stream, (struct pt_packet){ ppt_tip_pgd, .payload.ip.ipc = pt_ipc_suppressed });
	stream->is_enabled = false;
}

void pt_stream_synchronise(struct pt_stream *stream)
{
	stream->bytes_since_psb = PSB_PERIOD;
}

bool pt_stream_is_enabled(const struct pt_stream *stream)
{
	return stream->is_enabled;
}

void pt_stream_enable(struct pt_stream *stream, struct code_position position, uint64_t time)
{
	bool synchronises = stream->bytes_since_psb >= PSB_PERIOD;
	if (synchronises) {
		stream->bytes_since_psb = 0;
		add(stream, (struct pt_packet){ ppt_psb });
	}
	add(stream, (struct pt_packet){ ppt_tsc, .payload.tsc = { time } });
	if (synchronises)
		add(stream, (struct pt_packet){ ppt_psbend });
	add_mode(stream, position.mode);
	add_address(stream, ppt_tip_pge, position.address);
	stream->is_enabled = true;
	stream->position = position;
}

void pt_stream_interrupt(struct pt_stream *stream)
{
	if (!stream->is_enabled)
		return;
	add_address(stream, ppt_fup, stream->position.address);
	disable(stream);
}

static bool add_outcome(struct pt_stream *stream, struct instruction instruction,
			struct code_position next)
{
	uint64_t following = stream->position.address + instruction.size;
	uint64_t target = following + (uint64_t)(int64_t)instruction.displacement;
	if (stream->position.mode == ptem_32bit)
		target = (uint32_t)target;
	switch ((enum instruction_kind)instruction.kind) {
	case INSTRUCTION_PLAIN:
	case INSTRUCTION_UNUSUAL:
		return instruction.size && next.address == following;
	case INSTRUCTION_CALL:
	case INSTRUCTION_JUMP:
		return next.address == target;
	case INSTRUCTION_CONDITION:
		if (next.address != target && next.address != following)
			return false;
		add_condition(stream, next.address != following);
		return true;
	case INSTRUCTION_SYSCALL:
	case INSTRUCTION_SYSCALL_I386:
	case INSTRUCTION_TRAP:
		disable(stream);
		return true;
	default:
		if (next.mode != stream->position.mode)
			add_mode(stream, next.mode);
		add_address(stream, ppt_tip, next.address);
		return true;
	}
}

void pt_stream_retire(struct pt_stream *stream, struct instruction instruction,
		      struct code_position next)
{
	if (add_outcome(stream, instruction, next)) {
		stream->position = next;
		return;
	}
	/* A decoder drops what follows the last address before an overflow, so give it one here. */
	pt_stream_interrupt(stream);
	add_address(stream, ppt_tip_pge, stream->position.address);
	add(stream, (struct pt_packet){ ppt_ovf });
}

GByteArray *pt_stream_bytes(struct pt_stream *stream)
{
	return stream->bytes;
}

#include "record/synth/pt_stream.h"

#include <string.h>

/* The first bytes of packets. */
enum {
	TSC = 0x19,
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TIP_PGD = 0x01,
	FUP = 0x1d,
	/* Added to those four: six bytes of address follow, or eight. */
	SIGN_EXTENDED = 3 << 5,
	FULL = 6 << 5,
	MODE_EXEC = 0x99,
	PSBEND = 0x2302,
	OVF = 0xf302,
};
#define HALF_PSB UINT64_C(0x8202820282028202)

enum {
	SHORT_TNT_BITS = 6,
	/* A PSB+ goes before the first enable after this many bytes. */
	PSB_PERIOD = 4096,
};

struct pt_stream {
	uint8_t *bytes;
	size_t size, capacity;
	bool compresses_returns, wants_psb;
	size_t bytes_since_psb;
	/* Conditions that are not written yet, below a 1. */
	unsigned pending;
	bool is_enabled;
	/* Of the next instruction. */
	struct code_position position;
	/* The last bytes, which lead on from `position` to a place that is not known yet. */
	size_t unplaced;
};

struct pt_stream *pt_stream_create(bool compresses_returns)
{
	struct pt_stream *stream = g_new(struct pt_stream, 1);
	*stream = (struct pt_stream){ .compresses_returns = compresses_returns,
				      .wants_psb = true,
				      .pending = 1 };
	return stream;
}

void pt_stream_destroy(struct pt_stream *stream)
{
	g_free(stream->bytes);
	g_free(stream);
}

static uint8_t *extend(struct pt_stream *stream, size_t size)
{
	if (stream->size + size + sizeof(uint64_t) > stream->capacity) {
		stream->capacity = 2 * (stream->size + size + sizeof(uint64_t));
		stream->bytes = g_realloc(stream->bytes, stream->capacity);
	}
	stream->size += size;
	stream->bytes_since_psb += size;
	return stream->bytes + stream->size - size;
}

static void flush_conditions(struct pt_stream *stream)
{
	if (stream->pending > 1)
		*extend(stream, 1) = (uint8_t)(stream->pending << 1);
	stream->pending = 1;
}

/* Up to 8 bytes, the first in the lowest bits. */
static void add(struct pt_stream *stream, uint64_t bytes, size_t size)
{
	flush_conditions(stream);
	memcpy(extend(stream, size), &bytes, sizeof(bytes));
	stream->unplaced += stream->unplaced ? size : 0;
}

static void add_condition(struct pt_stream *stream, bool is_taken)
{
	stream->pending = stream->pending << 1 | is_taken;
	if (stream->pending >> SHORT_TNT_BITS)
		flush_conditions(stream);
}

static void add_address(struct pt_stream *stream, unsigned type, uint64_t address)
{
	if ((int64_t)(address << 16) >> 16 == (int64_t)address) {
		add(stream, type | SIGN_EXTENDED | address << 8, 7);
	} else {
		add(stream, type | FULL, 1);
		add(stream, address, 8);
	}
}

static void add_mode(struct pt_stream *stream, enum pt_exec_mode mode)
{
	add(stream, MODE_EXEC | (mode == ptem_64bit ? 1 : 2) << 8, 2);
}

void pt_stream_append(struct pt_stream *stream, const uint8_t *packets, size_t size)
{
	memcpy(extend(stream, size), packets, size);
	stream->unplaced += size;
}

void pt_stream_move(struct pt_stream *stream, uint64_t address)
{
	stream->position.address = address;
	stream->unplaced = 0;
}

void pt_stream_add_time(struct pt_stream *stream, uint64_t time)
{
	add(stream, TSC | time << 8, 8);
}

void pt_stream_add_sync(struct pt_stream *stream, uint64_t time)
{
	stream->wants_psb = false;
	stream->bytes_since_psb = 0;
	add(stream, HALF_PSB, 8);
	add(stream, HALF_PSB, 8);
	pt_stream_add_time(stream, time);
	if (stream->is_enabled) {
		add_mode(stream, stream->position.mode);
		add_address(stream, FUP, stream->position.address);
	}
	add(stream, PSBEND, 2);
}

void pt_stream_disable(struct pt_stream *stream)
{
	add(stream, TIP_PGD, 1);
	stream->is_enabled = false;
	stream->unplaced = 0;
}

void pt_stream_synchronise(struct pt_stream *stream)
{
	stream->wants_psb = true;
}

bool pt_stream_is_enabled(const struct pt_stream *stream)
{
	return stream->is_enabled;
}

void pt_stream_enable(struct pt_stream *stream, struct code_position position, uint64_t time)
{
	if (stream->wants_psb ||
	    (!stream->compresses_returns && stream->bytes_since_psb >= PSB_PERIOD))
		pt_stream_add_sync(stream, time);
	else
		pt_stream_add_time(stream, time);
	add_mode(stream, position.mode);
	add_address(stream, TIP_PGE, position.address);
	stream->is_enabled = true;
	stream->position = position;
}

void pt_stream_interrupt(struct pt_stream *stream)
{
	if (!stream->is_enabled)
		return;
	add_address(stream, FUP, stream->position.address);
	pt_stream_disable(stream);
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
		pt_stream_disable(stream);
		return true;
	default:
		if (next.mode != stream->position.mode)
			add_mode(stream, next.mode);
		add_address(stream, TIP, next.address);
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
	add_address(stream, TIP_PGE, stream->position.address);
	add(stream, OVF, 2);
}

size_t pt_stream_size(const struct pt_stream *stream)
{
	return stream->size;
}

struct iovec pt_stream_take(struct pt_stream *stream)
{
	const struct iovec packets = { stream->bytes, stream->size };
	stream->size = stream->unplaced = 0;
	return packets;
}

void pt_stream_drop_unplaced(struct pt_stream *stream)
{
	stream->size -= stream->unplaced;
	stream->unplaced = 0;
}

struct pt_stream *pt_stream_split(struct pt_stream *stream)
{
	struct pt_stream *earlier = g_memdup2(stream, sizeof(*stream));
	stream->bytes = NULL;
	stream->size = stream->capacity = stream->unplaced = 0;
	stream->pending = 1;
	if (!stream->is_enabled)
		return earlier;
	add_mode(stream, stream->position.mode);
	add_address(stream, TIP_PGE, stream->position.address);
	size_t unplaced = earlier->unplaced;
	pt_stream_drop_unplaced(earlier);
	pt_stream_append(stream, earlier->bytes + earlier->size, unplaced);
	pt_stream_interrupt(earlier);
	return earlier;
}

/* Reads packets with libipt, and keeps the state that they build up. */
#pragma once

#include "decoder/timing.h"

#include <intel-pt.h>

enum { PSB_SIZE = 16 };

struct packet_state {
	struct timing timing;
	uint64_t last_ip;
	enum pt_exec_mode mode;
	bool in_transaction;
};

struct packet_reader {
	struct pt_packet_decoder *decoder;
	const uint8_t *bytes;
	size_t size;
	/* Of the next packet. The caller may move it over packets that it reads itself. */
	size_t offset;
	struct packet_state state;
};

void packet_reader_init(struct packet_reader *reader, const uint8_t *bytes, size_t size,
			size_t offset, const struct packet_state *state);
void packet_reader_deinit(struct packet_reader *reader);

/*
 * Returns 0, -pte_eos if the bytes end before the packet does, or another libipt error.
 * An address that is not suppressed comes back in full.
 */
int packet_reader_next(struct packet_reader *reader, struct pt_packet *ret);

/* True for packets that say nothing about where the program is or how its code is to be read. */
bool packet_is_aside(const struct pt_packet *packet);

/* Erratum SKD007: an overflow can cut a CYC packet short after its first byte. */
static inline bool packet_is_cut_cyc(const uint8_t *bytes, size_t size)
{
	return size >= 3 && (bytes[0] & 7) == 7 && bytes[1] == 0x02 && bytes[2] == 0xf3;
}

static inline uint64_t packet_expand_ip(enum pt_ip_compression compression, uint64_t payload,
					uint64_t last_ip)
{
	static const uint64_t kept[8] = { [pt_ipc_update_16] = ~UINT64_C(0) << 16,
					  [pt_ipc_update_32] = ~UINT64_C(0) << 32,
					  [pt_ipc_update_48] = ~UINT64_C(0) << 48 };
	uint64_t updated = (last_ip & kept[compression]) | (payload & ~kept[compression]);
	uint64_t extended = (uint64_t)((int64_t)(payload << 16) >> 16);

	return compression == pt_ipc_sext_48 ? extended : updated;
}

/* The vsyscall page lies in the kernel's half, but programs jump there in user mode. */
static inline bool packet_ip_is_kernel(uint64_t ip)
{
	return ip >> 63 && ip >> 12 != UINT64_C(0xffffffffff600);
}

/* The two PT packets that translated code writes for branches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	/* Six bytes of address follow. */
	PACKET_TIP = 0x6d,
	PACKET_TIP_SIZE = 7,
	/* Eight do. */
	PACKET_FULL_TIP = 0xcd,
	PACKET_TSC = 0x19,
	PACKET_TSC_SIZE = 8,
	TNT_BITS = 6,
	/* So that the TNT packets of a branch and the first byte of a TIP fit one store. */
	PENDING_MAX = 3 * TNT_BITS - 1,
};

/* Up to four bytes, the first in the lowest bits. */
struct packets {
	uint32_t bytes, size;
};

static inline struct packets packets_add(struct packets packets, uint32_t byte)
{
	return (struct packets){ packets.bytes | byte << 8 * (packets.size & 3), packets.size + 1 };
}

/* For `pending` branches that were not taken, and perhaps one that was. */
static inline struct packets packets_of_conditions(unsigned pending, bool is_taken)
{
	struct packets packets = { 0 };
	for (; pending >= TNT_BITS; pending -= TNT_BITS)
		packets = packets_add(packets, 2U << TNT_BITS);
	if (pending || is_taken)
		packets =
			packets_add(packets, 2U << (pending + is_taken) | (unsigned)is_taken << 1);
	return packets;
}

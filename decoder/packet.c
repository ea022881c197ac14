#include "decoder/packet.h"

#include <glib.h>

void packet_reader_init(struct packet_reader *reader, const uint8_t *bytes, size_t size,
			size_t offset, const struct packet_state *state)
{
	*reader = (struct packet_reader){
		.bytes = bytes, .size = size, .offset = offset, .state = *state
	};
	if (offset >= size)
		return;

	struct pt_config config;
	pt_config_init(&config);
	config.begin = (uint8_t *)bytes;
	config.end = config.begin + size;
	reader->decoder = pt_pkt_alloc_decoder(&config);
	if (!reader->decoder)
		g_error("out of memory for a packet decoder");
}

void packet_reader_deinit(struct packet_reader *reader)
{
	pt_pkt_free_decoder(reader->decoder);
}

static void apply_ip(struct packet_state *state, struct pt_packet_ip *ip)
{
	if (ip->ipc == pt_ipc_suppressed) {
		ip->ip = 0;
		return;
	}
	ip->ip = state->last_ip = packet_expand_ip(ip->ipc, ip->ip, state->last_ip);
	ip->ipc = pt_ipc_full;
}

static int apply_mode(struct packet_state *state, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_tsx) {
		state->in_transaction = mode->bits.tsx.intx;
		return 0;
	}
	if (pt_get_exec_mode(&mode->bits.exec) == ptem_unknown)
		return -pte_bad_packet;
	state->mode = pt_get_exec_mode(&mode->bits.exec);
	return 0;
}

static int apply(struct packet_state *state, struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_fup:
		apply_ip(state, &packet->payload.ip);
		return packet->payload.ip.ipc == pt_ipc_suppressed ? -pte_noip : 0;
	case ppt_tip_pgd:
		apply_ip(state, &packet->payload.ip);
		return 0;
	case ppt_tnt_64:
		return packet->payload.tnt.bit_size ? 0 : -pte_bad_packet;
	case ppt_psb:
	case ppt_ovf:
		state->last_ip = 0;
		return 0;
	case ppt_mode:
		return apply_mode(state, &packet->payload.mode);
	case ppt_tsc:
		timing_on_tsc(&state->timing, packet->payload.tsc.tsc);
		return 0;
	case ppt_tma:
		timing_on_tma(&state->timing, packet->payload.tma.ctc, packet->payload.tma.fc);
		return 0;
	case ppt_mtc:
		timing_on_mtc(&state->timing, packet->payload.mtc.ctc);
		return 0;
	case ppt_cyc:
		timing_on_cyc(&state->timing, packet->payload.cyc.value);
		return 0;
	case ppt_cbr:
		timing_on_cbr(&state->timing, packet->payload.cbr.ratio);
		return 0;
	default:
		return 0;
	}
}

int packet_reader_next(struct packet_reader *reader, struct pt_packet *ret)
{
	if (reader->offset >= reader->size)
		return -pte_eos;

	int status = pt_pkt_sync_set(reader->decoder, reader->offset);
	if (status >= 0)
		status = pt_pkt_next(reader->decoder, ret, sizeof(*ret));
	if (status < 0)
		return status;
	reader->offset += ret->size;
	return apply(&reader->state, ret);
}

bool packet_is_aside(const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_pad:
	case ppt_tsc:
	case ppt_tma:
	case ppt_mtc:
	case ppt_cyc:
	case ppt_cbr:
	case ppt_pip:
	case ppt_vmcs:
	case ppt_mnt:
	case ppt_stop:
	case ppt_mwait:
	case ppt_pwre:
	case ppt_pwrx:
		return true;
	default:
		return false;
	}
}

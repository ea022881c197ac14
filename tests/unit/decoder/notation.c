#include "tests/unit/decoder/notation.h"

#include <inttypes.h>

void notation_read_code(struct bench *bench, const char *text)
{
	uint64_t offset = 0;

	while (*text) {
		char *end;
		uint64_t number = g_ascii_strtoull(text, &end, 16);

		assert_ptr_not_equal(end, text);
		if (*end == ':') {
			offset = number - BENCH_BASE;
			end++;
		} else {
			assert_true(offset < BENCH_CODE_SIZE);
			bench->code[offset++] = (uint8_t)number;
		}
		text = end;
	}
}

static const struct {
	const char *name;
	struct pt_packet packet;
} packets[] = {
	{ "psb", { .type = ppt_psb } },
	{ "psbend", { .type = ppt_psbend } },
	{ "pad", { .type = ppt_pad } },
	{ "ovf", { .type = ppt_ovf } },
	{ "pip", { .type = ppt_pip, .payload.pip.cr3 = 0x7000 } },
	{ "vmcs", { .type = ppt_vmcs, .payload.vmcs.base = 0x8000 } },
	{ "mnt", { .type = ppt_mnt, .payload.mnt.payload = 2 } },
	{ "ptw", { .type = ppt_ptw, .payload.ptw.ip = 1 } },
	{ "mode64", { .type = ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } } },
	{ "mode32", { .type = ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csd = 1 } } },
	{ "xbegin", { .type = ppt_mode, .payload.mode = { pt_mol_tsx, .bits.tsx.intx = 1 } } },
	{ "xabort", { .type = ppt_mode, .payload.mode = { pt_mol_tsx, .bits.tsx.abrt = 1 } } },
	{ "xend", { .type = ppt_mode, .payload.mode = { pt_mol_tsx } } },
	{ "fup", { .type = ppt_fup } },
	{ "tip", { .type = ppt_tip } },
	{ "pge", { .type = ppt_tip_pge } },
	{ "pgd", { .type = ppt_tip_pgd } },
	{ "tnt", { .type = ppt_tnt_8 } },
	{ "longtnt", { .type = ppt_tnt_64 } },
	{ "tsc", { .type = ppt_tsc } },
	{ "tma", { .type = ppt_tma } },
	{ "mtc", { .type = ppt_mtc } },
	{ "cyc", { .type = ppt_cyc } },
	{ "cbr", { .type = ppt_cbr } },
	{ "raw", { .type = ppt_unknown } },
};

static void write_packet(struct bench *bench, struct pt_packet packet, const char *argument)
{
	uint64_t number = g_ascii_strtoull(argument, NULL, 16);
	uint8_t byte = (uint8_t)number;

	switch (packet.type) {
	case ppt_unknown:
		g_byte_array_append(bench->trace, &byte, 1);
		return;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		bench_write_ip(bench, packet.type, number);
		return;
	case ppt_tnt_8:
	case ppt_tnt_64:
		packet.payload.tnt = (struct pt_packet_tnt){ (uint8_t)strlen(argument),
							     g_ascii_strtoull(argument, NULL, 2) };
		break;
	case ppt_tsc:
		packet.payload.tsc.tsc = number;
		break;
	case ppt_tma:
		packet.payload.tma.ctc = (uint16_t)number;
		break;
	case ppt_mtc:
		packet.payload.mtc.ctc = byte;
		break;
	case ppt_cyc:
		packet.payload.cyc.value = number;
		break;
	case ppt_cbr:
		packet.payload.cbr.ratio = byte;
		break;
	default:
		break;
	}
	bench_write(bench, packet);
}

void notation_read_trace(struct bench *bench, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", 0);

	for (char **word = words; *word; word++) {
		g_auto(GStrv) parts = g_strsplit(*word, ":", 2);
		bool is_known = false;

		for (size_t i = 0; i < G_N_ELEMENTS(packets); i++) {
			if (g_str_equal(packets[i].name, parts[0])) {
				write_packet(bench, packets[i].packet, parts[1] ? parts[1] : "");
				is_known = true;
			}
		}
		assert_true(is_known);
	}
}

static void write_branch(GString *text, const struct branch *branch)
{
	static const char *const kinds[] = { "call",	"return", "crossing", "brief",
					     "jump",	"enable", "syscall",  "interrupt",
					     "disable", "async",  "sync",     "gap" };
	static const char *const exits[] = {
		"other", "call", "return", "jump", "condition", "trap"
	};
	static const char *const gaps[] = { "overflow", "no-code", "mismatch", "bad-packet" };
	static const char *const flags[] = { "indirect", "conditional", "entry",
					     "tx",	 "i386",	"kernel" };

	g_string_append(text, kinds[branch->kind]);
	if (branch->kind == BRANCH_DISABLE || branch->kind == BRANCH_GAP)
		g_string_append_printf(text, ":%s",
				       (branch->kind == BRANCH_GAP ? gaps : exits)[branch->detail]);
	if (branch->from || branch->to)
		g_string_append_c(text, ' ');
	if (branch->from)
		g_string_append_printf(text, "%" PRIx64, branch->from);
	if (branch->size)
		g_string_append_printf(text, "+%d", branch->size);
	if (branch->to)
		g_string_append_printf(text, ">%" PRIx64 "%s", branch->to,
				       branch->to_owner ? "" : "?");
	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
		if (branch->flags >> i & 1)
			g_string_append_printf(text, " %s", flags[i]);
	}
}

char *notation_write_branches(const GArray *branches, bool with_times)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < branches->len; i++) {
		const struct branch *branch = &g_array_index(branches, struct branch, i);

		g_string_append(text, i ? ", " : "");
		write_branch(text, branch);
		if (with_times)
			g_string_append_printf(text, " @%" PRIx64, branch->time);
	}
	return g_string_free(text, false);
}

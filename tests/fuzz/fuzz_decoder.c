/* Any code and any trace: the fast path must give the branches that libipt's method gives. */
#include "tests/fuzz/target.h"
#include "tests/unit/decoder/generator.h"

#include <sys/prctl.h>

/* An input is this, then `code_size` bytes for the code, then bytes for the trace. One of odd size
 * is decoded with crossings. */
struct header {
	uint8_t flags;
	/* If not 0, the generator makes a run from it, and the bytes are patches to that. */
	uint8_t seed;
	uint16_t code_size;
};

enum {
	HAS_KERNEL = 1 << 0,
	IS_SPLIT = 1 << 1,
	IS_BROADWELL = 1 << 2,
	SAVES_CODE = 1 << 3,
	/* For the generator. */
	COMPRESSES_RETURNS = 1 << 4,
	HAS_STRAY_RETURNS = 1 << 5,
	USES_LONG_TNT = 1 << 6,
	DEFERS_TIPS = 1 << 7,
};

enum { PATCH_SIZE = 3, GENERATED_STEPS = 500, BROADWELL_MODEL = 0x3d };

/* Each patch is a 16-bit place and a byte. */
static void patch(uint8_t *bytes, size_t size, const uint8_t *patches, size_t patches_size)
{
	for (size_t i = 0; i + PATCH_SIZE <= patches_size; i += PATCH_SIZE)
		bytes[(patches[i] | (size_t)patches[i + 1] << 8) % size] = patches[i + 2];
}

static void generate(struct bench *bench, struct header header)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(header.seed);
	const struct generator_options options = {
		.steps = GENERATED_STEPS,
		.timing = header.seed % 4,
		.is_32_bit = header.seed % 5 == 0,
		.overflows = header.seed % 7 == 0,
		.compresses_returns = header.flags & COMPRESSES_RETURNS,
		.has_stray_returns = header.flags & HAS_STRAY_RETURNS,
		.uses_long_tnt = header.flags & USES_LONG_TNT,
		.defers_tips = header.flags & DEFERS_TIPS,
	};

	g_array_unref(generator_run(bench, random, &options));
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
	/* Clearing huge pages would take longer than a run. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct header header;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, data, sizeof(header));

	const uint8_t *code = data + sizeof(header);
	size_t code_size = MIN(header.code_size, size - sizeof(header));
	const uint8_t *trace = code + code_size;
	size_t trace_size = size - sizeof(header) - code_size;
	struct bench *bench = bench_create();

	bench->config.has_kernel = header.flags & HAS_KERNEL;
	bench->config.reports_crossings = size % 2;
	bench->split = header.flags & IS_SPLIT ? BENCH_OWNER_SIZE + 3 : 0;
	if (header.seed) {
		generate(bench, header);
		patch(bench->code, BENCH_CODE_SIZE, code, code_size);
		patch(bench->trace->data, bench->trace->len, trace, trace_size);
	} else {
		/* The code repeats, so that most targets land in it. */
		for (size_t i = 0; code_size && i < BENCH_CODE_SIZE; i += code_size)
			memcpy(bench->code + i, code, MIN(code_size, BENCH_CODE_SIZE - i));
		g_byte_array_append(bench->trace, trace, (guint)trace_size);
	}
	/* libipt then works around errata. */
	if (header.flags & IS_BROADWELL) {
		bench->config.family = 6;
		bench->config.model = BROADWELL_MODEL;
	}
	if (header.flags & SAVES_CODE)
		bench_save_code(bench);

	struct bench_result fast;
	struct bench_result libipt;

	bench_decode(bench, &fast, &libipt);
	bench_result_deinit(&fast);
	bench_result_deinit(&libipt);
	bench_destroy(bench);
	return 0;
}

#include "tests/unit/decoder/bench.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

const void *bench_owner(const struct bench *bench, uint64_t offset)
{
	return offset < BENCH_CODE_SIZE ? &bench->code[offset - offset % BENCH_OWNER_SIZE] : NULL;
}

static struct code_owner owner_at(const struct code_file *file, uint64_t offset)
{
	uint64_t start = offset - offset % BENCH_OWNER_SIZE;

	assert_true(offset < file->size);
	return (struct code_owner){ file->bytes + start, start, start + BENCH_OWNER_SIZE };
}

/* Parts are shorter than many blocks, recur, and leave some code outside them all. */
static const void *part_at(const void *owner, uint64_t offset)
{
	uint64_t number = offset / 7 % 5;

	return number < 2 ? NULL : (const uint8_t *)owner + number;
}

static const void *space_at(void *context, uint64_t time, G_GNUC_UNUSED uint64_t address)
{
	const struct bench *bench = context;

	return time < bench->second_space_time ? &bench->base : &bench->second_space_time;
}

static bool mapping_at(void *context, const void *space, uint64_t address, struct code_mapping *ret)
{
	const struct bench *bench = context;
	uint64_t base = space == &bench->base ? bench->base : BENCH_SECOND_BASE;

	/* Like real mappings, this one runs past the end of its file. */
	*ret = (struct code_mapping){ base, base + BENCH_CODE_SIZE + 0x100, 0, &bench->file };
	if (address < base + bench->split) {
		ret->end = base + bench->split;
	} else {
		ret->start += bench->split;
		ret->offset = bench->split;
	}
	return address >= ret->start && address < ret->end;
}

struct bench *bench_create(void)
{
	struct bench *bench = g_new0(struct bench, 1);
	struct pt_config config;

	memset(bench->code, 0x90, sizeof(bench->code));
	bench->file = (struct code_file){ bench->code, sizeof(bench->code), NULL, owner_at };
	bench->config = (struct trace_config){
		.cpuid_0x15_eax = 2,
		.cpuid_0x15_ebx = 2 * BENCH_TSC_PER_CRYSTAL,
		.mtc_period = BENCH_MTC_PERIOD,
		.nominal_ratio = BENCH_BUS_RATIO,
		.clock = { .mult = 2, .shift = 1 },
	};
	bench->base = BENCH_BASE;
	bench->second_space_time = UINT64_MAX;
	bench->trace = g_byte_array_new();
	pt_config_init(&config);
	config.begin = bench->packet;
	config.end = bench->packet + sizeof(bench->packet);
	bench->encoder = pt_alloc_encoder(&config);
	assert_non_null(bench->encoder);
	return bench;
}

void bench_destroy(struct bench *bench)
{
	if (bench->path)
		close(bench->descriptor);
	g_free(bench->path);
	pt_free_encoder(bench->encoder);
	g_byte_array_unref(bench->trace);
	g_free(bench);
}

void bench_save_code(struct bench *bench)
{
	/* Without a name, so that a test that fails leaves nothing. */
	int descriptor = memfd_create("code", MFD_CLOEXEC);

	assert_true(descriptor >= 0);
	assert_int_equal(write(descriptor, bench->code, sizeof(bench->code)), sizeof(bench->code));
	bench->descriptor = descriptor;
	bench->path = g_strdup_printf("/proc/self/fd/%d", descriptor);
	bench->file.path = bench->path;
}

void bench_write(struct bench *bench, struct pt_packet packet)
{
	assert_int_equal(pt_enc_sync_set(bench->encoder, 0), 0);

	int size = pt_enc_next(bench->encoder, &packet);
	assert_true(size > 0);
	g_byte_array_append(bench->trace, bench->packet, (guint)size);
	if (packet.type == ppt_psb || packet.type == ppt_ovf)
		bench->last_ip = 0;
}

void bench_write_ip(struct bench *bench, enum pt_packet_type type, uint64_t ip)
{
	uint64_t changed = ip ^ bench->last_ip;
	enum pt_ip_compression compression = pt_ipc_sext_48;

	if (!ip)
		compression = pt_ipc_suppressed;
	else if (!(changed >> 16))
		compression = pt_ipc_update_16;
	else if (!(changed >> 32))
		compression = pt_ipc_update_32;
	else if (!(changed >> 48))
		compression = pt_ipc_update_48;
	bench_write(bench, (struct pt_packet){ .type = type, .payload.ip = { compression, ip } });
	if (ip)
		bench->last_ip = ip;
}

/* Decodes a copy that ends at an unreadable page, which catches libipt's reads as well as ours. */
static void decode_guarded(struct bench *bench, struct decoder *decoder, struct segment segment,
			   struct branch_batch *batch)
{
	const struct code_source code = { bench, space_at, mapping_at,
					  bench->config.reports_crossings ? part_at : NULL };
	size_t page = (size_t)getpagesize();
	size_t size = segment.size + segment.lookahead;
	size_t readable = (size / page + 1) * page;
	uint8_t *area = mmap(NULL, readable + page, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	assert_int_equal(mprotect(area + readable, page, PROT_NONE), 0);
	segment.bytes = memcpy(area + readable - size, segment.bytes, size);
	decoder_decode(decoder, &segment, &code, batch);
	munmap(area, readable + page);
	for (size_t i = 1; i < batch->count; i++)
		assert_true(batch->branches[i].time >= batch->branches[i - 1].time);
}

static GArray *decode(struct bench *bench, struct decoder *decoder, bool is_cut)
{
	GArray *branches = g_array_new(false, false, sizeof(struct branch));
	const uint8_t *bytes = bench->trace->data;
	size_t size = bench->trace->len;
	struct branch_batch batch = { 0 };

	for (size_t start = segment_find_start(bytes, size); start < size;) {
		size_t end =
			is_cut ? start + 16 +
					 segment_find_start(bytes + start + 16, size - start - 16)
			       : size;
		struct segment segment = { bytes + start, end - start,
					   MIN(size - end, (size_t)SEGMENT_LOOKAHEAD),
					   bench->reference_tsc };

		decode_guarded(bench, decoder, segment, &batch);
		g_array_append_vals(branches, batch.branches, (guint)batch.count);
		start = end;
	}
	branch_batch_deinit(&batch);
	return branches;
}

static bool is_same(const struct branch *a, const struct branch *b)
{
	return a->from == b->from && a->to == b->to && a->from_owner == b->from_owner &&
	       a->to_owner == b->to_owner && a->kind == b->kind && a->flags == b->flags &&
	       a->detail == b->detail && a->size == b->size && a->instructions == b->instructions;
}

static void print_branch(const char *label, const struct branch *branch)
{
	print_error("%s: kind %d, %" PRIx64 " (%p) to %" PRIx64
		    " (%p), flags %x, detail %d, size %d\n",
		    label, branch->kind, branch->from, branch->from_owner, branch->to,
		    branch->to_owner, branch->flags, branch->detail, branch->size);
}

void bench_assert_same(const GArray *expected, const GArray *actual)
{
	for (guint i = 0; i < MIN(expected->len, actual->len); i++) {
		const struct branch *wanted = &g_array_index(expected, struct branch, i);
		const struct branch *found = &g_array_index(actual, struct branch, i);

		if (!is_same(wanted, found)) {
			print_branch("expected", wanted);
			print_branch("found", found);
			fail_msg("branch %u differs", i);
		}
	}
	assert_int_equal(expected->len, actual->len);
}

static struct bench_result decode_by(struct bench *bench, enum decoder_method method)
{
	struct decoder_cache *cache = decoder_cache_create();
	struct decoder *decoder = decoder_create(&bench->config, method, cache);
	struct bench_result result = { .branches = decode(bench, decoder, false) };

	result.counts = decoder_get_counts(decoder);

	/* The second time, the caches are warm. */
	g_autoptr(GArray) cut = decode(bench, decoder, true);
	decoder_destroy(decoder);
	decoder_cache_destroy(cache);
	bench_assert_same(result.branches, cut);
	return result;
}

void bench_decode(struct bench *bench, struct bench_result *fast, struct bench_result *libipt)
{
	*fast = decode_by(bench, DECODER_FAST);
	*libipt = decode_by(bench, DECODER_LIBIPT);
	assert_int_equal(libipt->counts.fast_bytes, 0);
	bench_assert_same(libipt->branches, fast->branches);
}

void bench_result_deinit(struct bench_result *result)
{
	g_array_unref(result->branches);
}

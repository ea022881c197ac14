/* What the decoder's tests stand on: a file of code, two address spaces and a trace to write. */
#pragma once

#include "decoder/decoder.h"

#include <glib.h>
#include <intel-pt.h>

/* cmocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
	BENCH_CODE_SIZE = 0x4000,
	/* Each stretch of this many bytes has an owner of its own. */
	BENCH_OWNER_SIZE = 0x100,
	BENCH_BASE = 0x1000,
	BENCH_SECOND_BASE = 0x21000,
	BENCH_TSC_PER_CRYSTAL = 10,
	BENCH_MTC_PERIOD = 3,
	BENCH_BUS_RATIO = 20,
};

struct bench {
	struct code_file file;
	uint8_t code[BENCH_CODE_SIZE];
	/* A nanosecond is a TSC tick. */
	struct trace_config config;
	uint64_t reference_tsc;
	/* Where the first space maps the code; as two mappings if `split` is an offset in it. */
	uint64_t base, split;
	/* From then on the code is at BENCH_SECOND_BASE, in another space. */
	uint64_t second_space_time;
	GByteArray *trace;
	uint64_t last_ip;
	struct pt_encoder *encoder;
	uint8_t packet[32];
	int descriptor;
	char *path;
};

/* The code starts out as nops. */
struct bench *bench_create(void);
void bench_destroy(struct bench *bench);

/* Saves the code, which lets libipt use its block cache. */
void bench_save_code(struct bench *bench);

const void *bench_owner(const struct bench *bench, uint64_t offset);

void bench_write(struct bench *bench, struct pt_packet packet);
/* Compresses as a processor does. An address of 0 is suppressed. */
void bench_write_ip(struct bench *bench, enum pt_packet_type type, uint64_t ip);

struct bench_result {
	GArray *branches;
	struct decoder_counts counts;
};

/*
 * Decodes the trace by both methods, whole and cut at each PSB, asserts that all four agree in
 * everything but time, and returns what each method gave.
 */
void bench_decode(struct bench *bench, struct bench_result *fast, struct bench_result *libipt);
void bench_result_deinit(struct bench_result *result);

void bench_assert_same(const GArray *expected, const GArray *actual);

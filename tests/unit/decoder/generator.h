/* Writes a random program, runs it at random, and encodes the run as a processor would. */
#pragma once

#include "tests/unit/decoder/bench.h"

enum generator_timing { GENERATOR_UNTIMED, GENERATOR_TSC, GENERATOR_MTC, GENERATOR_CYC };

enum { GENERATOR_MAX_STEPS = 6000 };

struct generator_options {
	/* How many instructions to run. */
	unsigned steps;
	enum generator_timing timing;
	/* Some returns do not go back to their call. */
	bool has_stray_returns;
	bool compresses_returns;
	bool uses_long_tnt;
	bool defers_tips;
	bool is_32_bit;
	bool overflows;
};

/* Fills in the bench's code and trace, and returns the true branches with their true times. */
GArray *generator_run(struct bench *bench, GRand *random, const struct generator_options *options);

/* Reads the instruction that a stopped thread is about to run, and keeps it decodable. */
#pragma once

#include "record/step/processors.h"
#include "record/step/stepper.h"

struct fetched {
	struct code_position position;
	/* Its size is 0 if it cannot be read or is invalid. */
	struct instruction instruction;
	bool pushes_flags, reads_clock, is_in_vdso;
};

struct fetcher {
	struct intake *intake;
	struct processors *processors;
	const struct stepper_guide *guide;
};

/* Where the recording would give a decoder other bytes, the page is copied into the recording. */
struct fetched fetch_instruction(const struct fetcher *fetcher, const struct tracee *tracee,
				 struct code_position position);

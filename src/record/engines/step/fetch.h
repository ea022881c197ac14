/* Reads the instruction that a stopped thread is about to run, and saves its code if need be. */
#pragma once

#include "record/engines/step/stepper.h"
#include "record/synth/virtual_cpus.h"

struct fetched {
	struct code_position position;
	/* Its size is 0 if it cannot be read or is invalid. */
	struct instruction instruction;
	bool pushes_flags, reads_clock, is_in_vdso;
	enum stack_move stack_move;
};

struct fetcher {
	struct sink *sink;
	struct virtual_cpus *cpus;
	const struct stepper_hooks *hooks;
};

/* Where the recording would give a decoder other bytes, the page is copied into the recording. */
struct fetched fetch_instruction(const struct fetcher *fetcher, const struct tracee *tracee,
				 struct code_position position);

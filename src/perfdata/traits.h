/*
 * What a reader must know about the engine that made a recording. An engine declares its traits
 * and the recording carries them, so no code asks for an engine's name. No trait implies another.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The payload of EXTENSION_TRAITS, a byte each: add members only at the end, and only bools. */
struct engine_traits {
	/* It writes PT, and not only syscalls with their stacks. */
	bool sees_every_call;
	/* The processor that the file names wrote the trace, so its errata apply. */
	bool has_errata;
	/* The trace has a timestamp at every switch between threads, even without MTC. */
	bool times_every_switch;
	/* The CPUs of its trace streams are made up, and a thread keeps its own while traced. */
	bool has_virtual_cpus;
	/* An OVF packet stands for instructions that could not be stepped, not for lost packets. */
	bool overflow_means_unstepped;
	/* Its times are CLOCK_MONOTONIC, as a jitdump's are by default, and no TSC leads to them.
	 */
	bool has_monotonic_clock;
	/* It applied --from while recording, so all that it holds is shown, callers included. */
	bool from_keeps_callers;
	/*
	 * Tracing distorts time, so calls are measured in instructions. This alone turns the fast
	 * decoder off: it takes whole runs of basic blocks at once and keeps no count of their
	 * instructions, so it cannot fill in branch.instructions. It could read the packets.
	 */
	bool counts_instructions;
	/* It may hold more than the calls of --from, so only those and their callers are shown. */
	bool from_records_more;
};

/* Traits that the payload is too short for are false, and unknown ones are ignored. */
struct engine_traits engine_traits_parse(const uint8_t *payload, size_t size);

/* For a file that carries no traits. `engine` is from its manifest, or NULL for perf's files. */
struct engine_traits engine_traits_of_version_1(const char *engine);

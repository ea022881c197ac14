#include "perfdata/traits.h"

#include <glib.h>

struct engine_traits engine_traits_parse(const uint8_t *payload, size_t size)
{
	struct engine_traits traits = { 0 };
	for (size_t i = 0; i < MIN(size, sizeof(traits)); i++)
		((unsigned char *)&traits)[i] = payload[i] != 0;
	return traits;
}

struct engine_traits engine_traits_of_version_1(const char *engine)
{
	static const struct {
		const char *engine;
		struct engine_traits traits;
	} table[] = {
		{ "syscalls", { 0 } },
		{ "ptrace", { .has_monotonic_clock = true } },
		{ "step",
		  { .sees_every_call = true,
		    .times_every_switch = true,
		    .has_virtual_cpus = true,
		    .overflow_means_unstepped = true,
		    .has_monotonic_clock = true,
		    .from_keeps_callers = true,
		    .counts_instructions = true } },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		if (!g_strcmp0(engine, table[i].engine))
			return table[i].traits;
	}
	/* The pt engine, and perf: whatever trace they hold is the processor's. */
	return (struct engine_traits){ .sees_every_call = true, .has_errata = true };
}

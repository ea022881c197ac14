#include "record/core/options.h"

bool record_targets_any(const struct record_targets *targets)
{
	return targets->pids || targets->tids || targets->all_cpus || targets->cpus ||
	       targets->cgroups;
}

bool record_takes_snapshots(const struct record_options *options)
{
	return options->snapshot || options->snapshot_count || options->triggers;
}

void record_options_deinit(struct record_options *options)
{
	g_clear_pointer(&options->targets.pids, g_array_unref);
	g_clear_pointer(&options->targets.tids, g_array_unref);
	g_clear_pointer(&options->targets.cpus, g_array_unref);
	g_clear_pointer(&options->targets.cgroups, g_ptr_array_unref);
	g_clear_pointer(&options->environment, g_strfreev);
	g_clear_pointer(&options->account, g_free);
	g_clear_pointer(&options->args, g_ptr_array_unref);
	g_clear_pointer(&options->triggers, g_ptr_array_unref);
}

bool record_has_command(const struct record_options *options)
{
	return options->command && options->command[0];
}

#include "record/options.h"

#include "record/pt/pt_terms.h"
#include "record/target/target_choice.h"
#include "record/trigger/triggers.h"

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
	g_clear_pointer(&options->triggers, g_ptr_array_unref);
}

bool options_have_command(const struct record_options *options)
{
	return options->command && options->command[0];
}

static bool check_from(const struct record_options *options, GError **error)
{
	const char *fault = NULL;
	if (options->from_count && !options->from)
		fault = "--count counts the calls of a function; name it with --from";
	else if (options->from && !*options->from)
		fault = "--from needs the name of a function";

	if (fault)
		g_set_error_literal(error, RECORD_ERROR, RECORD_ERROR_USAGE, fault);
	return !fault;
}

bool options_parse(const struct record_options *options, struct engine_request *ret, GError **error)
{
	*ret = (struct engine_request){
		.pt_event = options->pt_event,
		.address_filter = options->address_filter,
		.timing = options->timing,
		.program = options_have_command(options) ? options->command[0] : NULL,
		.by_name = options->engine != RECORD_ENGINE_AUTO,
		.bpf = options->bpf,
		.selection = options->selects_syscalls ? &options->selection : NULL,
		.string_limit = options->string_limit,
		.decode_fds = options->decode_fds,
		.all_cgroups = options->all_cgroups,
		.from = options->engine == RECORD_ENGINE_STEP ? options->from : NULL,
		.from_count = options->from_count,
		.snapshot = record_takes_snapshots(options),
		.show_steps = options->show_steps,
	};
	if (!options_have_command(options) && !record_targets_any(&options->targets)) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_USAGE, "no command to record");
		return false;
	}
	if (options->pt_event && ret->by_name && options->engine != RECORD_ENGINE_PT) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_USAGE,
			    "-e %s is for the pt engine; leave it out, or choose that engine",
			    options->pt_event);
		return false;
	}
	return check_from(options, error) && target_choice_check(&options->targets, error) &&
	       (!options->pt_event || pt_terms_check(options->pt_event, error)) &&
	       (!options->ring_sizes ||
		ring_sizes_parse(options->ring_sizes, &ret->ring_sizes, error)) &&
	       (!options->triggers || triggers_parse(options, ret, error));
}

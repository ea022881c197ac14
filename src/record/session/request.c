#include "record/session/request.h"

#include "record/engines/pt/pt_terms.h"
#include "record/target/target_choice.h"
#include "record/trigger/triggers.h"

bool request_parse(const struct record_options *options, struct engine_request *ret, GError **error)
{
	*ret = (struct engine_request){
		.pt_event = options->pt_event,
		.address_filter = options->address_filter,
		.timing = options->timing,
		.program = record_has_command(options) ? options->command[0] : NULL,
		.by_name = options->engine || options->wants_calls,
		.bpf = options->bpf,
		.selection = options->selects_syscalls ? &options->selection : NULL,
		.string_limit = options->string_limit,
		.decode_fds = options->decode_fds,
		.all_cgroups = options->all_cgroups,
		.switch_events = options->switch_events,
		.from = options->from,
		.from_count = options->from_count,
		.args = options->args,
		.snapshot = record_takes_snapshots(options),
		.show_steps = options->show_steps,
	};
	if (!record_has_command(options) && !record_targets_any(&options->targets))
		return record_reject(error, "no command to record");
	if (options->account && !record_has_command(options))
		return record_reject(error, "-u says whom a command runs as, and there is none");
	if (options->pt_event && options->engine && !options->engine->takes_pt_options)
		return record_reject(
			error, "-e %s is for the pt engine; leave it out, or choose that engine",
			options->pt_event);
	if (options->from_count && !options->from)
		return record_reject(error,
				     "--count counts the calls of a function; name it with --from");
	if (options->from && !*options->from)
		return record_reject(error, "--from needs the name of a function");
	return target_choice_check(&options->targets, error) &&
	       (!options->pt_event || pt_terms_check(options->pt_event, error)) &&
	       (!options->ring_sizes ||
		ring_sizes_parse(options->ring_sizes, &ret->ring_sizes, error)) &&
	       (!options->triggers || triggers_parse(options, ret, error));
}

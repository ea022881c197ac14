#include "record/session.h"

#include "record/host.h"
#include "record/intake/census.h"
#include "record/options.h"
#include "record/output.h"
#include "record/snapshot/snapshots.h"
#include "record/target/target_choice.h"
#include "record/trigger/triggers.h"

#include <string.h>

/* Beside PT, the backlog holds the context switches for all that the rings reach back. */
enum { BACKLOG_SIZE = 1 << 20, PT_BACKLOG_SIZE = 8 << 20 };

static bool choose_target(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	if (!record_targets_any(&options->targets))
		target_init_command(&session->target, session->command.pid);
	else if (!target_choice_resolve(&options->targets, &session->target, error))
		return false;
	session->target.names_cgroups = options->all_cgroups;
	return true;
}

static void begin_snapshots(struct session *session)
{
	const struct record_options *options = session->options;
	size_t size = session->request.ring_sizes.data ?: BACKLOG_SIZE;
	if (session->choice.engine->id == RECORD_ENGINE_PT)
		size = MAX(size, PT_BACKLOG_SIZE);
	session->snapshots = snapshots_create(backlog_create(session->writer, size),
					      options->triggers, options->snapshot_count);
	intake_set_snapshots(session->intake, session->snapshots);
}

static bool begin(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	uint64_t event_id = g_array_index(choice->events, struct perfdata_writer_event, 0).ids[0];
	session->census =
		census_create(session->intake, &session->target, session->options, event_id, error);
	if (!session->census)
		return false;
	intake_set_census(session->intake, session->census);
	if (choice->fallback)
		intake_note(session->intake, "%s", choice->fallback);
	if (session->request.selection)
		intake_save_note(session->intake,
				 "only the syscalls that -e selected were recorded");
	const char *from = session->options->from;
	if (from)
		perfdata_writer_add_extension(
			session->writer, EXTENSION_FROM,
			(uint32_t)MIN(session->options->from_count, UINT32_MAX), from,
			strlen(from));
	choice->engine->begin(choice->state, session->intake);
	if (!triggers_begin(session->request.triggers, choice, &session->target, session->intake,
			    error))
		return false;
	census_describe_target(session->census, session->command.pid);
	return perfdata_writer_end_round(session->writer, error);
}

bool session_prepare(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	struct engine_choice *choice = &session->choice;
	if (!headroom_check_files(error) || !choose_target(session, error))
		return false;
	session->output = output_open(options->output_path, options->output_fd, error);
	if (!session->output ||
	    !engine_choose(options->engine, &session->request, &session->target, choice, error))
		return false;

	session->writer = perfdata_writer_create(
		output_fd(session->output), output_name(session->output), choice->engine->name,
		&g_array_index(choice->events, struct perfdata_writer_event, 0),
		choice->events->len);
	perfdata_writer_add_extension(session->writer, EXTENSION_TRAITS, 0, &choice->engine->traits,
				      sizeof(choice->engine->traits));
	host_describe(session->writer, options->argv);
	session->intake = intake_create(session->writer, options);
	if (session->request.snapshot)
		begin_snapshots(session);
	if (!begin(session, error))
		return false;

	struct signals_request request;
	if (!options_have_command(options) || !signals_next(&session->signals, &request))
		return true;
	session->lifetime.signal = request.number;
	return record_fail(error, "interrupted before %s started", session->command.name);
}

bool session_start_command(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	if (!options_have_command(session->options))
		return true;
	if (choice->engine->start &&
	    !choice->engine->start(choice->state, &session->command, error))
		return false;
	return triggers_start(session->request.triggers, &session->command, error) &&
	       command_start(&session->command, error);
}

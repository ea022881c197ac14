#include "record/session/session.h"

#include "record/session/host.h"
#include "record/session/output.h"
#include "record/session/request.h"
#include "record/sink/known_tasks.h"
#include "record/sink/snapshot/snapshots.h"
#include "record/target/children.h"
#include "record/target/target_choice.h"
#include "record/trigger/triggers.h"

#include <string.h>

enum { BACKLOG_SIZE = 1 << 20 };

static bool choose_target(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	if (!record_targets_any(&options->targets))
		target_init_command(&session->target, session->command.pid);
	else if (!target_choice_resolve(&options->targets, &session->target, error))
		return false;
	g_autofree char *untraced = options->targets.pids && !options->targets.children
					    ? children_describe_untraced(&session->target)
					    : NULL;
	if (untraced)
		messages_say(&session->messages, "%s", untraced);
	session->target.names_cgroups = options->all_cgroups;
	return true;
}

static bool begin(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	uint64_t event_id = g_array_index(choice->events, struct perfdata_writer_event, 0).ids[0];
	session->sink = sink_create(&session->messages, &session->target, session->snapshots,
				    event_id, error);
	if (!session->sink)
		return false;
	if (choice->fallback)
		messages_note(&session->messages, "%s", choice->fallback);
	if (session->request.switch_events && !choice->engine->records_switches)
		messages_note(&session->messages,
			      "the %s engine records no context switches; --switch-events needs "
			      "--engine=syscalls or pt",
			      choice->engine->name);
	if (session->request.selection)
		messages_save_note(&session->messages,
				   "only the syscalls that -e selected were recorded");
	const char *from = session->options->from;
	if (from)
		perfdata_writer_add_extension(
			session->messages.writer, EXTENSION_FROM,
			(uint32_t)MIN(session->options->from_count, UINT32_MAX), from,
			strlen(from));
	choice->engine->begin(choice->state, session->sink);
	if (!triggers_begin(session->request.triggers, choice, &session->target, session->sink,
			    error))
		return false;
	known_tasks_describe_target(session->sink->known_tasks, session->command.pid,
				    session->witness.pid);
	if (!perfdata_writer_end_round(session->messages.writer, error))
		return false;
	if (session->target.kind == TARGET_TASKS && choice->engine->survey)
		choice->engine->survey(choice->state, &session->target, session->sink);
	return true;
}

static size_t choose_backlog_size(const struct engine *engine, struct ring_sizes wish)
{
	size_t size = wish.data ?: BACKLOG_SIZE;
	if (engine->default_backlog_size)
		size = wish.data + wish.aux ?: engine->default_backlog_size;
	return MAX(size, engine->backlog_size);
}

bool session_prepare(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	struct engine_choice *choice = &session->choice;
	if (!resource_limits_check_files(error) || !choose_target(session, error))
		return false;
	session->output = output_open(options->output_path, options->output_fd, error);
	if (!session->output ||
	    !engine_choose(options, &session->request, &session->target, choice, error))
		return false;

	session->messages.writer = perfdata_writer_create(
		output_fd(session->output), output_name(session->output), choice->engine->name,
		&g_array_index(choice->events, struct perfdata_writer_event, 0),
		choice->events->len, options->compression_level);
	if (!options->output_path)
		perfdata_writer_omit_index(session->messages.writer);
	uint64_t max_size = options->max_size
				    ?: session->request.snapshot ? 0
								 : choice->engine->default_max_size;
	session->size_limit = size_limit_make(output_fd(session->output), max_size ?: UINT64_MAX);
	perfdata_writer_add_extension(session->messages.writer, EXTENSION_TRAITS, 0,
				      &choice->engine->traits, sizeof(choice->engine->traits));
	host_save_start(session->messages.writer, choice->engine);
	host_describe(session->messages.writer, options->argv);
	size_t backlog_size = choose_backlog_size(choice->engine, session->request.ring_sizes);
	if (session->request.snapshot)
		session->snapshots =
			snapshots_create(backlog_create(session->messages.writer, backlog_size),
					 options->triggers, options->snapshot_count);
	if (!begin(session, error))
		return false;

	struct signals_request request;
	if (!record_has_command(options) || !signals_next(&session->signals, &request))
		return true;
	session->lifetime.signal = request.number;
	return record_fail(error, "interrupted before %s started", session->command.name);
}

bool session_start_command(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	if (!record_has_command(session->options))
		return true;
	if (choice->engine->launch &&
	    !choice->engine->launch(choice->state, &session->command, error))
		return false;
	return triggers_start(session->request.triggers, &session->command, error) &&
	       command_start(&session->command, error);
}

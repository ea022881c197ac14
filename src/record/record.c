#include "record/record.h"

#include "record/code/file_keeper.h"
#include "record/code/truncation.h"
#include "record/intake/census.h"
#include "record/options.h"
#include "record/output.h"
#include "record/session.h"
#include "record/shelter.h"
#include "record/snapshot/snapshots.h"
#include "record/trigger/triggers.h"

/* Our failure is no reason to kill the command, or to leave it behind on the terminal. */
static void wait_untraced(struct session *session)
{
	engine_choice_deinit(&session->choice);
	if (!options_have_command(session->options))
		return;
	session->lifetime.deadline = 0;
	if (!command_has_ended(&session->command))
		intake_say(session->intake, "recording has failed; %s runs on untraced",
			   session->command.name);
	session_await_command(session);
}

static void leave_command(struct session *session)
{
	struct lifetime *lifetime = &session->lifetime;
	const char *name = session->command.name;
	if (command_has_ended(&session->command)) {
		if (lifetime->command_is_target && (lifetime->signal || lifetime->timed_out))
			intake_note(session->intake,
				    "recording was stopped while descendants of %s still ran",
				    name);
		return;
	}
	intake_note(session->intake, "recording was stopped while %s (pid %d) still ran", name,
		    (int)session->command.pid);
	if (!lifetime->timed_out)
		return;
	session->cut_command_short = true;
	intake_say(session->intake, "the time is up, so %s is sent SIGTERM", name);
	if (!lifetime_end_command(lifetime))
		intake_say(session->intake, "%s has not ended, and runs on", name);
}

static bool record_target(struct session *session, GError **error)
{
	if (!output_publish(session->output, error) || !session_follow(session, error)) {
		session->is_cut_short = true;
		wait_untraced(session);
		return false;
	}
	if (options_have_command(session->options))
		leave_command(session);
	/* The verdict may add notes, so it precedes the end of the file; a write error wins. */
	g_autoptr(GError) verdict = NULL;
	session_judge(session, &verdict);
	file_keeper_finish(intake_keeper(session->intake));
	intake_save_jit_files(session->intake);
	session->is_cut_short = !session_end_round(session, error) ||
				!perfdata_writer_finish(session->writer, error);
	if (session->is_cut_short)
		return false;
	if (!verdict)
		return true;
	g_propagate_error(error, g_steal_pointer(&verdict));
	return false;
}

static void fill_result(const struct session *session, struct record_result *ret)
{
	ret->command_ended = session->command.ended && !session->cut_command_short;
	ret->wait_status = session->command.wait_status;
	ret->is_cut_short = session->is_cut_short;
	ret->stop_signal = session->lifetime.signal;
	if (!session->intake)
		return;
	const struct intake_counts *counts = intake_counts(session->intake);
	ret->file_bytes = perfdata_writer_size(session->writer);
	ret->pt_bytes = counts->trace_bytes;
	ret->samples = counts->samples;
}

static bool run_session(struct session *session, struct record_result *ret, GError **error)
{
	headroom_take(&session->headroom);
	struct sigaction bus_action;
	truncation_guard(&bus_action);
	session->lifetime = (struct lifetime){
		.command = options_have_command(session->options) ? &session->command : NULL,
		.command_is_target = !record_targets_any(&session->options->targets),
		.signals = &session->signals,
	};

	bool ok = session_prepare(session, error);
	if (session->choice.engine)
		ret->engine = session->choice.engine->id;
	ok = ok && session_start_command(session, error) && record_target(session, error);
	fill_result(session, ret);

	triggers_finish(session->request.triggers);
	engine_choice_deinit(&session->choice);
	census_destroy(session->census);
	intake_destroy(session->intake);
	snapshots_destroy(session->snapshots);
	perfdata_writer_destroy(session->writer);
	output_close(session->output);
	target_deinit(&session->target);
	truncation_unguard(&bus_action);
	headroom_return(&session->headroom);
	return ok;
}

static bool fork_command_and_record(void *context, struct record_result *ret, GError **error)
{
	struct session *session = context;
	const struct record_options *options = session->options;
	if (options_have_command(options) &&
	    !command_init(&session->command, options->command, &session->signals, error))
		return false;
	shelter_leave_job();
	bool ok = run_session(session, ret, error);
	command_deinit(&session->command);
	return ok;
}

/* Such a recording is never printed live, so it needs nothing of the caller's process. */
static bool sets_traps(const struct session *session)
{
	return session->options->engine == RECORD_ENGINE_STEP ||
	       triggers_watch_code(session->request.triggers);
}

bool record_run(const struct record_options *options, struct record_result *ret, GError **error)
{
	*ret = (struct record_result){ .engine = options->engine };
	struct session session = { .options = options, .command.channel = -1 };
	if (!options_parse(options, &session.request, error))
		return false;
	if (!signals_init(&session.signals, error)) {
		triggers_destroy(session.request.triggers);
		return false;
	}
	bool ok = !session.request.snapshot ||
		  signals_take_snapshot_requests(&session.signals, error);
	if (ok && sets_traps(&session))
		ok = shelter_run(&session.signals, fork_command_and_record, &session, ret, error);
	else if (ok)
		ok = fork_command_and_record(&session, ret, error);
	triggers_destroy(session.request.triggers);
	signals_deinit(&session.signals);
	return ok;
}

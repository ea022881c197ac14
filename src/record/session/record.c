#include "record/session/record.h"

#include "record/sink/code/truncation.h"

#include "record/core/inherited_files.h"
#include "record/session/filter_choice.h"
#include "record/session/output.h"
#include "record/session/request.h"
#include "record/session/session.h"
#include "record/session/tracing_process.h"
#include "record/sink/snapshot/snapshots.h"
#include "record/target/proc_check.h"
#include "record/trigger/triggers.h"

/* Our failure is no reason to kill the command, or to leave it behind on the terminal. */
static void wait_untraced(struct session *session)
{
	engine_choice_deinit(&session->choice);
	if (!record_has_command(session->options))
		return;
	session->lifetime.deadline = 0;
	if (!command_has_ended(&session->command))
		messages_say(&session->messages, "recording has failed; %s runs on untraced",
			     session->command.name);
	session_await_command(session);
}

static void leave_command(struct session *session)
{
	struct lifetime *lifetime = &session->lifetime;
	const char *name = session->command.name;
	if (command_has_ended(&session->command)) {
		if (lifetime->command_is_target && (lifetime->signal || lifetime->timed_out))
			messages_note(&session->messages,
				      "recording was stopped while descendants of %s still ran",
				      name);
		return;
	}
	messages_note(&session->messages, "recording was stopped while %s (pid %d) still ran", name,
		      (int)session->command.pid);
	if (!lifetime->timed_out)
		return;
	session->cut_command_short = true;
	messages_say(&session->messages, "the time is up, so %s is sent SIGTERM", name);
	if (!lifetime_end_command(lifetime))
		messages_say(&session->messages, "%s has not ended, and runs on", name);
}

static bool finish_file(struct session *session, GError **error)
{
	/* The verdict may add notes, so it precedes the end of the file; a write error wins. */
	g_autoptr(GError) verdict = NULL;
	session_judge(session, &verdict);
	sink_finish(session->sink);
	session->is_cut_short = !session_end_round(session, error) ||
				!perfdata_writer_finish(session->messages.writer, error);
	if (session->is_cut_short)
		return false;
	if (!verdict)
		return true;
	g_propagate_error(error, g_steal_pointer(&verdict));
	return false;
}

static bool record_target(struct session *session, GError **error)
{
	if (!output_publish(session->output, error) || !session_follow(session, error)) {
		session->is_cut_short = true;
		wait_untraced(session);
		return false;
	}
	if (!record_has_command(session->options))
		return finish_file(session, error);
	if (!session->is_full) {
		leave_command(session);
		return finish_file(session, error);
	}
	/* The command may run for long, and take what room is left. */
	bool ok = finish_file(session, error);
	engine_choice_deinit(&session->choice);
	session_await_command(session);
	if (session->command.ended)
		session->lifetime.signal = 0;
	leave_command(session);
	return ok;
}

static void fill_result(const struct session *session, struct record_result *ret)
{
	ret->command_ended = session->command.ended && !session->cut_command_short;
	ret->wait_status = session->command.wait_status;
	ret->is_cut_short = session->is_cut_short;
	ret->stop_signal = session->lifetime.signal;
	if (!session->sink)
		return;
	const struct sink_counts *counts = &session->sink->counts;
	ret->file_bytes = perfdata_writer_size(session->messages.writer);
	ret->pt_bytes = counts->trace_bytes;
	ret->samples = counts->samples;
}

static bool run_session(struct session *session, struct record_result *ret, GError **error)
{
	g_autoptr(GArray) inherited = inherited_files_list(session->options);
	resource_limits_raise(&session->resource_limits);
	struct sigaction bus_action;
	truncation_guard(&bus_action);
	session->lifetime = (struct lifetime){
		.command = record_has_command(session->options) ? &session->command : NULL,
		.command_is_target = !record_targets_any(&session->options->targets),
		.signals = &session->signals,
		.witness = &session->witness,
	};

	bool ok = session_prepare(session, error);
	if (session->choice.engine)
		ret->engine = session->choice.engine;
	/* Only now, since the output may be named as /dev/fd/N. */
	inherited_files_release(inherited);
	/* After the engine, which holds the signals itself if ptflow must not stop. */
	if (session->lifetime.command)
		job_control_init(&session->lifetime.job_control);
	ok = ok && session_start_command(session, error) && record_target(session, error);
	fill_result(session, ret);

	triggers_finish(session->request.triggers);
	engine_choice_deinit(&session->choice);

	sink_destroy(session->sink);
	snapshots_destroy(session->snapshots);
	perfdata_writer_destroy(session->messages.writer);
	output_close(session->output);
	target_deinit(&session->target);
	job_control_deinit(&session->lifetime.job_control);
	truncation_unguard(&bus_action);
	resource_limits_restore(&session->resource_limits);
	return ok;
}

static bool fork_command_and_record(void *context, struct record_result *ret, GError **error)
{
	struct session *session = context;
	const struct record_options *options = session->options;
	if (record_has_command(options) &&
	    !command_init(&session->command, options, &session->signals, error))
		return false;
	tracing_process_leave_job();
	bool ok = run_session(session, ret, error);
	command_deinit(&session->command);
	return ok;
}

static bool needs_tracing_process(const struct session *session)
{
	return engine_may_need_tracing_process(session->options) ||
	       session->request.filter.is_used || triggers_watch_code(session->request.triggers);
}

bool record_run(const struct record_options *options, struct record_result *ret, GError **error)
{
	*ret = (struct record_result){ .engine = options->engine };
	struct session session = { .options = options,
				   .messages.options = options,
				   .command.channel = -1 };
	if (!proc_check_namespace(error) || !request_parse(options, &session.request, error))
		return false;
	session.request.filter = filter_choose(options, &session.request);
	if (!signals_init(&session.signals, error)) {
		triggers_destroy(session.request.triggers);
		return false;
	}
	bool ok = !session.request.snapshot ||
		  signals_take_snapshot_requests(&session.signals, error);
	if (ok && record_has_command(options))
		witness_init(&session.witness);
	if (ok && needs_tracing_process(&session))
		ok = tracing_process_run(&session.signals, options, &session.command,
					 fork_command_and_record, &session, ret, error);
	else if (ok)
		ok = fork_command_and_record(&session, ret, error);
	triggers_destroy(session.request.triggers);
	witness_deinit(&session.witness);
	signals_deinit(&session.signals);
	return ok;
}

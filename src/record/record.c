#include "record/record.h"

#include "record/census.h"
#include "record/engine.h"
#include "record/file_keeper.h"
#include "record/headroom.h"
#include "record/host.h"
#include "record/lifetime.h"
#include "record/options.h"
#include "record/output.h"
#include "record/shelter.h"
#include "record/snapshots.h"
#include "record/target_choice.h"
#include "record/trigger/triggers.h"
#include "record/truncation.h"

#include <poll.h>
#include <string.h>

/* The longest that a record waits in a ring, and so the most that killing ptflow can lose. */
enum { ROUND_MS = 100, LIVE_ROUND_MS = 25 };

/* Beside PT, the backlog holds the context switches for all that the rings reach back. */
enum { BACKLOG_SIZE = 1 << 20, PT_BACKLOG_SIZE = 8 << 20 };

struct session {
	const struct record_options *options;
	struct engine_request request;
	struct signals signals;
	struct headroom headroom;
	struct command command;
	struct lifetime lifetime;
	struct target target;
	struct engine_choice choice;
	struct output *output;
	struct perfdata_writer *writer;
	struct intake *intake;
	struct census *census;
	/* NULL without --snapshot. */
	struct snapshots *snapshots;
	/* The time of the latest signal to end that has had its snapshot. */
	int64_t saved_signal_time;
	bool cut_command_short;
	bool is_unread, is_cut_short;
};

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

/* For whoever views the recording. Unlike intake_note(), it says nothing now. */
static void save_note(struct session *session, const char *line)
{
	perfdata_writer_add_extension(session->writer, EXTENSION_NOTE, 0, line, strlen(line));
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
		save_note(session, "only the syscalls that -e selected were recorded");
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

/* Does all that can fail before the command runs. */
static bool prepare(struct session *session, GError **error)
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
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_FAILED, "interrupted before %s started",
		    session->command.name);
	return false;
}

static bool is_live(const struct session *session)
{
	return session->options->progress && !session->snapshots &&
	       !session->choice.engine->records_trace;
}

static bool end_round(struct session *session, GError **error)
{
	/* A live viewer shows each round as it ends, and needs the files that are mapped in it. */
	if (!file_keeper_collect(intake_keeper(session->intake)) && is_live(session))
		return true;
	if (!perfdata_writer_end_round(session->writer, error))
		return false;
	if (is_live(session))
		session->is_unread = !session->options->progress(
			perfdata_writer_size(session->writer), session->options->context);
	return true;
}

static void request_snapshot(struct session *session, enum snapshot_origin origin,
			     const char *cause)
{
	snapshots_request(session->snapshots,
			  (struct snapshot_request){ origin, (char *)cause, UINT64_MAX });
}

static bool save_snapshots(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	if (session->snapshots->pending->len && choice->engine->snapshot &&
	    !choice->engine->snapshot(choice->state, error))
		return false;
	snapshots_end_round(session->snapshots);
	return true;
}

static bool serve_snapshots(struct session *session, GError **error)
{
	const struct lifetime *lifetime = &session->lifetime;
	if (!session->snapshots)
		return true;
	if (signals_ask_for_snapshot(&session->signals))
		request_snapshot(session, SNAPSHOT_BY_USER, "SIGUSR2");
	if (lifetime->signal_time != session->saved_signal_time)
		request_snapshot(session, SNAPSHOT_BY_USER, "ptflow was interrupted");
	session->saved_signal_time = lifetime->signal_time;
	/* What led up to the request may still be with the engine. */
	if (session->snapshots->pending->len &&
	    !session->choice.engine->collect(session->choice.state, error))
		return false;
	return save_snapshots(session, error);
}

static bool finish_engine(struct session *session, GError **error)
{
	const struct snapshots *snapshots = session->snapshots;
	if (!session->choice.engine->finish(session->choice.state, error))
		return false;
	if (!snapshots)
		return true;
	if (snapshots->has_triggers && !snapshots->taken)
		intake_note(session->intake, "no trigger fired, so the last moments were saved");
	if (!snapshots->has_triggers || !snapshots->taken)
		request_snapshot(session, SNAPSHOT_AT_END, "recording ended");
	return save_snapshots(session, error);
}

static bool start_command(struct session *session, GError **error)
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

/* Scripts wait for this line, so whatever happens after it is recorded. */
static void announce(const struct session *session)
{
	const struct record_options *options = session->options;
	g_autofree char *target = target_choice_describe(&options->targets, &session->target);
	if (options->duration_ns)
		intake_say(session->intake, "recording %s for %g s", target,
			   (double)options->duration_ns / 1e9);
	else
		intake_say(session->intake, "recording %s; Ctrl-C stops", target);
}

static void await_command(struct session *session)
{
	struct lifetime *lifetime = &session->lifetime;
	triggers_finish(session->request.triggers);
	while (!lifetime_is_over(lifetime, false, session->intake))
		poll(&(struct pollfd){ session->signals.fd, POLLIN, 0 }, 1,
		     lifetime_wait_ms(lifetime, ROUND_MS));
}

/* The engine needs no more, so a command runs on at full speed. */
static bool finish_early(struct session *session, GError **error)
{
	if (!finish_engine(session, error) || !end_round(session, error))
		return false;
	if (options_have_command(session->options))
		await_command(session);
	if (session->command.ended)
		session->lifetime.signal = 0;
	return true;
}

static void keep_up(struct session *session)
{
	const struct engine_choice *choice = &session->choice;

	if (choice->engine->is_pressed && choice->engine->is_pressed(choice->state))
		headroom_take_priority(&session->headroom);
}

static bool follow(struct session *session, GError **error)
{
	const struct engine *engine = session->choice.engine;
	void *state = session->choice.state;
	bool tasks_remain = true;
	int round_ms = is_live(session) ? LIVE_ROUND_MS : ROUND_MS;
	if (session->options->duration_ns)
		session->lifetime.deadline =
			g_get_monotonic_time() + (int64_t)(session->options->duration_ns / 1000);
	if (!options_have_command(session->options))
		announce(session);
	if (session->options->started)
		session->options->started(session->options->context);
	while (!lifetime_is_over(&session->lifetime, tasks_remain, session->intake)) {
		keep_up(session);
		triggers_serve(session->request.triggers);
		tasks_remain = engine->wait(state, session->signals.fd,
					    lifetime_wait_ms(&session->lifetime, round_ms));
		keep_up(session);
		if (!engine->collect(state, error) || !serve_snapshots(session, error) ||
		    !end_round(session, error))
			return false;
		if (session->is_unread || (engine->is_done && engine->is_done(state)) ||
		    (session->snapshots && snapshots_are_enough(session->snapshots)))
			return finish_early(session, error);
	}
	triggers_finish(session->request.triggers);
	if (!tasks_remain && session->command.ended)
		session->lifetime.signal = 0;
	return finish_engine(session, error);
}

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
	await_command(session);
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

/* A command always does something, but another target may well be idle. */
static bool is_idle(const struct session *session)
{
	const struct intake_counts *counts = intake_counts(session->intake);
	return session->target.kind != TARGET_COMMAND && !counts->samples && !counts->trace_bytes &&
	       !counts->trace_starts && !counts->lost_records && !counts->partial &&
	       !counts->truncated;
}

/* Where the recording is empty, leaves the reason in it for `ptflow show` to give. */
static void judge(struct session *session, GError **verdict)
{
	const char *why = session->request.selection
				  ? "the target made none of the syscalls that -e selected"
				  : "the target was idle";
	if (!session->request.from && is_idle(session)) {
		intake_note(session->intake, EXTENSION_NOTE_EMPTY "%s", why);
		return;
	}
	session->choice.engine->judge(session->choice.state, session->intake, verdict);
	const struct intake_counts *counts = intake_counts(session->intake);
	if (counts->samples || counts->trace_bytes || counts->lost_records)
		return;
	if (*verdict)
		why = (*verdict)->message;
	else if (!session->request.selection)
		return;
	g_autofree char *note = g_strconcat(
		g_str_has_prefix(why, EXTENSION_NOTE_EMPTY) ? "" : EXTENSION_NOTE_EMPTY, why, NULL);
	save_note(session, note);
}

static void note_mishaps(struct session *session)
{
	if (signals_front_has_gone(&session->signals))
		intake_note(session->intake, "ptflow was killed, which ended the recording");
	if (truncation_was_met())
		intake_note(
			session->intake,
			"a mapped file was truncated or became unreadable during the recording, "
			"so call paths through it may be cut short");
}

static bool record_target(struct session *session, GError **error)
{
	if (!output_publish(session->output, error) || !follow(session, error)) {
		session->is_cut_short = true;
		wait_untraced(session);
		return false;
	}
	if (options_have_command(session->options))
		leave_command(session);
	note_mishaps(session);
	/* The verdict may add notes, so it precedes the end of the file; a write error wins. */
	g_autoptr(GError) verdict = NULL;
	if (triggers_judge(session->request.triggers, &verdict))
		judge(session, &verdict);
	file_keeper_finish(intake_keeper(session->intake));
	intake_save_jit_files(session->intake);
	session->is_cut_short =
		!end_round(session, error) || !perfdata_writer_finish(session->writer, error);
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

	bool ok = prepare(session, error);
	if (session->choice.engine)
		ret->engine = session->choice.engine->id;
	ok = ok && start_command(session, error) && record_target(session, error);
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

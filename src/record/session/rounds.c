#include "record/session/session.h"

#include "record/session/output.h"
#include "record/session/request.h"
#include "record/sink/code/file_keeper.h"
#include "record/sink/snapshot/snapshots.h"
#include "record/target/target_choice.h"
#include "record/trigger/perf_clock.h"
#include "record/trigger/triggers.h"

#include <poll.h>

/* The longest that a record waits in a ring, and so the most that killing ptflow can lose. */
enum { ROUND_MS = 100, LIVE_ROUND_MS = 25 };
/* While the viewer is behind: how often that is checked, and the pace of rounds after a signal. */
enum { BEHIND_POLL_MS = 1, SIGNAL_ROUND_US = 100000, SIGNAL_SERVICE_US = 1000000 };

/* A thread in uninterruptible sleep may never stop, so attaching ends once none has for a while. */
enum { ATTACH_PATIENCE_US = 500000, ATTACH_ROUND_MS = 2 };

static bool is_live(const struct session *session)
{
	const struct engine_traits *traits = &session->choice.engine->traits;
	return session->options->progress && !session->snapshots &&
	       (!traits->sees_every_call || traits->has_virtual_cpus);
}

/* A tracee gets its signals only in a round, and Ctrl-C or Ctrl-Z must not await the viewer. */
static bool has_signal_to_deliver(const struct lifetime *lifetime, int64_t now)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
	       (lifetime->signal && now - lifetime->signal_time < SIGNAL_SERVICE_US);
}

/* Without rounds, an engine that makes its own trace holds the program up and loses nothing. */
static bool wait_for_viewer(struct session *session)
{
	const struct record_options *options = session->options;
	int64_t now = g_get_monotonic_time();
	if (!is_live(session) || !session->choice.engine->traits.has_virtual_cpus ||
	    !options->is_behind(options->context) ||
	    (now - session->round_time > SIGNAL_ROUND_US &&
	     has_signal_to_deliver(&session->lifetime, now))) {
		session->round_time = now;
		return false;
	}
	poll(&(struct pollfd){ session->signals.fd, POLLIN, 0 }, 1, BEHIND_POLL_MS);
	return true;
}

bool session_end_round(struct session *session, GError **error)
{
	/* A live viewer shows each round as it ends, and needs the files that are mapped in it. */
	if (!file_keeper_collect(mapped_code_keeper(session->sink->store.code)) && is_live(session))
		return true;
	if (!perfdata_writer_end_round(session->messages.writer, error))
		return false;
	if (is_live(session))
		session->is_unread = !session->options->progress(
			perfdata_writer_size(session->messages.writer), session->options->context);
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

/* Returns whether a snapshot is due. */
static bool take_snapshot_requests(struct session *session)
{
	const struct lifetime *lifetime = &session->lifetime;
	if (!session->snapshots)
		return false;
	if (signals_ask_for_snapshot(&session->signals))
		request_snapshot(session, SNAPSHOT_BY_USER, "SIGUSR2");
	if (lifetime->signal_time != session->saved_signal_time)
		request_snapshot(session, SNAPSHOT_BY_USER, "ptflow was interrupted");
	session->saved_signal_time = lifetime->signal_time;
	return session->snapshots->pending->len;
}

/* The processor overwrites its trace meanwhile, so what may stop it comes before all else. */
static void take_urgent_requests(struct session *session)
{
	if (!session->snapshots || !session->snapshots->freeze_trace)
		return;
	take_snapshot_requests(session);
	sigset_t pending;
	if (!sigpending(&pending) && sigismember(&pending, SIGCHLD))
		triggers_serve(session->request.triggers);
}

static bool serve_snapshots(struct session *session, GError **error)
{
	if (!session->snapshots)
		return true;
	/* What led up to the request may still be with the engine. */
	if (take_snapshot_requests(session) &&
	    !session->choice.engine->collect(session->choice.state, error))
		return false;
	return save_snapshots(session, error);
}

/* Gives the calls that are still open a time up to which they have lasted. */
static void mark_end(struct session *session)
{
	struct extension_event end = { 0, -1, -1, -1 };
	if (engine_clock_read(session->choice.engine, &end.time))
		sink_add_event(session->sink, EXTENSION_EVENT_END, &end);
}

static bool finish_engine(struct session *session, GError **error)
{
	const struct snapshots *snapshots = session->snapshots;
	if (!session->choice.engine->finish(session->choice.state, error))
		return false;
	if (!snapshots)
		return true;
	if (snapshots->has_triggers && !snapshots->taken)
		messages_note(&session->messages,
			      "no trigger fired, so the last moments were saved");
	if (!snapshots->has_triggers || !snapshots->taken)
		request_snapshot(session, SNAPSHOT_AT_END, "recording ended");
	return save_snapshots(session, error);
}

/* Scripts wait for this line, so whatever happens after it is recorded. */
static void announce(const struct session *session)
{
	const struct record_options *options = session->options;
	g_autofree char *target = target_choice_describe(&options->targets, &session->target);
	if (options->duration_ns)
		messages_say(&session->messages, "recording %s for %g s", target,
			     (double)options->duration_ns / 1e9);
	else
		messages_say(&session->messages, "recording %s; Ctrl-C stops", target);
}

void session_await_command(struct session *session)
{
	struct lifetime *lifetime = &session->lifetime;
	triggers_finish(session->request.triggers);
	while (!lifetime_is_over(lifetime, false, &session->messages))
		lifetime_pause(lifetime, lifetime_wait_ms(lifetime, ROUND_MS));
}

/* The engine needs no more, so a command runs on at full speed. */
static bool finish_early(struct session *session, GError **error)
{
	mark_end(session);
	if (!finish_engine(session, error) || !session_end_round(session, error))
		return false;
	if (record_has_command(session->options))
		session_await_command(session);
	if (session->command.ended)
		session->lifetime.signal = 0;
	return true;
}

static bool note_if_full(struct session *session)
{
	struct size_limit *limit = &session->size_limit;
	enum size_verdict verdict = size_limit_check(
		limit, perfdata_writer_size(session->messages.writer), is_live(session));
	if (verdict == SIZE_FITS)
		return false;
	g_autofree char *most = g_format_size_full(limit->most, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *cause =
		verdict == SIZE_DISK_FULL
			? g_strdup_printf("the disk that holds %s was nearly full",
					  output_name(session->output))
			: g_strdup_printf("%s reached %s (see --max-size)",
					  is_live(session) ? "what waited to be printed" : "it",
					  most);
	messages_note(&session->messages,
		      "the recording ends early, since %s; the rest ran untraced", cause);
	session->is_full = true;
	return true;
}

static void keep_up(struct session *session)
{
	const struct engine_choice *choice = &session->choice;

	if (choice->engine->is_pressed && choice->engine->is_pressed(choice->state))
		resource_limits_raise_priority(&session->resource_limits);
}

/* --duration counts from when every thread has been heard from. */
static void follow_attaching(struct session *session)
{
	const struct engine_choice *choice = &session->choice;
	if (session->is_attached)
		return;
	unsigned awaited = triggers_count_awaited(session->request.triggers);
	if (choice->engine->count_awaited)
		awaited += choice->engine->count_awaited(choice->state);
	int64_t now = g_get_monotonic_time();
	if (awaited != session->awaited_stops)
		session->attach_time = now;
	session->awaited_stops = awaited;
	session->is_attached = !awaited || now - session->attach_time > ATTACH_PATIENCE_US;
	if (session->is_attached && session->options->duration_ns)
		session->lifetime.deadline = now + (int64_t)(session->options->duration_ns / 1000);
}

bool session_follow(struct session *session, GError **error)
{
	const struct engine *engine = session->choice.engine;
	void *state = session->choice.state;
	bool tasks_remain = true;
	int round_ms = is_live(session) ? LIVE_ROUND_MS : ROUND_MS;
	follow_attaching(session);
	if (!record_has_command(session->options))
		announce(session);
	if (session->options->started)
		session->options->started(session->options->context);
	while (!lifetime_is_over(&session->lifetime, tasks_remain, &session->messages) &&
	       !note_if_full(session)) {
		if (wait_for_viewer(session))
			continue;
		keep_up(session);
		triggers_serve(session->request.triggers);
		int wait_ms = session->is_attached ? round_ms : ATTACH_ROUND_MS;
		if (!session->snapshots || !session->snapshots->freeze_trace ||
		    !take_snapshot_requests(session))
			tasks_remain = engine->wait(state, session->signals.wake_fd,
						    lifetime_wait_ms(&session->lifetime, wait_ms));
		take_urgent_requests(session);
		keep_up(session);
		if (!engine->collect(state, error) || !serve_snapshots(session, error) ||
		    !session_end_round(session, error))
			return false;
		follow_attaching(session);
		if (session->is_unread || (engine->is_done && engine->is_done(state)) ||
		    (session->snapshots && snapshots_are_enough(session->snapshots)))
			return finish_early(session, error);
	}
	if (session->snapshots)
		snapshots_freeze_trace(session->snapshots);
	triggers_finish(session->request.triggers);
	if (!tasks_remain && session->command.ended)
		session->lifetime.signal = 0;
	if (tasks_remain)
		mark_end(session);
	return finish_engine(session, error);
}

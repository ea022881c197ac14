#include "record/session/session.h"

#include "record/sink/code/truncation.h"
#include "record/trigger/triggers.h"

/* A command always does something, but another target may well be idle. */
static bool is_idle(const struct session *session)
{
	const struct sink_counts *counts = &session->sink->counts;
	return session->target.kind != TARGET_COMMAND && !counts->samples && !counts->trace_bytes &&
	       !counts->trace_starts && !counts->lost_records && !counts->partial &&
	       !counts->truncated;
}

/* Where the recording is empty, leaves the reason in it for `ptflow show` to give. */
static void judge_contents(struct session *session, GError **verdict)
{
	const char *why = session->request.selection
				  ? "the target made none of the syscalls that -e selected"
				  : "the target was idle";
	bool awaits_from =
		session->request.from && session->choice.engine->traits.from_keeps_callers;
	if (!awaits_from && is_idle(session)) {
		if (!session->sink->counts.found_threads)
			messages_note(&session->messages, EXTENSION_NOTE_EMPTY "%s", why);
		return;
	}
	if (session->choice.engine->judge)
		session->choice.engine->judge(session->choice.state, session->sink, verdict);
	const struct sink_counts *counts = &session->sink->counts;
	if (counts->samples || counts->trace_bytes || counts->lost_records)
		return;
	if (*verdict)
		why = (*verdict)->message;
	else if (!session->request.selection)
		return;
	g_autofree char *note = g_strconcat(
		g_str_has_prefix(why, EXTENSION_NOTE_EMPTY) ? "" : EXTENSION_NOTE_EMPTY, why, NULL);
	messages_save_note(&session->messages, note);
}

static void note_mishaps(struct session *session)
{
	if (signals_front_has_gone(&session->signals))
		messages_note(&session->messages, "ptflow was killed, which ended the recording");
	if (truncation_was_met())
		messages_note(
			session->sink->messages,
			"a mapped file was truncated or became unreadable during the recording, "
			"so call paths through it may be cut short");
}

void session_judge(struct session *session, GError **verdict)
{
	note_mishaps(session);
	/* A process is searched for a function only once it has stopped. */
	const struct engine_request *request = &session->request;
	if (!session->is_attached && (request->from || triggers_watch_code(request->triggers)))
		messages_note(&session->messages,
			      "the recording ended while ptflow was still attaching");
	else if (triggers_judge(session->request.triggers, verdict))
		judge_contents(session, verdict);
}

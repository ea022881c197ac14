#include "record/sink/snapshot/snapshots.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* A program that crashes in a loop must not fill the disk. */
enum { CRASHES_MAX = 8 };

static void clear_request(void *request)
{
	g_free(((struct snapshot_request *)request)->cause);
}

struct snapshots *snapshots_create(struct backlog *backlog, bool has_triggers, uint64_t count)
{
	struct snapshots *snapshots = g_new(struct snapshots, 1);
	*snapshots = (struct snapshots){
		.backlog = backlog,
		.has_triggers = has_triggers,
		.limit = count ? count : has_triggers,
		.pending = g_array_new(false, false, sizeof(struct snapshot_request)),
	};
	g_array_set_clear_func(snapshots->pending, clear_request);
	return snapshots;
}

void snapshots_destroy(struct snapshots *snapshots)
{
	if (!snapshots)
		return;
	backlog_destroy(snapshots->backlog);
	g_array_unref(snapshots->pending);
	g_free(snapshots);
}

bool snapshots_are_enough(const struct snapshots *snapshots)
{
	return snapshots->limit && snapshots->taken >= snapshots->limit;
}

void snapshots_freeze_trace(const struct snapshots *snapshots)
{
	if (snapshots->freeze_trace && !snapshots_are_enough(snapshots))
		snapshots->freeze_trace(snapshots->trace_context);
}

void snapshots_request(struct snapshots *snapshots, struct snapshot_request request)
{
	if (snapshots_are_enough(snapshots))
		return;
	snapshots_freeze_trace(snapshots);
	/* Such a trace is saved up to where it stopped, and needs its switches and mappings. */
	if (snapshots->freeze_trace)
		request.until = UINT64_MAX;
	snapshots->taken += !snapshots->has_triggers || request.origin == SNAPSHOT_BY_TRIGGER;
	request.cause = g_strdup(request.cause);
	g_array_append_val(snapshots->pending, request);
}

void snapshots_trigger(struct snapshots *snapshots, const char *cause,
		       const struct extension_event *at)
{
	if (snapshots_are_enough(snapshots))
		return;
	struct snapshot_request request = { SNAPSHOT_BY_TRIGGER, (char *)cause, at->time, *at };
	if (snapshots->flush_trace)
		request.until = request.at.time = snapshots->flush_trace(snapshots->trace_context);
	snapshots_request(snapshots, request);
}

bool signal_is_crash(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGABRT || number == SIGTRAP || number == SIGSYS || number == SIGQUIT ||
	       number == SIGXCPU || number == SIGXFSZ;
}

void snapshots_note_exit(struct snapshots *snapshots, const struct extension_event *event)
{
	int status = (int)event->value;
	if (!WIFSIGNALED(status) || !signal_is_crash(WTERMSIG(status)) ||
	    event->pid == snapshots->crashed_pid || snapshots->crashes == CRASHES_MAX)
		return;
	snapshots->crashed_pid = event->pid;
	snapshots->crashes++;
	g_autofree char *cause = g_strdup_printf("process %d died of SIG%s", event->pid,
						 sigabbrev_np(WTERMSIG(status)));
	struct snapshot_request request = { SNAPSHOT_BY_CRASH, cause, UINT64_MAX, *event };
	request.at.time--;
	snapshots_request(snapshots, request);
}

void snapshots_end_round(struct snapshots *snapshots)
{
	for (guint i = 0; i < snapshots->pending->len; i++) {
		const struct snapshot_request *request =
			&g_array_index(snapshots->pending, struct snapshot_request, i);
		if (request->origin != SNAPSHOT_AT_END || !backlog_is_empty(snapshots->backlog))
			backlog_save(snapshots->backlog, request->until, request->cause,
				     request->at);
	}
	g_array_set_size(snapshots->pending, 0);
	backlog_trim(snapshots->backlog);
}

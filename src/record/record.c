#include "record/record.h"

#include "record/engine.h"
#include "record/headroom.h"
#include "record/host.h"
#include "record/lifetime.h"
#include "record/output.h"
#include "record/pt_terms.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* The longest that a record waits in a ring, and so the most that killing ptflow can lose. */
enum { ROUND_MS = 100, LIVE_ROUND_MS = 25 };

struct session {
	const struct record_options *options;
	struct engine_request request;
	struct signals signals;
	struct command command;
	struct lifetime lifetime;
	struct target target;
	struct engine_choice choice;
	struct output *output;
	struct perfdata_writer *writer;
	struct intake *intake;
};

bool record_targets_any(const struct record_targets *targets)
{
	return targets->pids || targets->tids || targets->all_cpus || targets->cpus ||
	       targets->cgroups;
}

void record_options_deinit(struct record_options *options)
{
	g_clear_pointer(&options->targets.pids, g_array_unref);
	g_clear_pointer(&options->targets.tids, g_array_unref);
	g_clear_pointer(&options->targets.cpus, g_array_unref);
	g_clear_pointer(&options->targets.cgroups, g_ptr_array_unref);
}

static bool parse_request(const struct record_options *options, struct engine_request *ret,
			  GError **error)
{
	*ret = (struct engine_request){
		.pt_event = options->pt_event,
		.by_name = options->engine != RECORD_ENGINE_AUTO,
		.selection = options->selects_syscalls ? &options->selection : NULL,
		.string_limit = options->string_limit,
		.decode_fds = options->decode_fds,
		.all_cgroups = options->all_cgroups,
	};
	if (!options->command || !options->command[0]) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_USAGE, "no command to record");
		return false;
	}
	if (options->pt_event && ret->by_name && options->engine != RECORD_ENGINE_PT) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_USAGE,
			    "-e %s is for the pt engine; leave it out, or choose that engine",
			    options->pt_event);
		return false;
	}
	return (!options->pt_event || pt_terms_check(options->pt_event, error)) &&
	       (!options->ring_sizes ||
		ring_sizes_parse(options->ring_sizes, &ret->ring_sizes, error));
}

/*
 * If a standard descriptor is closed, one of ours would take its number and receive our messages.
 * The stand-ins refuse all input and output, and the command still finds them closed.
 */
static void reserve_standard_descriptors(void)
{
	int fd = -1;
	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

/* Does all that can fail before the command runs. */
static bool prepare(struct session *session, GError **error)
{
	const struct record_options *options = session->options;
	struct engine_choice *choice = &session->choice;
	target_init_command(&session->target, session->command.pid);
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
	if (choice->fallback)
		intake_note(session->intake, "%s", choice->fallback);
	choice->engine->begin(choice->state, session->intake);
	if (!perfdata_writer_end_round(session->writer, error))
		return false;

	struct signals_request request;
	if (!signals_next(&session->signals, &request))
		return true;
	session->lifetime.signal = request.number;
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_FAILED, "interrupted before %s started",
		    session->command.name);
	return false;
}

static bool is_live(const struct session *session)
{
	return session->options->progress && !session->choice.engine->records_trace;
}

static bool end_round(struct session *session, GError **error)
{
	if (!perfdata_writer_end_round(session->writer, error))
		return false;
	if (is_live(session))
		session->options->progress(perfdata_writer_size(session->writer),
					   session->options->context);
	return true;
}

static bool start_command(struct session *session, GError **error)
{
	const struct engine_choice *choice = &session->choice;
	if (choice->engine->start &&
	    !choice->engine->start(choice->state, &session->command, error))
		return false;
	return command_start(&session->command, error);
}

static bool follow(struct session *session, GError **error)
{
	const struct engine *engine = session->choice.engine;
	void *state = session->choice.state;
	bool tasks_remain = true;
	while (!lifetime_is_over(&session->lifetime, tasks_remain, session->intake)) {
		tasks_remain = engine->wait(state, session->signals.fd,
					    is_live(session) ? LIVE_ROUND_MS : ROUND_MS);
		if (!engine->collect(state, error) || !end_round(session, error))
			return false;
	}
	if (!tasks_remain && session->command.ended)
		session->lifetime.signal = 0;
	return engine->finish(state, error);
}

/* Our failure is no reason to kill the command, or to leave it behind on the terminal. */
static void wait_untraced(struct session *session)
{
	engine_choice_deinit(&session->choice);
	if (!command_has_ended(&session->command))
		intake_say(session->intake, "recording has failed; %s runs on untraced",
			   session->command.name);
	while (!lifetime_is_over(&session->lifetime, false, session->intake))
		poll(&(struct pollfd){ session->signals.fd, POLLIN, 0 }, 1, ROUND_MS);
}

static bool record_command(struct session *session, GError **error)
{
	if (!output_publish(session->output, error) || !follow(session, error)) {
		wait_untraced(session);
		return false;
	}
	if (!command_has_ended(&session->command))
		intake_note(session->intake, "recording was stopped while %s (pid %d) still ran",
			    session->command.name, (int)session->command.pid);
	else if (session->lifetime.signal)
		intake_note(session->intake,
			    "recording was stopped while descendants of %s still ran",
			    session->command.name);
	/* The verdict may add notes, so it precedes the end of the file; a write error wins. */
	g_autoptr(GError) verdict = NULL;
	session->choice.engine->judge(session->choice.state, session->intake, &verdict);
	if (!end_round(session, error) || !perfdata_writer_finish(session->writer, error))
		return false;
	if (!verdict)
		return true;
	g_propagate_error(error, g_steal_pointer(&verdict));
	return false;
}

static void fill_result(const struct session *session, struct record_result *ret)
{
	ret->command_ended = session->command.ended;
	ret->wait_status = session->command.wait_status;
	ret->stop_signal = session->lifetime.signal;
	if (!session->intake)
		return;
	const struct intake_counts *counts = intake_counts(session->intake);
	ret->file_bytes = perfdata_writer_size(session->writer);
	ret->pt_bytes = counts->trace_bytes;
	ret->samples = counts->samples;
	ret->lost_records = counts->lost_records;
	ret->pt_truncations = counts->truncated;
}

static bool run_session(struct session *session, struct record_result *ret, GError **error)
{
	struct headroom headroom;
	headroom_take(&headroom);
	session->lifetime =
		(struct lifetime){ .command = &session->command, .signals = &session->signals };

	bool ok = prepare(session, error);
	if (session->choice.engine)
		ret->engine = session->choice.engine->id;
	ok = ok && start_command(session, error) && record_command(session, error);
	fill_result(session, ret);

	engine_choice_deinit(&session->choice);
	intake_destroy(session->intake);
	perfdata_writer_destroy(session->writer);
	output_close(session->output);
	target_deinit(&session->target);
	headroom_return(&headroom);
	return ok;
}

bool record_run(const struct record_options *options, struct record_result *ret, GError **error)
{
	*ret = (struct record_result){ .engine = options->engine };
	struct session session = { .options = options };
	if (!parse_request(options, &session.request, error))
		return false;
	reserve_standard_descriptors();
	if (!signals_init(&session.signals, error))
		return false;
	bool ok = command_init(&session.command, options->command, &session.signals, error);
	if (ok) {
		ok = run_session(&session, ret, error);
		command_deinit(&session.command);
	}
	signals_deinit(&session.signals);
	return ok;
}

#include "record/session/lifetime.h"

#include <poll.h>
#include <unistd.h>

/* In microseconds. */
enum {
	/* Tools such as timeout signal a process and then its group, which is one request. */
	ECHO_TIME = 200000,
	/* How long a signal to ptflow alone waits for that echo, before it is passed on. */
	DELIVERY_DELAY = 100000,
	/* Ctrl-C is everyday input for some programs, so only a prompt second one is for us. */
	KEYBOARD_REPEAT_TIME = 3000000,
	HINT_DELAY = 1000000,
	TERMINATION_TIME = 2000000,
};

/* The witness is always asked, so that it keeps no signal for a later question. */
static bool command_has_had(const struct lifetime *lifetime, const struct signals_request *request)
{
	pid_t pid = lifetime->command->pid;
	bool was_for_group = witness_has_had(lifetime->witness, request->number, request->sender);
	return request->from_keyboard || request->sender == pid ||
	       (was_for_group && getpgid(pid) == getpgid(signals_front_pid()));
}

/* Waits out what is left of the delay. */
static void deliver(struct lifetime *lifetime)
{
	struct signals_request request = lifetime->undelivered;
	lifetime->undelivered.number = 0;
	if (!request.number || lifetime->command->ended)
		return;
	int64_t left = lifetime->signal_time + DELIVERY_DELAY - g_get_monotonic_time();
	if (left > 0)
		g_usleep((gulong)left);
	if (!command_has_had(lifetime, &request))
		kill(lifetime->command->pid, request.number);
}

static void take_request(struct lifetime *lifetime, const struct signals_request *request,
			 int64_t now)
{
	int64_t since = now - lifetime->signal_time;
	bool has_it = command_has_had(lifetime, request);
	if (has_it && lifetime->undelivered.number == request->number)
		lifetime->undelivered.number = 0;
	if (lifetime->signal == request->number && since < ECHO_TIME)
		return;
	deliver(lifetime);
	if (!has_it)
		lifetime->undelivered = *request;
	if (lifetime->signal && (!request->from_keyboard || since < KEYBOARD_REPEAT_TIME))
		lifetime->insisted = true;
	lifetime->signal = request->number;
	lifetime->signal_time = now;
}

static void give_hints(struct lifetime *lifetime, int64_t now, const struct messages *messages)
{
	const struct command *command = lifetime->command;
	if (lifetime->signal && !lifetime->told_of_signal &&
	    now - lifetime->signal_time > HINT_DELAY) {
		lifetime->told_of_signal = true;
		messages_say(messages, "%s is still running; interrupt twice to stop recording it",
			     command->name);
	}
	if (command->ended && !lifetime->told_of_descendants &&
	    now - lifetime->command_end_time > HINT_DELAY) {
		lifetime->told_of_descendants = true;
		messages_say(messages,
			     "%s has ended; recording its descendants until they end, or Ctrl-C",
			     command->name);
	}
}

static bool command_is_over(struct lifetime *lifetime, bool tasks_remain, int64_t now,
			    const struct messages *messages)
{
	struct signals_request request;
	while (signals_next(lifetime->signals, &request))
		take_request(lifetime, &request, now);
	if (now - lifetime->signal_time >= DELIVERY_DELAY)
		deliver(lifetime);

	bool ended = command_has_ended(lifetime->command);
	if (ended && !lifetime->command_end_time)
		lifetime->command_end_time = now;
	if (lifetime->insisted || (ended && !(tasks_remain && lifetime->command_is_target)))
		return true;
	/* Descendants that the same signal reached get a moment in which to end on record. */
	if (ended && lifetime->signal)
		return now - MAX(lifetime->command_end_time, lifetime->signal_time) > ECHO_TIME;
	give_hints(lifetime, now, messages);
	if (!lifetime->undelivered.number)
		job_control_follow(&lifetime->job_control, lifetime->command, lifetime->witness);
	return false;
}

static bool is_over(struct lifetime *lifetime, bool tasks_remain, const struct messages *messages)
{
	int64_t now = g_get_monotonic_time();
	struct signals_request request;
	if (signals_front_has_gone(lifetime->signals))
		return true;
	if (lifetime->command ? command_is_over(lifetime, tasks_remain, now, messages)
			      : !tasks_remain || signals_next(lifetime->signals, &request))
		return true;
	lifetime->timed_out = lifetime->deadline && now >= lifetime->deadline;
	return lifetime->timed_out;
}

bool lifetime_is_over(struct lifetime *lifetime, bool tasks_remain, const struct messages *messages)
{
	if (!is_over(lifetime, tasks_remain, messages))
		return false;
	deliver(lifetime);
	return true;
}

static int ms_until(int64_t deadline, int most)
{
	int64_t left = (deadline - g_get_monotonic_time() + 999) / 1000;
	return (int)CLAMP(left, 0, most);
}

int lifetime_wait_ms(const struct lifetime *lifetime, int wanted_ms)
{
	if (lifetime->undelivered.number)
		wanted_ms = ms_until(lifetime->signal_time + DELIVERY_DELAY, wanted_ms);
	return lifetime->deadline ? ms_until(lifetime->deadline, wanted_ms) : wanted_ms;
}

void lifetime_pause(struct lifetime *lifetime, int most_ms)
{
	if (lifetime->command->keeper && !lifetime->kept.tracer)
		traced_job_init_kept(&lifetime->kept, lifetime->command);
	if (lifetime->kept.tracer)
		traced_job_wait(&lifetime->kept, lifetime->signals->fd, most_ms);
	else
		poll(&(struct pollfd){ lifetime->signals->fd, POLLIN, 0 }, 1, most_ms);
}

bool lifetime_end_command(struct lifetime *lifetime)
{
	kill(lifetime->command->pid, SIGTERM);
	int64_t deadline = g_get_monotonic_time() + TERMINATION_TIME;
	struct signals_request request;
	for (int left; !signals_next(lifetime->signals, &request) &&
		       !command_has_ended(lifetime->command) &&
		       (left = ms_until(deadline, INT_MAX));)
		lifetime_pause(lifetime, left);
	return lifetime->command->ended;
}

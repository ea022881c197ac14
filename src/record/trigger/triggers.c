#include "record/trigger/triggers.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "record/breakpoints/sites.h"
#include "record/sink/sample_events.h"
#include "record/trigger/perf_clock.h"
#include "record/trigger/trigger_tracer.h"

#include <string.h>

#define SYSCALL_PREFIX "syscall:"

/* A command that ends sooner gets the error alone, without a warning before it. */
enum { WARNING_DELAY_US = 500000 };

struct triggers {
	/* As in struct trigger_watch_setup. */
	GPtrArray *lookups, *causes;
	GArray *durations;
	/* Of struct syscall_trigger. */
	GArray *syscalls;
	/* What -e selected, and the syscalls above. */
	struct syscall_selection selection;
	const struct engine_choice *choice;
	struct sink *sink;
	struct trigger_watch *watch;
	struct trigger_tracer *tracer;
	/* The engine watches the functions and lines, so those two stay NULL. */
	bool is_handed_over;
	/* When to warn of names that have not matched; 0 once that is done. */
	int64_t warning_time;
};

static bool refuse(GError **error, const char *text, const char *cause)
{
	return record_reject(error, "--trigger '%s': %s", text, cause);
}

/* The '>' of FUNCTION>TIME, or NULL. No digit follows one that is part of a C++ name. */
static const char *find_duration(const char *text)
{
	const char *sign = strrchr(text, '>');
	const char *number = sign ? sign + 1 + strspn(sign + 1, " =-.") : "";
	return g_ascii_isdigit(*number) ? sign : NULL;
}

static bool add_syscall(struct triggers *triggers, const char *text, GError **error)
{
	if (find_duration(text))
		return refuse(error, text, "only a function can be timed, as in 'read>5ms'");
	g_auto(GStrv) parts = g_strsplit(text + strlen(SYSCALL_PREFIX), "=", 2);
	if (!parts[0] || !*parts[0])
		return refuse(error, text, "name a syscall, as in syscall:openat=ENOENT");
	struct syscall_trigger trigger = { .cause = text };
	g_autoptr(GError) fault = NULL;
	if (!syscall_selection_parse(parts[0], &trigger.calls, &fault) ||
	    (parts[1] && !syscall_error_parse(g_strstrip(parts[1]), &trigger.error, &fault)))
		return refuse(error, text, fault->message);
	syscall_selection_join(&triggers->selection, &trigger.calls);
	g_array_append_val(triggers->syscalls, trigger);
	return true;
}

static bool add_code(struct triggers *triggers, const char *text, GError **error)
{
	const char *sign = find_duration(text);
	uint64_t duration = 0;
	if (sign && !quantity_parse_duration(sign + 1, &duration))
		return refuse(error, text, "write a time above zero, as in 'parse>5ms'");
	g_autofree char *name = g_strchomp(sign ? g_strndup(text, sign - text) : g_strdup(text));
	if (!*name)
		return refuse(error, text, "name a function, FILE:LINE or syscall:NAME");
	if (triggers->lookups->len == SITES_MAX_LOOKUPS)
		return refuse(error, text, "there are too many triggers; join names with a glob");
	const char *colon = strrchr(name, ':');
	guint64 line = 0;
	if (colon && g_ascii_isdigit(colon[1]) &&
	    (colon == name ||
	     !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &line, NULL)))
		return refuse(error, text, "write a line as in main.c:42");
	if (line && duration)
		return refuse(error, text, "only a function can be timed, as in 'parse>5ms'");
	g_autofree char *file = line ? g_strndup(name, colon - name) : NULL;
	g_ptr_array_add(triggers->lookups,
			line ? lookup_create_for_line(file, line) : lookup_create(name));
	g_array_append_val(triggers->durations, duration);
	g_ptr_array_add(triggers->causes, (char *)text);
	return true;
}

static bool add_trigger(struct triggers *triggers, const char *text,
			const struct record_targets *targets, GError **error)
{
	if (g_str_has_prefix(text, SYSCALL_PREFIX) && !g_str_has_prefix(text, SYSCALL_PREFIX ":"))
		return add_syscall(triggers, text, error);
	if (targets->all_cpus || targets->cpus || targets->cgroups)
		return refuse(error, text,
			      "-a, -C and -G allow only syscall triggers; use -p or a command");
	return add_code(triggers, text, error);
}

struct triggers *triggers_parse(const struct record_options *options,
				struct engine_request *request, GError **error)
{
	struct triggers *triggers = g_new(struct triggers, 1);
	*triggers = (struct triggers){
		.lookups = g_ptr_array_new_with_free_func((GDestroyNotify)lookup_destroy),
		.causes = g_ptr_array_new(),
		.durations = g_array_new(false, false, sizeof(uint64_t)),
		.syscalls = g_array_new(false, false, sizeof(struct syscall_trigger)),
		.selection = options->selection,
	};
	for (unsigned i = 0; i < options->triggers->len; i++) {
		if (!add_trigger(triggers, options->triggers->pdata[i], &options->targets, error)) {
			triggers_destroy(triggers);
			return NULL;
		}
	}
	request->triggers = triggers;
	request->syscall_triggers = triggers->syscalls;
	if (request->selection)
		request->selection = &triggers->selection;
	return triggers;
}

void triggers_destroy(struct triggers *triggers)
{
	if (!triggers)
		return;
	trigger_watch_destroy(triggers->watch);
	g_ptr_array_unref(triggers->lookups);
	g_ptr_array_unref(triggers->causes);
	g_array_unref(triggers->durations);
	g_array_unref(triggers->syscalls);
	g_free(triggers);
}

bool triggers_watch_code(const struct triggers *triggers)
{
	return triggers && triggers->lookups->len;
}

struct trigger_watch *triggers_create_watch(struct triggers *triggers,
					    struct trigger_watch_setup setup)
{
	if (!triggers_watch_code(triggers))
		return NULL;
	setup.lookups = triggers->lookups;
	setup.causes = triggers->causes;
	setup.durations = triggers->durations;
	triggers->watch = trigger_watch_create(&setup);
	return triggers->watch;
}

struct trigger_watch_setup triggers_hand_over_code(struct triggers *triggers)
{
	triggers->is_handed_over = true;
	return (struct trigger_watch_setup){ .lookups = triggers->lookups,
					     .causes = triggers->causes,
					     .durations = triggers->durations };
}

static bool fits(const struct syscall_trigger *trigger, const struct observation *observation)
{
	const struct syscall_call *call = &observation->call;
	int64_t result = call->abi == SYSCALL_ABI_I386 ? (int32_t)call->result : call->result;
	return syscall_selection_has(&trigger->calls, call->abi, call->nr) &&
	       (trigger->error ? observation->is_exit && result == -trigger->error
			       : !observation->is_exit);
}

static void observe(const struct observation *observation, void *context)
{
	const struct triggers *triggers = context;
	for (unsigned i = 0; i < triggers->syscalls->len; i++) {
		const struct syscall_trigger *trigger =
			&g_array_index(triggers->syscalls, struct syscall_trigger, i);
		if (!fits(trigger, observation))
			continue;
		struct extension_event at = { observation->time, observation->pid, observation->tid,
					      observation->cpu };
		snapshots_trigger(triggers->sink->store.snapshots, trigger->cause, &at);
		return;
	}
}

/* Otherwise syscalls are missing, or pass from the kernel to the file unread. */
static bool makes_observations(const struct engine_choice *choice)
{
	for (unsigned i = 0; i < choice->events->len; i++)
		if (g_array_index(choice->events, struct perfdata_writer_event, i).ids[0] ==
		    SAMPLE_EVENTS_ENTER_ID)
			return true;
	return false;
}

/* A corrupt ring stays so, and the next round reports it. */
static uint64_t drain_rings(void *context)
{
	const struct triggers *triggers = context;
	const struct engine_choice *choice = triggers->choice;
	uint64_t now = clock_now();
	if (!engine_clock_read(choice->engine, &now))
		messages_note(
			triggers->sink->messages,
			"perf's clock cannot be read, so a trigger may be shown out of place");
	choice->engine->collect(choice->state, NULL);
	return now;
}

bool triggers_begin(struct triggers *triggers, const struct engine_choice *choice,
		    const struct target *target, struct sink *sink, GError **error)
{
	if (!triggers)
		return true;
	triggers->choice = choice;
	triggers->sink = sink;
	triggers->warning_time =
		g_get_monotonic_time() + (target->kind == TARGET_COMMAND ? WARNING_DELAY_US : 0);
	if (triggers->syscalls->len) {
		if (!makes_observations(choice))
			return refuse(
				error,
				g_array_index(triggers->syscalls, struct syscall_trigger, 0).cause,
				"the pt engine needs BPF to watch syscalls; run ptflow as root, "
				"or choose another engine");
		sink->observer = observe;
		sink->observer_context = triggers;
	}
	if (triggers->is_handed_over)
		return true;
	struct trigger_watch_setup setup = { .sink = sink,
					     .unwinds = !choice->engine->traits.sees_every_call,
					     .catch_up = drain_rings,
					     .context = triggers };
	for (unsigned i = 0;
	     choice->engine->traits.counts_instructions && i < triggers->durations->len; i++)
		if (g_array_index(triggers->durations, uint64_t, i))
			return refuse(
				error, triggers->causes->pdata[i],
				"a stepped call has no true duration; use --engine=translate");
	if (triggers->watch || !triggers_create_watch(triggers, setup))
		return true;
	triggers->tracer = trigger_tracer_create(target, triggers->watch, sink, error);
	if (!triggers->tracer)
		g_prefix_error(error, "--trigger needs ptrace for a function or a line: ");
	return triggers->tracer;
}

bool triggers_start(struct triggers *triggers, struct command *command, GError **error)
{
	return !triggers || !triggers->tracer ||
	       trigger_tracer_start(triggers->tracer, command, error);
}

void triggers_warn_of_misses(const struct triggers *triggers)
{
	for (unsigned i = 0; i < triggers->lookups->len; i++) {
		if (lookup_has_matched(triggers->lookups->pdata[i]))
			continue;
		g_autofree char *miss = lookup_explain_miss(triggers->lookups->pdata[i]);
		messages_say(triggers->sink->messages,
			     "--trigger waits for a library or a program to be loaded, as %s",
			     miss);
	}
}

void triggers_serve(struct triggers *triggers)
{
	if (!triggers || !triggers->watch)
		return;
	if (triggers->tracer)
		trigger_tracer_serve(triggers->tracer);
	if (!triggers->warning_time || g_get_monotonic_time() < triggers->warning_time ||
	    !trigger_watch_has_seen_libraries(triggers->watch))
		return;
	triggers->warning_time = 0;
	triggers_warn_of_misses(triggers);
}

unsigned triggers_count_awaited(const struct triggers *triggers)
{
	return triggers && triggers->tracer ? trigger_tracer_count_awaited(triggers->tracer) : 0;
}

void triggers_finish(struct triggers *triggers)
{
	if (triggers)
		g_clear_pointer(&triggers->tracer, trigger_tracer_destroy);
}

bool triggers_judge(const struct triggers *triggers, GError **error)
{
	if (!triggers_watch_code(triggers))
		return true;
	for (unsigned i = 0; i < triggers->lookups->len; i++) {
		if (lookup_has_matched(triggers->lookups->pdata[i]))
			continue;
		g_autofree char *miss = lookup_explain_miss(triggers->lookups->pdata[i]);
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY, "--trigger: %s", miss);
		return false;
	}
	if (!triggers->watch || !trigger_watch_has_failed(triggers->watch))
		return true;
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY,
		    "--trigger could not watch all that it matched");
	return false;
}

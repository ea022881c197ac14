#include "record/perf/syscall_events.h"

#include "base/kernel_file.h"
#include "perfdata/record_layouts.h"
#include "perfdata/writer_features.h"
#include "record/core/error.h"
#include "record/perf/stack_sample.h"
#include "record/perf/syscall_filter.h"
#include "record/perf/tracefs.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <event-parse.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM "raw_syscalls"

enum { ENTER, EXIT, TRACEPOINT_COUNT };

static const struct tracepoint {
	const char *name, *format_path;
	/* What the reader needs besides the syscall's number. */
	const char *field;
} tracepoints[TRACEPOINT_COUNT] = {
	[ENTER] = { SYSTEM ":sys_enter", "events/" SYSTEM "/sys_enter/format", "args" },
	[EXIT] = { SYSTEM ":sys_exit", "events/" SYSTEM "/sys_exit/format", "ret" },
};

struct syscall_events {
	const struct engine_request *request;
	char *header_page, *header_event;
	char *formats[TRACEPOINT_COUNT];
	uint64_t ids[TRACEPOINT_COUNT];
	/* Kept open, disabled: closing a tracepoint's last user waits for an RCU grace period. */
	struct event *probe;
	/* Why the kernel refused the filter, or 0. */
	int filter_error;
	bool samples_have_cgroups;
};

static bool read_text(int tracefs, const char *path, char **ret, GError **error)
{
	*ret = kernel_file_read(tracefs, path);
	if (*ret)
		return true;
	if (errno == ENOENT)
		return obstacle_set(error, "use one with CONFIG_FTRACE_SYSCALLS",
				    "this kernel has no " SYSTEM " tracepoints");
	return obstacle_set(error, geteuid() ? OBSTACLE_RUN_AS_ROOT : NULL,
			    "%s in tracefs cannot be read: %s", path, g_strerror(errno));
}

static bool parse_format(const struct tracepoint *tracepoint, const char *text, uint64_t *id_ret,
			 GError **error)
{
	struct tep_handle *parser = tep_alloc();
	struct tep_event *format = NULL;
	bool usable = parser && !tep_parse_format(parser, &format, text, strlen(text), SYSTEM) &&
		      tep_find_field(format, "id") && tep_find_field(format, tracepoint->field);
	if (usable)
		*id_ret = (uint64_t)format->id;
	tep_free(parser);
	return usable ||
	       obstacle_set(error, NULL, "the format of %s is not understood", tracepoint->name);
}

static bool read_formats(struct syscall_events *events, GError **error)
{
	int tracefs = tracefs_open(error);
	if (tracefs < 0)
		return false;
	bool ok = read_text(tracefs, "events/header_page", &events->header_page, error) &&
		  read_text(tracefs, "events/header_event", &events->header_event, error);
	for (size_t i = 0; ok && i < TRACEPOINT_COUNT; i++)
		ok = read_text(tracefs, tracepoints[i].format_path, &events->formats[i], error) &&
		     parse_format(&tracepoints[i], events->formats[i], &events->ids[i], error);
	close(tracefs);
	return ok;
}

/* exclude_kernel stays clear: with it, the event opens and never fires. */
static struct perf_event_attr attr_for(uint64_t id)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_TRACEPOINT,
		.config = id,
		.disabled = 1,
		.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = UINT64_C(1) << PERF_REG_X86_IP,
	};
}

static bool check_firing(struct syscall_events *events, GError **error)
{
	g_auto(Target) self = { 0 };
	target_init_self(&self);
	struct perf_event_attr attr = attr_for(events->ids[ENTER]);
	events->probe = event_open(tracepoints[ENTER].name, &attr, &self, error);
	if (!events->probe)
		return false;
	event_enable(events->probe);
	(void)getppid();
	event_disable(events->probe);
	return event_read(events->probe, 0).occurrences > 0 ||
	       obstacle_set(error, NULL, "%s opens but never fires", tracepoints[ENTER].name);
}

struct syscall_events *syscall_events_probe(const struct engine_request *request, GError **error)
{
	g_autoptr(SyscallEvents) events = g_new0(struct syscall_events, 1);
	events->request = request;
	if (!read_formats(events, error) || !check_firing(events, error))
		return NULL;
	return g_steal_pointer(&events);
}

void syscall_events_destroy(struct syscall_events *events)
{
	if (!events)
		return;
	event_close(events->probe);
	for (size_t i = 0; i < TRACEPOINT_COUNT; i++)
		g_free(events->formats[i]);
	g_free(events->header_page);
	g_free(events->header_event);
	g_free(events);
}

/* Tracepoints know a task only by its number in the first pid namespace. */
static bool knows_own_global_pid(void)
{
	const ino_t first_namespace = 0xeffffffc;
	struct stat status;
	return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_namespace;
}

/* Our own samples would be dropped later in any case, but would have filled the rings. */
static char *filter_for(const struct syscall_selection *selection, const struct target *target)
{
	g_autofree char *selected = selection ? syscall_filter_text(selection) : NULL;
	if (!target_is_cpu_wide(target) || !knows_own_global_pid())
		return g_steal_pointer(&selected);
	return selected ? g_strdup_printf("common_pid!=%d&&(%s)", (int)getpid(), selected)
			: g_strdup_printf("common_pid!=%d", (int)getpid());
}

/* For the last two events of the set. Children consult their parent's filter. */
static void set_filters(struct syscall_events *events, const struct event_set *set)
{
	g_autofree char *text = filter_for(events->request->selection, set->target);
	if (!text)
		return;
	for (unsigned i = set->events->len - TRACEPOINT_COUNT; i < set->events->len; i++) {
		if (!event_apply_filter(g_ptr_array_index(set->events, i), text))
			events->filter_error = errno;
	}
}

static bool add_pair(struct syscall_events *events, struct event_set *set, bool with_stacks,
		     GError **error)
{
	unsigned before = set->events->len;
	for (size_t i = 0; i < TRACEPOINT_COUNT; i++) {
		struct perf_event_attr attr = attr_for(events->ids[i]);
		if (events->samples_have_cgroups)
			attr.sample_type |= PERF_SAMPLE_CGROUP;
		if (with_stacks)
			stack_sample_select(&attr, i == EXIT);
		if (!event_set_add(set, tracepoints[i].name, &attr, error)) {
			event_set_truncate(set, before);
			return false;
		}
	}
	set_filters(events, set);
	return true;
}

bool syscall_events_open(struct syscall_events *events, struct event_set *set, GError **error)
{
	return add_pair(events, set, false, error);
}

struct event_set *syscall_events_open_with_stacks(struct syscall_events *events,
						  const struct target *target,
						  struct ring_sizes sizes, GError **error)
{
	struct perf_event_attr owner = event_dummy_attr();
	event_use_bpf_clock(&owner);
	g_autoptr(EventSet) set = event_set_create("a dummy event", &owner, target, sizes, error);
	if (!set)
		return NULL;
	events->samples_have_cgroups = events->request->all_cgroups;
	if (events->samples_have_cgroups && add_pair(events, set, true, NULL))
		return g_steal_pointer(&set);
	events->samples_have_cgroups = false;
	return add_pair(events, set, true, error) ? g_steal_pointer(&set) : NULL;
}

/* The sink drops it unless the thread has moved. */
static void report_cgroup(const struct stack_sample *sample, struct sink *sink)
{
	const struct observation *seen = &sample->observation;
	struct extension_event event = { seen->time, seen->pid, seen->tid, seen->cpu,
					 .value = sample->cgroup };
	sink_add_event(sink, EXTENSION_EVENT_CGROUP, &event);
}

void syscall_events_read_sample(struct syscall_events *events,
				const struct perf_event_header *record, struct sink *sink)
{
	/* The raw part has its size, and then begins with the tracepoint's number. */
	const uint32_t *raw = (const void *)((const struct ring_sample *)record + 1);
	struct stack_sample sample;
	stack_sample_read(record, (uint16_t)raw[1] == events->ids[EXIT], &sample);
	const struct syscall_call *call = &sample.observation.call;
	const struct syscall_selection *selection = events->request->selection;
	/* A task outside our pid namespace has no number. */
	if (sample.observation.tid <= 0 ||
	    (selection && !syscall_filter_keeps(selection, call->abi, call->nr)))
		return;
	if (events->samples_have_cgroups)
		report_cgroup(&sample, sink);
	sink_add_observation(sink, &sample.observation);
}

void syscall_events_note_gaps(const struct syscall_events *events, struct sink *sink)
{
	if (events->filter_error && events->request->selection)
		messages_note(sink->messages,
			      "the kernel does not apply -e, and reports every syscall: %s",
			      g_strerror(events->filter_error));
	if (events->request->all_cgroups && !events->samples_have_cgroups)
		messages_note(sink->messages,
			      "moves between cgroups may be missed: without BPF, seeing them takes "
			      "the syscalls engine and Linux 5.7");
}

void syscall_events_describe(const struct syscall_events *events, struct perfdata_writer *writer)
{
	struct perfdata_tracing_texts texts = {
		.header_page = events->header_page,
		.header_event = events->header_event,
		.system = SYSTEM,
		.formats = (const char *const *)events->formats,
		.format_count = TRACEPOINT_COUNT,
	};
	perfdata_writer_add_feature(writer, PERFDATA_FEATURE_TRACING_DATA,
				    perfdata_encode_tracing_data(&texts));
}

#include "replay.h"

#include "driver.h"
#include "machine.h"

#include <fcntl.h>
#include <intel-pt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The kernel's flag for a task that has forked and not yet called exec. */
enum { PF_FORKNOEXEC = 0x40, STAT_FIELDS_BEFORE_FLAGS = 6 };
/* A sys_exit payload has one value after the number, and sys_enter six. */
enum { SYS_ENTER_RAW_SIZE = 64 };

struct command {
	bool started, ended;
	char state;
};

struct mmap2_body {
	uint32_t pid, tid;
	uint64_t address, length, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		} file;
		struct {
			uint8_t size, reserved[3], bytes[20];
		} build_id;
	};
	uint32_t protection, flags;
	char path[];
};

static struct command look_at_command(int pid)
{
	char text[1024] = "";
	(void)snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
	if (fd >= 0)
		close(fd);
	char *field = size > 0 ? memrchr(text, ')', size) : NULL;
	if (!field)
		return (struct command){ .started = true, .ended = true, .state = 'X' };
	char state = field[2];
	unsigned long flags = 0;
	field += 3;
	for (int i = 0; i < STAT_FIELDS_BEFORE_FLAGS; i++)
		flags = strtoul(field, &field, 10);
	return (struct command){ .started = !(flags & PF_FORKNOEXEC),
				 .ended = state == 'Z',
				 .state = state };
}

char replay_command_state(const struct replay *replay)
{
	return look_at_command(replay->pid).state;
}

void replay_begin(struct replay *replay, int pid)
{
	size_t size = replay->recording->stream_count * sizeof(*replay->positions);
	const char *path = replay->scenario->recording;
	replay->state = REPLAY_BEFORE_EXEC;
	replay->pid = pid;
	replay->next = replay->traced = 0;
	replay->positions = memset(device_resize(replay->positions, size), 0, size);
	replay->lock = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (replay->lock >= 0)
		flock(replay->lock, LOCK_SH);
}

static void unlock(struct replay *replay)
{
	if (replay->lock >= 0) {
		flock(replay->lock, LOCK_UN);
		close(replay->lock);
	}
	replay->lock = -1;
}

void replay_end(struct replay *replay)
{
	unlock(replay);
	replay->state = REPLAY_IDLE;
}

/* Exchanging the two numbers keeps all tasks distinct. */
static uint32_t renumber(const struct replay *replay, uint32_t task)
{
	if (task == replay->recording->first_pid)
		return replay->pid;
	return task == (uint32_t)replay->pid ? replay->recording->first_pid : task;
}

static struct origin origin_of(const struct replay *replay, const struct happening *happening)
{
	struct origin origin = happening->origin;
	origin.pid = renumber(replay, origin.pid);
	origin.tid = renumber(replay, origin.tid);
	return origin;
}

static bool watches(const struct event *event, const struct origin *origin)
{
	return !event->is_probe && (event->cpu < 0 || event->cpu == (int)origin->cpu) &&
	       (event->attr.inherit || event->is_cgroup || event->pid == (int)origin->tid);
}

static bool wants(const struct event *event, const struct happening *happening)
{
	const struct perf_event_attr *attr = &event->attr;
	switch (happening->type) {
	case PERF_RECORD_SAMPLE:
		return attr->sample_period && !attr->exclude_kernel &&
		       event->kind == (happening->sample.raw_size >= SYS_ENTER_RAW_SIZE
					       ? EVENT_SYS_ENTER
					       : EVENT_SYS_EXIT);
	case PERF_RECORD_COMM:
		return attr->comm;
	case PERF_RECORD_MMAP2:
		return attr->mmap && attr->mmap2;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return attr->task || attr->comm || attr->mmap || attr->mmap2 || attr->mmap_data;
	case PERF_RECORD_SWITCH:
		return attr->context_switch;
	case PERF_RECORD_ITRACE_START:
		return event->kind == EVENT_PT;
	default:
		return false;
	}
}

/* Describes the file as it is on this machine. Returns the record's new `misc`. */
static uint16_t identify_file(struct mmap2_body *body, const struct event *event, uint16_t misc)
{
	struct stat status;
	memset(&body->file, 0, sizeof(body->file));
	if (event->attr.build_id && machine_build_id(body->path, body->build_id.bytes)) {
		body->build_id.size = sizeof(body->build_id.bytes);
		return misc | PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	if (body->path[0] == '/' && stat(body->path, &status) == 0) {
		body->file.major = major(status.st_dev);
		body->file.minor = minor(status.st_dev);
		body->file.inode = status.st_ino;
	}
	return misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID;
}

static void play_sideband(const struct replay *replay, struct event *event,
			  const struct happening *happening, const struct origin *origin)
{
	uint32_t *body = device_resize(NULL, happening->body_size);
	memcpy(body, happening->body, happening->body_size);
	size_t tasks =
		happening->type == PERF_RECORD_FORK || happening->type == PERF_RECORD_EXIT ? 4 : 2;
	for (size_t i = 0; i < tasks && i < happening->body_size / sizeof(*body); i++)
		body[i] = renumber(replay, body[i]);
	uint16_t misc = happening->misc;
	if (happening->type == PERF_RECORD_MMAP2)
		misc = identify_file((struct mmap2_body *)body, event, misc);
	event_write(event, happening->type, misc, body, happening->body_size, origin);
	free(body);
}

static void play_record(const struct replay *replay, struct event *events,
			const struct happening *happening)
{
	static const uint32_t idle_task[2];
	struct origin origin = origin_of(replay, happening);
	for (struct event *event = events; event; event = event->next) {
		if (happening->type == PERF_RECORD_MMAP2 && event->attr.enable_on_exec) {
			const struct mmap2_body *mapping = (const void *)happening->body;
			filters_note_mapping(&event->filters, mapping->path, mapping->offset,
					     mapping->length);
		}
		if (!event->enabled || !watches(event, &origin) || !wants(event, happening))
			continue;
		if (happening->type == PERF_RECORD_SAMPLE)
			event_write_sample(event, happening->misc, &happening->sample, &origin);
		else if (happening->type == PERF_RECORD_SWITCH && event->is_cgroup)
			event_write(event, PERF_RECORD_SWITCH_CPU_WIDE, happening->misc, idle_task,
				    sizeof(idle_task), &origin);
		else
			play_sideband(replay, event, happening, &origin);
	}
}

static bool within(const struct replay *replay, const struct window *window)
{
	return window_contains(window, replay->traced, replay->recording->trace_size);
}

static bool recorder_wakes(const struct replay *replay, const struct event *event)
{
	return event->ring && event->ring->readable && !within(replay, &replay->scenario->stall);
}

static bool is_snapshot_due(const struct replay *replay, const struct event *events)
{
	for (const struct event *event = events; event; event = event->next)
		if (!driver_can_be_interrupted(event))
			return false;
	uint64_t percent = (uint64_t)replay->scenario->snapshot_step * (replay->snapshots + 1);
	return percent && percent < 100 &&
	       replay->traced * 100 >= percent * replay->recording->trace_size;
}

static struct pt_packet_decoder *packets_from(const struct stream *stream, uint64_t position)
{
	struct pt_config config;
	pt_config_init(&config);
	config.begin = stream->bytes;
	config.end = stream->bytes + stream->size;
	struct pt_packet_decoder *packets = pt_pkt_alloc_decoder(&config);
	if (!packets || pt_pkt_sync_set(packets, position) < 0)
		device_abort("cannot read the recording's packets");
	return packets;
}

/* Emits whole packets until the position reaches `end` or the recorder wakes. */
static void emit_packets(struct replay *replay, const struct event *events, struct event *event,
			 uint32_t cpu, uint64_t end)
{
	const struct scenario *scenario = replay->scenario;
	const struct stream *stream = &replay->recording->streams[cpu];
	uint64_t *position = &replay->positions[cpu];
	struct pt_packet_decoder *packets = packets_from(stream, *position);
	do {
		struct pt_packet packet = { 0 };
		int size = pt_pkt_next(packets, &packet, sizeof(packet));
		if (size <= 0) {
			size = 1;
			pt_pkt_sync_set(packets, *position + 1);
		}
		replay->drops_timestamp &=
			packet.type == ppt_tsc || packet.type == ppt_tma || packet.type == ppt_cbr;
		if (event && !replay->drops_timestamp)
			driver_emit(scenario, event, stream->bytes + *position, size,
				    scenario->vmx_always || within(replay, &scenario->vmx));
		*position += size;
		replay->traced += size;
	} while (*position < end && !is_snapshot_due(replay, events) &&
		 !(event && recorder_wakes(replay, event)));
	pt_pkt_free_decoder(packets);
}

/* Returns whether the stretch is finished. */
static bool play_stretch(struct replay *replay, struct event *events,
			 const struct happening *happening)
{
	struct origin origin = origin_of(replay, happening);
	struct event *event = events;
	while (event && !(event->kind == EVENT_PT && watches(event, &origin)))
		event = event->next;
	if (event) {
		replay->drops_timestamp |= replay->scenario->swaps &&
					   event->origin.pid == origin.pid &&
					   event->origin.tid != origin.tid;
		event->origin = origin;
	}

	uint64_t size = replay->recording->streams[origin.cpu].size;
	uint64_t end = happening->stretch.end < size ? happening->stretch.end : size;
	if (replay->positions[origin.cpu] < end)
		emit_packets(replay, events, event, origin.cpu, end);
	if (replay->positions[origin.cpu] < end)
		return false;
	/* A stream's last stretch, before up to 7 bytes of padding, waits for a disable or exit. */
	if (event) {
		event->aux_flags |= happening->stretch.flags;
		if (size - end >= 8)
			driver_stop(event);
	}
	return true;
}

static bool any_wakes(const struct replay *replay, const struct event *events)
{
	while (events && !recorder_wakes(replay, events))
		events = events->next;
	return events;
}

static void play(struct replay *replay, struct event *events, bool to_the_end)
{
	const struct recording *recording = replay->recording;
	while (replay->next < recording->count) {
		if (is_snapshot_due(replay, events)) {
			replay->snapshots++;
			replay->awaits_snapshot = true;
			kill(getpid(), SIGUSR2);
			if (!to_the_end)
				return;
		}
		if (!to_the_end && any_wakes(replay, events))
			return;
		const struct happening *happening = &recording->happenings[replay->next];
		if (happening->type != PERF_RECORD_AUX)
			play_record(replay, events, happening);
		else if (!play_stretch(replay, events, happening))
			continue;
		replay->next++;
	}
	for (struct event *event = events; event; event = event->next) {
		if (!replay->scenario->linger)
			driver_stop(event);
		if (event->lost)
			scenario_log(replay->scenario, "lost records=%lu", event->lost);
	}
	scenario_log(replay->scenario, "played pid=%d", replay->pid);
	replay->state = REPLAY_PLAYED;
	unlock(replay);
}

static void notice_exec(struct replay *replay, struct event *events, struct command command)
{
	if (replay->state == REPLAY_BEFORE_EXEC && command.started) {
		for (struct event *event = events; event; event = event->next)
			event->enabled |= !event->is_probe && event->attr.enable_on_exec;
		replay->state = REPLAY_PLAYING;
	}
}

static void advance(struct replay *replay, struct event *events, struct command command,
		    bool to_the_end)
{
	notice_exec(replay, events, command);
	if (replay->state == REPLAY_PLAYING)
		play(replay, events, to_the_end);
	bool all_gone = replay->state == REPLAY_BEFORE_EXEC ||
			(replay->state == REPLAY_PLAYED && !replay->scenario->linger);
	if (all_gone && command.ended)
		replay->state = REPLAY_HUNG_UP;
}

void replay_advance(struct replay *replay, struct event *events)
{
	if (replay->state != REPLAY_IDLE)
		advance(replay, events, look_at_command(replay->pid), false);
}

void replay_catch_up(struct replay *replay, struct event *events)
{
	if (replay->state == REPLAY_IDLE)
		return;
	struct command command = look_at_command(replay->pid);
	notice_exec(replay, events, command);
	if (command.ended)
		advance(replay, events, command, true);
}

/*
 * The merge, on decoded branches and sideband events that are given as tables. Each item of the
 * result reads TID:WHAT@TIME. Times are in microseconds, and all threads are of one process.
 */
#include "timeline/merge.h"

#include "perfdata/reader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define FAKE(name) __typeof__(name) __wrap_##name
FAKE(trace_streams_count);
FAKE(trace_streams_source);
FAKE(trace_streams_next_time);
FAKE(trace_streams_take);
FAKE(trace_streams_is_running);
FAKE(perfdata_reader_create);
FAKE(perfdata_reader_destroy);
FAKE(perfdata_reader_next);
FAKE(side_event_read);

enum { US = 1000, PID = 1, MAX = 8, UNKNOWN = -1 };

/* clang-format off */
#define ON(at, address) { .kind = BRANCH_ENABLE, .time = (at) * US, .to = (address) }
#define OFF(at, address) { .kind = BRANCH_INTERRUPT, .time = (at) * US, .from = (address) }
#define CALL(at) { .kind = BRANCH_CALL, .time = (at) * US, .from = 1 }
#define TRAP(at, next) { .kind = BRANCH_SYSCALL, .time = (at) * US, .from = (next) - 2, .size = 2 }
#define OVERFLOW(at) { .kind = BRANCH_GAP, .time = (at) * US, .detail = BRANCH_GAP_OVERFLOW }
/* clang-format on */

/* Every table ends at its first zeroed entry. A processor's trace is one segment. */
struct cpu {
	struct {
		int32_t tid;
		uint64_t start, end;
	} slices[MAX];
	struct branch branches[MAX];
	enum trace_hole hole;
	bool is_running; /* live, with more to come */
};

struct recording {
	struct trace_setup setup;
	struct cpu cpus[2];
	struct {
		int32_t tid;
		enum side_type type;
		uint64_t time, exit_time, address;
	} events[MAX];
};

struct trace_streams {
	size_t count;
	struct stream_source sources[2];
	struct decoded_segment segments[2];
	bool is_taken[2], is_running[2];
};

size_t __wrap_trace_streams_count(const struct trace_streams *streams)
{
	return streams->count;
}

const struct stream_source *__wrap_trace_streams_source(const struct trace_streams *streams,
							size_t index)
{
	return &streams->sources[index];
}

bool __wrap_trace_streams_next_time(const struct trace_streams *streams, size_t index,
				    uint64_t *ret)
{
	*ret = streams->is_taken[index] ? UINT64_MAX
					: streams->segments[index].batch.branches->time;
	return !streams->is_taken[index];
}

struct decoded_segment *__wrap_trace_streams_take(struct trace_streams *streams, size_t index)
{
	streams->is_taken[index] = true;
	return &streams->segments[index];
}

bool __wrap_trace_streams_is_running(const struct trace_streams *streams, size_t index)
{
	return streams->is_running[index];
}

/* The real sideband reads its events from here. */
struct perfdata_reader {
	struct perfdata_file file;
	const struct recording *recording;
	size_t count;
};

struct perfdata_reader *__wrap_perfdata_reader_create(struct perfdata_file *file,
						      G_GNUC_UNUSED struct task_pool *pool)
{
	return (struct perfdata_reader *)file;
}

void __wrap_perfdata_reader_destroy(G_GNUC_UNUSED struct perfdata_reader *reader)
{
}

bool __wrap_perfdata_reader_next(struct perfdata_reader *reader,
				 G_GNUC_UNUSED struct perfdata_record *ret)
{
	return reader->recording->events[reader->count].tid;
}

bool __wrap_side_event_read(struct side_reader *side,
			    G_GNUC_UNUSED const struct perfdata_record *record,
			    struct side_event *event)
{
	struct perfdata_reader *reader =
		(void *)((char *)side->metadata - offsetof(struct perfdata_file, metadata));
	const __auto_type given = reader->recording->events[reader->count++];
	const struct syscall_record syscall = { .enter_time = given.time * US,
						.exit_time = given.exit_time * US,
						.return_address = given.address,
						.is_settled = true,
						.references = 1 };
	*event = (struct side_event){ given.type, PID, given.tid, .time = given.time * US };
	if (given.type == SIDE_SYSCALL)
		event->syscall = g_memdup2(&syscall, sizeof(syscall));
	return true;
}

static void add_stream(struct trace_streams *streams, struct cpu *cpu,
		       const struct process *process)
{
	GArray *slices = g_array_new(false, false, sizeof(struct time_slice));
	for (__auto_type given = cpu->slices; given->tid; given++) {
		const struct time_slice slice = { given->start * US, given->end * US,
						  given->tid == UNKNOWN ? NULL : process,
						  given->tid };
		g_array_append_val(slices, slice);
	}
	size_t count = 0;
	while (count < MAX && (cpu->branches[count].kind || cpu->branches[count].from))
		count++;
	streams->is_running[streams->count] = cpu->is_running;
	streams->sources[streams->count] =
		(struct stream_source){ (int32_t)streams->count, slices };
	streams->segments[streams->count++] =
		(struct decoded_segment){ { cpu->branches, count }, cpu->hole };
}

static void render(GString *text, const struct timeline_item *item)
{
	static const char *const branches[] = { [BRANCH_CALL] = "call",
						[BRANCH_ENABLE] = "on",
						[BRANCH_SYSCALL] = "trap",
						[BRANCH_INTERRUPT] = "off" };
	static const char *const gaps[] = { [GAP_OVERFLOW] = "overflow",
					    [GAP_LOST] = "lost",
					    [GAP_UNSTEPPED] = "unstepped",
					    [GAP_SNAPSHOT] = "unsaved",
					    [GAP_UNPLACED] = "unplaced" };
	static const char *const others[] = { [TIMELINE_UNRECORDED_SYSCALL] = "unrecorded",
					      [TIMELINE_SYSCALL] = "syscall",
					      [TIMELINE_EXIT] = "exit",
					      [TIMELINE_SIGNAL] = "signal" };
	bool has_branches = item->type == TIMELINE_BRANCHES || item->type == TIMELINE_BOUNDARY;
	for (size_t i = 0; i < (has_branches ? item->count : 1); i++) {
		const char *what = has_branches			? branches[item->branches[i].kind]
				   : item->type == TIMELINE_GAP ? gaps[item->gap.reason]
								: others[item->type];
		g_string_append_printf(
			text, " %s%d:%s@%d", item->follows_skipped_trace ? "skipped " : "",
			item->thread->identity->tid, what,
			(int)((has_branches ? item->branches[i].time : item->time) / US));
	}
}

/* By value, since the merge changes the times of the branches. */
static char *run_merge(struct recording recording)
{
	g_autoptr(GPtrArray) spaces = g_ptr_array_new();
	struct address_space space = { 0 };
	g_ptr_array_add(spaces, &space);
	const struct process process = { PID, .spaces = spaces, .space = &space };
	struct trace_streams streams = { 0 };
	for (size_t i = 0; i < 2 && recording.cpus[i].slices->tid; i++)
		add_stream(&streams, &recording.cpus[i], &process);
	struct perfdata_reader reader = { .recording = &recording };
	struct id_map distant;
	syscall_pairing_init_distant(&distant);
	struct sideband *sideband =
		sideband_create(&reader.file, NULL, &distant, SIDEBAND_REPLAY, NULL);
	struct merge *merge = merge_create(sideband, &streams, &recording.setup, true);

	GString *text = g_string_new(NULL);
	for (struct timeline_item item; merge_next(merge, &item);)
		render(text, &item);
	for (int half = 0; half < 2 && streams.is_running[0]; half++) {
		g_string_append(text, " wait");
		sideband_add_time_waited(sideband, LIVE_PATIENCE_US / 2);
		merge_extend(merge);
		for (struct timeline_item item; merge_next(merge, &item);)
			render(text, &item);
	}
	merge_destroy(merge);
	sideband_destroy(sideband);
	id_map_deinit(&distant);
	for (size_t i = 0; i < streams.count; i++)
		g_array_unref(streams.sources[i].slices);
	return g_strchug(g_string_free(text, false));
}

#define assert_merged(recording, expected)                      \
	do {                                                    \
		g_autofree char *actual = run_merge(recording); \
		assert_string_equal(actual, expected);          \
	} while (0)

static const struct trace_setup with_mtc = { .is_timed = true, .tick = US };
static const struct trace_setup without_mtc = { .is_timed = true };

static void processors_and_sideband_interleave_by_time(G_GNUC_UNUSED void **state)
{
	struct recording recording = { with_mtc,
				       { { { { 1, 0, 99 } },
					   { ON(10, 1), CALL(11), CALL(30), CALL(50) } },
					 { { { 2, 0, 99 } }, { ON(20, 1), CALL(21), CALL(60) } } },
				       { { 1, SIDE_SIGNAL, 40 } } };
	assert_merged(
		recording,
		"1:on@10 1:call@11 2:on@20 2:call@21 1:call@30 1:signal@40 1:call@50 2:call@60");
}

static void trace_moves_up_to_its_threads_switch_in(G_GNUC_UNUSED void **state)
{
	struct recording recording = {
		with_mtc,
		{ { { { 1, 0, 20 }, { 2, 30, 99 } },
		    { ON(10, 1), OFF(19, 2), ON(25, 3), CALL(26), CALL(31) } } }
	};
	assert_merged(recording, "1:on@10 1:off@19 2:on@30 2:call@30 2:call@31");
}

static void trace_moves_up_to_the_exit_of_its_syscall(G_GNUC_UNUSED void **state)
{
	struct recording recording = {
		without_mtc,
		{ { { { 1, 0, 99 } }, { ON(10, 1), TRAP(10, 7), ON(10, 7), CALL(10), CALL(60) } } },
		{ { 1, SIDE_SYSCALL, 20, 50 } }
	};
	assert_merged(recording, "1:on@10 1:trap@10 1:syscall@20 1:on@50 1:call@50 1:call@60");
}

static void
trace_that_runs_ahead_of_the_clock_still_precedes_its_syscall(G_GNUC_UNUSED void **state)
{
	struct recording recording = { with_mtc,
				       { { { { 1, 0, 99 } },
					   { ON(10, 1), CALL(22), TRAP(23, 7) } } },
				       { { 1, SIDE_SYSCALL, 20, 30 } } };
	assert_merged(recording, "1:on@10 1:call@20 1:trap@20 1:syscall@20");
}

static void an_exit_waits_for_the_trace_only_within_the_skew(G_GNUC_UNUSED void **state)
{
	struct recording recording = { with_mtc,
				       { { { { 1, 0, 99 } }, { ON(10, 1), CALL(25), CALL(26) } } },
				       { { 1, SIDE_EXIT, 20 } } };
	assert_merged(recording, "1:on@10 1:call@20 1:exit@20 1:call@26");
}

static void a_syscall_instruction_takes_no_record_from_elsewhere(G_GNUC_UNUSED void **state)
{
	/* The first record is at another address, and the second is far too late. */
	struct recording recording = {
		with_mtc,
		{ { { { 1, 0, 99 } }, { ON(10, 1), TRAP(11, 7), ON(13, 7), OFF(14, 8) } } },
		{ { 1, SIDE_SYSCALL, 12, 12, .address = 9 }, { 1, SIDE_SYSCALL, 50, 51 } }
	};
	assert_merged(
		recording,
		"1:on@10 1:trap@11 1:unrecorded@11 1:syscall@12 1:on@13 1:off@14 1:syscall@50");
}

static void without_mtc_a_blocked_thread_shows_the_switch(G_GNUC_UNUSED void **state)
{
	struct recording recording = { without_mtc,
				       { { { { 1, 0, 21 }, { 2, 22, 99 } },
					   { ON(10, 1), TRAP(10, 7), ON(10, 3), CALL(10) } } },
				       { { 1, SIDE_SYSCALL, 20, 200 } } };
	assert_merged(recording, "1:on@10 1:trap@10 1:syscall@20 2:on@22 2:call@22");
}

static void without_mtc_the_resume_address_shows_the_switch(G_GNUC_UNUSED void **state)
{
	struct recording recording = { without_mtc,
				       { { { { 2, 0, 9 }, { 1, 10, 20 }, { 2, 21, 99 } },
					   { ON(5, 1), OFF(5, 2), ON(10, 3), OFF(10, 4), ON(10, 4),
					     OFF(10, 5), ON(10, 2) } } } };
	assert_merged(recording, "2:on@5 2:off@5 1:on@10 1:off@10 1:on@10 1:off@10 2:on@21");
	/* Where both threads have stopped at one address, either may have gone on. */
	recording.cpus->branches[5].from = 2;
	assert_merged(recording, "2:on@5 2:off@5 1:on@10 1:off@10 1:on@10 1:off@10 "
				 "1:unplaced@10 2:unplaced@21");
}

static void trace_of_an_unknown_thread_is_skipped_and_noted(G_GNUC_UNUSED void **state)
{
	struct recording recording = { with_mtc,
				       { { { { UNKNOWN, 0, 20 }, { 1, 20, 99 } },
					   { ON(10, 1), CALL(11), ON(30, 1), OFF(31, 2) } } } };
	assert_merged(recording, "skipped 1:on@30 1:off@31");
}

static void lost_trace_is_a_gap_in_every_thread_that_ran(G_GNUC_UNUSED void **state)
{
	struct recording recording = {
		with_mtc,
		{ { { { 1, 0, 20 }, { 2, 30, 40 }, { 1, 50, 99 } }, { ON(10, 1) }, HOLE_LOST } }
	};
	assert_merged(recording, "1:on@10 1:lost@10 2:lost@30 1:lost@50");
	recording.cpus->hole = HOLE_OVERWRITTEN;
	assert_merged(recording, "1:on@10 1:unsaved@10 2:unsaved@30");
}

static void the_traits_say_what_an_overflow_means(G_GNUC_UNUSED void **state)
{
	struct recording recording = { with_mtc,
				       { { { { 1, 0, 99 } }, { ON(10, 1), OVERFLOW(11) } } } };
	assert_merged(recording, "1:on@10 1:overflow@11");
	recording.setup.traits.overflow_means_unstepped = true;
	assert_merged(recording, "1:on@10 1:unstepped@11");
}

static void without_time_syscalls_pair_up_in_order(G_GNUC_UNUSED void **state)
{
	struct recording recording = {
		.cpus = { { { { 1, 0, 99 } },
			    { ON(0, 1), TRAP(0, 7), ON(0, 7), CALL(0), TRAP(0, 9) } } },
		.events = { { 1, SIDE_SYSCALL, 20, 30 },
			    { 1, SIDE_SYSCALL, 40, 50 },
			    { 1, SIDE_EXIT, 60 } }
	};
	assert_merged(recording,
		      "1:on@0 1:trap@0 1:syscall@0 1:on@0 1:call@0 1:trap@0 1:syscall@0 1:exit@0");
}

static void a_live_thread_that_runs_holds_the_others_up_for_a_while(G_GNUC_UNUSED void **state)
{
	struct recording recording = {
		without_mtc,
		{ { { { 1, 0, 99 } }, { ON(10, 1), CALL(30) }, .is_running = true },
		  { { { 2, 0, 99 } }, { ON(20, 1), CALL(50) } } },
		{ { 2, SIDE_SIGNAL, 40 } }
	};
	assert_merged(recording, "1:on@10 2:on@20 1:call@30 wait wait 2:signal@40 2:call@50");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processors_and_sideband_interleave_by_time),
		cmocka_unit_test(trace_moves_up_to_its_threads_switch_in),
		cmocka_unit_test(trace_moves_up_to_the_exit_of_its_syscall),
		cmocka_unit_test(trace_that_runs_ahead_of_the_clock_still_precedes_its_syscall),
		cmocka_unit_test(an_exit_waits_for_the_trace_only_within_the_skew),
		cmocka_unit_test(a_syscall_instruction_takes_no_record_from_elsewhere),
		cmocka_unit_test(without_mtc_a_blocked_thread_shows_the_switch),
		cmocka_unit_test(without_mtc_the_resume_address_shows_the_switch),
		cmocka_unit_test(trace_of_an_unknown_thread_is_skipped_and_noted),
		cmocka_unit_test(lost_trace_is_a_gap_in_every_thread_that_ran),
		cmocka_unit_test(the_traits_say_what_an_overflow_means),
		cmocka_unit_test(without_time_syscalls_pair_up_in_order),
		cmocka_unit_test(a_live_thread_that_runs_holds_the_others_up_for_a_while),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "view/export/slices.h"

#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "values/text.h"
#include "view/event_words.h"
#include "view/gap_words.h"
#include "view/signal_words.h"

/* Above every id that Linux hands out. */
enum { FIRST_STAND_IN = 10000000 };

struct track {
	struct slice_track ids;
	uint64_t next_time;
	const struct thread_identity *thread;
	const struct label *name;
};

struct slicer {
	const struct export_job *job;
	struct slice_writer *writer;
	struct labels *labels;
	GHashTable *tracks, *stand_ins;
	struct track *track; /* of the event at hand */
	uint64_t start_time;
	GString *words, *more_words;
};

static int32_t distinct_id(struct slicer *slicer, int32_t id, uint32_t reuses)
{
	if (!reuses)
		return id;
	void *key = thread_key(&(struct thread_identity){ .tid = id, .tid_reuses = reuses });
	void *stand_in = g_hash_table_lookup(slicer->stand_ins, key);
	if (!stand_in) {
		stand_in = GUINT_TO_POINTER(FIRST_STAND_IN + g_hash_table_size(slicer->stand_ins));
		g_hash_table_insert(slicer->stand_ins, key, stand_in);
	}
	return GPOINTER_TO_INT(stand_in);
}

/* The name has the true ids where the track does not. */
static void name_track(struct slicer *slicer, const struct track *track)
{
	const struct thread_identity *thread = track->thread;
	g_autoptr(GString) name = g_string_new(track->name->text);

	if (thread->pid_reuses || thread->tid_reuses)
		thread_append_ids(thread, name);
	slicer->writer->name_track(slicer->writer, &track->ids, name->str);
}

static void choose_track(struct slicer *slicer, const struct thread_identity *thread)
{
	if (slicer->track && slicer->track->thread == thread)
		return;
	struct track *track = g_hash_table_lookup(slicer->tracks, thread_key(thread));
	if (!track) {
		track = g_new0(struct track, 1);
		g_hash_table_insert(slicer->tracks, thread_key(thread), track);
		track->ids.number = g_hash_table_size(slicer->tracks);
		track->ids.pid = distinct_id(slicer, thread->pid, thread->pid_reuses);
		track->ids.tid = thread->tid == thread->pid
					 ? track->ids.pid
					 : distinct_id(slicer, thread->tid, thread->tid_reuses);
	}
	const struct label *name = label_of_thread(slicer->labels, thread);
	track->thread = thread;
	if (name != track->name) {
		track->name = name;
		name_track(slicer, track);
	}
	slicer->track = track;
}

static void emit(struct slicer *slicer, struct slice_edge *edge, uint64_t time)
{
	struct track *track = slicer->track;
	bool is_timed = slicer->job->facts->is_timed && time > slicer->start_time;
	edge->time = MAX(is_timed ? time - slicer->start_time : 0, track->next_time);
	track->next_time = edge->time + 1;
	edge->track = &track->ids;
	if (edge->label)
		edge->name = edge->label->text;
	slicer->writer->write_edge(slicer->writer, edge);
	spool_drain(&slicer->writer->spool);
}

static void add_detail(struct slice_edge *edge, const char *key, const char *text, uint64_t number)
{
	edge->details[edge->detail_count++] = (struct slice_detail){ key, text, number };
}

static void slice_frame(struct slicer *slicer, const struct flow_event *event)
{
	struct slice_edge edge = {
		.phase = event->type == FLOW_CALL ? SLICE_BEGIN : SLICE_END,
		.label = label_of_function(slicer->labels, event->function),
	};
	if (edge.phase == SLICE_BEGIN) {
		if (event->is_uncertain)
			edge.category = "uncertain";
		else if (flow_event_is_inferred(event))
			edge.category = "inferred";
		if (event->site && event->site->file) {
			add_detail(&edge, "file", event->site->file, 0);
			add_detail(&edge, "line", NULL, event->site->line);
		}
	} else if (slicer->job->facts->counts_instructions && event->duration != FLOW_NO_DURATION) {
		add_detail(&edge, "instructions", NULL, event->duration);
	} else if (event->had_overhead && event->duration != FLOW_NO_DURATION) {
		add_detail(&edge, "duration_ns", NULL, event->duration);
	}
	const struct call_values *values = flow_event_values(event);
	if (values && !call_values_are_void(values)) {
		call_values_append(values, g_string_truncate(slicer->words, 0));
		add_detail(&edge, edge.phase == SLICE_BEGIN ? "arguments" : "result",
			   slicer->words->str, 0);
	}
	emit(slicer, &edge, event->time);
}

static void slice_syscall(struct slicer *slicer, const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	const struct label *label = label_of_syscall(slicer->labels, syscall);
	struct slice_edge edge = { .phase = SLICE_BEGIN, .label = label, .category = "syscall" };
	if (syscall && syscall->call.has_args) {
		syscall_append_args(&syscall->call, g_string_truncate(slicer->words, 0));
		add_detail(&edge, "arguments", slicer->words->str, 0);
	}
	if (syscall && syscall->call.has_result) {
		syscall_append_result(&syscall->call, g_string_truncate(slicer->more_words, 0));
		add_detail(&edge, "result", slicer->more_words->str, 0);
	}
	uint64_t duration;
	bool is_timed = syscall && syscall_record_least_duration(syscall, &duration);
	if (is_timed)
		add_detail(&edge,
			   syscall_record_is_partial(syscall) ? "min_duration_ns" : "duration_ns",
			   NULL, duration);
	if (syscall && syscall->stack.is_cut)
		add_detail(&edge, "stack", "cut", 0);
	emit(slicer, &edge, is_timed ? syscall->enter_time : event->time);
	emit(slicer, &(struct slice_edge){ .phase = SLICE_END, .label = label },
	     is_timed ? syscall->enter_time + duration : event->time);
}

/* Appends the instant's name and returns its category, or NULL if the event makes none. */
static const char *describe_instant(const struct flow_event *event, GString *out)
{
	switch (event->type) {
	case FLOW_GAP:
		gap_append_description(event->gap, g_string_append(out, "gap: "));
		return "gap";
	case FLOW_SIGNAL:
		signal_append_description(event->signal, out);
		return "signal";
	case FLOW_SNAPSHOT:
		g_string_append_printf(out, "snapshot: %s", event->cause);
		return "snapshot";
	case FLOW_FOUND:
		g_string_append_printf(out, "found %s", event->state);
		return "process";
	case FLOW_FORK:
		g_string_append_printf(out, "started by %d", event->parent->tid);
		return "process";
	case FLOW_EXEC:
		g_string_append(out, "exec");
		return "process";
	case FLOW_EXIT:
		wait_status_append_description(event->wait_status, out);
		return "process";
	default:
		return NULL;
	}
}

static void slice_event(struct slicer *slicer, const struct flow_event *event)
{
	choose_track(slicer, event->thread);
	if (event->type == FLOW_CALL || event->type == FLOW_RETURN) {
		slice_frame(slicer, event);
	} else if (event->type == FLOW_SYSCALL) {
		slice_syscall(slicer, event);
	} else {
		struct slice_edge edge = { .phase = SLICE_INSTANT };
		edge.category = describe_instant(event, g_string_truncate(slicer->words, 0));
		edge.name = slicer->words->str;
		if (edge.category)
			emit(slicer, &edge, event->time);
	}
}

static const char *caveat(const struct timeline_facts *facts)
{
	if (!facts->is_timed)
		return "the recording has no times, so the timeline shows order only";
	if (facts->counts_instructions)
		return "times include the cost of stepping; each call carries its instructions";
	if (!facts->has_branches)
		return "only syscalls were timed; the calls around them are inferred from stacks";
	return NULL;
}

void slices_write(const struct export_job *job, struct slice_writer *writer)
{
	g_autoptr(Labels) labels = labels_create();
	g_autoptr(GHashTable) tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) stand_ins = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) words = g_string_new(NULL);
	g_autoptr(GString) more_words = g_string_new(NULL);
	struct slicer slicer = {
		job, writer, labels, tracks, stand_ins, .words = words, .more_words = more_words
	};
	struct flow_batch batch = { 0 };
	while (!writer->spool.error && flow_next(job->flow, &batch)) {
		slicer.start_time = flow_start_time(job->flow);
		for (size_t i = 0; i < batch.count; i++)
			slice_event(&slicer, &batch.events[i]);
	}
	flow_batch_deinit(&batch);
	if (caveat(job->facts))
		g_ptr_array_add(job->notes, g_strdup(caveat(job->facts)));
}

#include "view/report/tally.h"

#include "base/cache_line.h"
#include "timeline/plain_calls.h"
#include "view/report/processes.h"
#include "view/report/tally_state.h"

enum { FIRST_SLOTS = 16 };
enum { LOOK_AHEAD = 8, FAR_AHEAD = 2 * LOOK_AHEAD };

static void close_account(void *data)
{
	struct account *account = data;
	int64_t *values = account->row->values;
	values[COLUMN_CALLS] += account->calls;
	values[COLUMN_SELF] += account->self;
	values[COLUMN_TOTAL] += account->spent.total;
	values[COLUMN_SYSCALLS] += account->spent.syscalls;
	values[COLUMN_IN_SYSCALLS] += account->spent.in_syscalls;
	g_aligned_free(account);
}

static void destroy_thread(void *data)
{
	struct tallied_thread *thread = data;
	g_free(thread->account_by_function.slots);
	g_hash_table_unref(thread->account_by_row);
	g_free(thread->frames);
	g_free(thread);
}

/* Overloads differ in their short names, and the instances of a template in their long ones. */
static struct report_row *find_function_row(struct tally *tally, const struct function *function,
					    const char *library)
{
	const char *name = function ? function->name : "?";
	const char *short_name = function ? function->short_name : name;
	g_string_printf(tally->key, "%s\t%s\t%s", name,
			function && function->has_parameters ? short_name : "",
			library ? library : "");
	struct report_row *row = report_table_get(&tally->report->tables[TABLE_FUNCTIONS],
						  tally->key->str, name, library);
	if (!row->shortened)
		row->shortened = g_strdup(short_name);
	return row;
}

struct report_row *tally_find_row(struct tally *tally, const struct thread_identity *thread,
				  const struct function *function)
{
	struct report_table *table = &tally->report->tables[TABLE_FUNCTIONS];
	const char *library = function && function->binary ? binary_name(function->binary) : NULL;
	enum report_grouping grouping = tally->options->grouping;
	if (grouping == BY_FUNCTION)
		return find_function_row(tally, function,
					 tally->options->is_for_comparison ? NULL : library);
	const char *const names[] = {
		[BY_LIBRARY] = library, [BY_THREAD] = thread->comm, [BY_CGROUP] = thread->cgroup
	};
	const char *name = names[grouping] ? names[grouping] : "?";
	if (tally->options->is_for_comparison || grouping != BY_THREAD)
		return report_table_get(table, name, name, NULL);
	g_string_printf(tally->key, "%s[%d", name, thread->tid);
	if (thread->tid_reuses)
		g_string_append_printf(tally->key, "#%u", thread->tid_reuses + 1);
	g_string_append_c(tally->key, ']');
	return report_table_get(table, tally->key->str, tally->key->str, NULL);
}

static struct account *open_account(struct tally *tally, struct tallied_thread *thread,
				    const struct function *function)
{
	struct report_row *row = tally_find_row(tally, thread->identity, function);
	struct account *account = g_hash_table_lookup(thread->account_by_row, row);
	if (!account) {
		account = g_aligned_alloc(1, sizeof(*account), CACHE_LINE);
		*account = (struct account){ .row = row };
		g_hash_table_insert(thread->account_by_row, row, account);
	}
	function_map_add(&thread->account_by_function, function, account);
	return account;
}

static inline struct account *account_of(struct tally *tally, struct tallied_thread *thread,
					 const struct function *function)
{
	struct account *account = function_map_slot(&thread->account_by_function, function)->value;
	return G_LIKELY(account) ? account : open_account(tally, thread, function);
}

static inline void start_frame(struct tally *tally, struct tallied_thread *thread,
			       struct open_frame *frame)
{
	frame->account = account_of(tally, thread, frame->function);
	frame->account->open++;
	frame->start = thread->spent;
}

static inline void stop_frame(const struct tallied_thread *thread, const struct open_frame *frame)
{
	if (--frame->account->open)
		return;
	struct spending *spent = &frame->account->spent;
	spent->total += thread->spent.total - frame->start.total;
	spent->syscalls += thread->spent.syscalls - frame->start.syscalls;
	spent->in_syscalls += thread->spent.in_syscalls - frame->start.in_syscalls;
}

/* A thread has a new name or cgroup, so its open frames go on in another row. */
static void regroup(struct tally *tally, struct tallied_thread *thread)
{
	for (uint32_t i = thread->depth; i; i--)
		stop_frame(thread, &thread->frames[i]);
	g_free(thread->account_by_function.slots);
	thread->account_by_function = function_map_empty(FIRST_SLOTS);
	for (uint32_t i = 1; i <= thread->depth; i++)
		start_frame(tally, thread, &thread->frames[i]);
}

static struct tallied_thread *switch_thread(struct tally *tally,
					    const struct thread_identity *identity)
{
	struct tallied_thread *thread = g_hash_table_lookup(tally->threads, thread_key(identity));
	if (!thread) {
		thread = g_new(struct tallied_thread, 1);
		*thread = (struct tallied_thread){
			.account_by_function = function_map_empty(FIRST_SLOTS),
			.account_by_row = g_hash_table_new_full(NULL, NULL, NULL, close_account),
			.frames = g_new(struct open_frame, 1),
			.capacity = 1,
			.time = UINT64_MAX,
		};
		thread->frames[0] = (struct open_frame){ .account = &tally->outside };
		g_hash_table_insert(tally->threads, thread_key(identity), thread);
	}
	if (thread->identity != identity) {
		thread->identity = identity;
		thread->process = report_process(&tally->report->tables[TABLE_PROCESSES], identity);
		if (tally_groups_threads(tally))
			regroup(tally, thread);
	}
	return tally->recent = thread;
}

static inline void count_call(struct tallied_thread *thread, const struct open_frame *frame)
{
	frame->account->calls++;
	thread->process->values[COLUMN_CALLS]++;
}

static inline void take_call(struct tally *tally, struct tallied_thread *thread,
			     const struct flow_event *event)
{
	tally_advance(tally, thread, flow_event_clock(event));
	if (G_UNLIKELY(++thread->depth == thread->capacity)) {
		thread->capacity *= 2;
		thread->frames = g_renew(struct open_frame, thread->frames, thread->capacity);
	}
	struct open_frame *frame = &thread->frames[thread->depth];
	frame->function = event->function;
	start_frame(tally, thread, frame);
	bool is_resumed = event->kind == FRAME_FIBER && !event->to;
	frame->is_inferred = flow_event_is_inferred(event);
	frame->is_call = !frame->is_inferred && !is_resumed;
	frame->start_time = event->time;
	if (G_LIKELY(frame->is_call))
		count_call(thread, frame);
}

/* Instructions are known only by the frame, and only if both its ends were seen. */
static void count_instructions(struct tallied_thread *thread, const struct flow_event *event)
{
	const struct open_frame *frame = &thread->frames[thread->depth];
	if (event->duration == FLOW_NO_DURATION)
		frame->account->row->partial |= COLUMN_BIT(COLUMN_TOTAL) | COLUMN_BIT(COLUMN_SELF);
	else
		tally_spend(thread, MAX(0, (int64_t)event->duration -
						   (thread->spent.total - frame->start.total)));
}

/* A call that never returned, or whose fiber was suspended, took at least what was seen of it. */
static void time_call(const struct tallied_thread *thread, const struct open_frame *frame,
		      const struct flow_event *event)
{
	bool is_partial = event->duration == FLOW_NO_DURATION || event->kind == FRAME_FIBER;
	uint64_t duration =
		is_partial ? (uint64_t)(thread->spent.total - frame->start.total) : event->duration;
	spread_add(&frame->account->row->spread,
		   &(struct slowest_call){ duration, frame->start_time, event->thread->tid,
					   is_partial });
}

static inline void take_return(struct tally *tally, struct tallied_thread *thread,
			       const struct flow_event *event)
{
	if (G_UNLIKELY(!thread->depth))
		return;
	struct open_frame *frame = &thread->frames[thread->depth];
	/* Stepping began at the function's first instruction, so it was seen to be entered. */
	if (G_UNLIKELY(frame->is_inferred) && tally->facts->counts_instructions &&
	    event->duration != FLOW_NO_DURATION) {
		frame->is_call = true;
		count_call(thread, frame);
	}
	if (tally->facts->counts_instructions)
		count_instructions(thread, event);
	else
		tally_advance(tally, thread, flow_event_clock(event));
	if ((event->duration || event->kind == FRAME_FIBER) && frame->is_call && tally->times_calls)
		time_call(thread, frame, event);
	stop_frame(thread, frame);
	thread->depth--;
}

static void take_remark(struct tally *tally, struct tallied_thread *thread,
			const struct flow_event *event)
{
	struct report_table *processes = &tally->report->tables[TABLE_PROCESSES];
	if (event->type == FLOW_GAP) {
		tally->has_gaps = true;
		if (event->gap->extent == GAP_IN_TRACE)
			thread->time = UINT64_MAX;
	} else if (event->type == FLOW_OFF_CPU) {
		struct off_cpu off_cpu = { 0 };
		off_cpu_add(&off_cpu,
			    (struct off_cpu_stretch){ event->duration, event->is_preempted });
		/* Without a trace, the open frames are only those of the last syscall. */
		tally_charge_off_cpu(tally, thread, tally->facts->has_branches ? thread->depth : 0,
				     off_cpu);
	} else if (event->type == FLOW_FORK || event->type == FLOW_EXEC ||
		   event->type == FLOW_EXIT) {
		report_processes_apply(processes, event);
		thread->process = report_process(processes, event->thread);
	}
	if (event->type == FLOW_EXIT && !thread->depth) {
		g_hash_table_remove(tally->threads, thread_key(event->thread));
		tally->recent = NULL;
	}
}

/* For a loop over functions: `far` comes twice as many turns from now as `near`. */
static inline void prefetch_accounts(const struct tallied_thread *thread,
				     const struct function *near, const struct function *far)
{
	__builtin_prefetch(function_map_home(&thread->account_by_function, far));
	__builtin_prefetch(function_map_home(&thread->account_by_function, near)->value);
}

static void count_brief_calls(struct tally *tally, struct tallied_thread *thread,
			      const struct brief_count *counts, size_t count)
{
	int64_t calls = 0;
	for (size_t i = 0; i < count; i++) {
		if (i + FAR_AHEAD < count)
			prefetch_accounts(thread, counts[i + LOOK_AHEAD].function,
					  counts[i + FAR_AHEAD].function);
		account_of(tally, thread, counts[i].function)->calls += (int64_t)counts[i].calls;
		calls += (int64_t)counts[i].calls;
	}
	thread->process->values[COLUMN_CALLS] += calls;
}

static void time_whole_call(const struct tally *tally, struct account *account,
			    const struct whole_call *call, int32_t tid)
{
	uint64_t duration = call->end_time - call->start_time;
	if (tally->times_calls)
		spread_add(&account->row->spread,
			   &(struct slowest_call){ duration, call->start_time, tid });
	if (!tally->times_calls || !tally->options->wants_percentiles)
		account->needless_duration = duration;
}

static void count_whole_calls(struct tally *tally, struct tallied_thread *thread,
			      const struct flow_event *event, const struct whole_call *calls)
{
	tally_advance(tally, thread, flow_event_clock(event));
	/* Time that has been accounted for, as that of a syscall, is not spent again. */
	const uint64_t floor = thread->time + event->overhead;
	const int64_t spent = thread->spent.total;
	uint64_t last_time = floor;
	struct account *callers[MAX_PENDING_CALLS + 1];
	callers[calls->depth] = thread->frames[thread->depth].account;
	for (size_t i = 0, count = event->listed.count; i < count; i++) {
		const struct whole_call *call = &calls[i];
		if (i + FAR_AHEAD < count)
			prefetch_accounts(thread, call[LOOK_AHEAD].function,
					  call[FAR_AHEAD].function);
		struct account *account = account_of(tally, thread, call->function);
		int64_t start = spent + (int64_t)(MAX(call->start_time, floor) - floor);
		int64_t end = spent + (int64_t)(MAX(call->end_time, floor) - floor);
		int64_t if_outermost =
			-(int64_t)(!account->open & (start >= account->counted_until));
		account->calls++;
		account->spent.total += (end - start) & if_outermost;
		account->counted_until = MAX(account->counted_until, end);
		account->self += end - start;
		callers[call->depth]->self -= end - start;
		callers[call->depth + 1] = account;
		last_time = MAX(last_time, call->end_time);
		if (call->end_time - call->start_time > account->needless_duration)
			time_whole_call(tally, account, call, event->thread->tid);
	}
	tally_advance(tally, thread, last_time - event->overhead);
	thread->process->values[COLUMN_CALLS] += event->listed.count;
}

static void take_batch(struct tally *tally, const struct flow_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct tallied_thread *thread = tally->recent;
		if (G_UNLIKELY(!thread || thread->identity != event->thread))
			thread = switch_thread(tally, event->thread);
		if (i + LOOK_AHEAD < batch->count)
			__builtin_prefetch(function_map_home(&thread->account_by_function,
							     event[LOOK_AHEAD].function));
		if (event->type == FLOW_CALL)
			take_call(tally, thread, event);
		else if (event->type == FLOW_RETURN)
			take_return(tally, thread, event);
		else if (event->type == FLOW_SYSCALL)
			tally_take_syscall(tally, thread, event);
		else if (event->type == FLOW_WHOLE_CALLS)
			count_whole_calls(tally, thread, event,
					  batch->whole_calls + event->listed.first);
		else if (event->type == FLOW_BRIEF_CALLS)
			count_brief_calls(tally, thread, batch->brief_calls + event->listed.first,
					  event->listed.count);
		else
			take_remark(tally, thread, event);
	}
}

static bool measures_frames(const struct timeline_facts *facts)
{
	return facts->has_branches && (facts->is_timed || facts->counts_instructions);
}

static void choose_columns(const struct tally *tally)
{
	struct report *report = tally->report;
	const struct timeline_facts *facts = tally->facts;
	bool times_syscalls = facts->has_syscalls && facts->is_timed;
	unsigned counts = COLUMN_BIT(COLUMN_SYSCALLS) |
			  (facts->has_branches ? COLUMN_BIT(COLUMN_CALLS) : 0) |
			  (times_syscalls ? COLUMN_BIT(COLUMN_IN_SYSCALLS) : 0);
	report->tables[TABLE_PROCESSES].columns = counts;
	report->tables[TABLE_FUNCTIONS].columns =
		counts | (tally->times_calls ? SPREAD_COLUMNS : 0) |
		(measures_frames(facts) ? COLUMN_BIT(COLUMN_TOTAL) | COLUMN_BIT(COLUMN_SELF) : 0);
	if (!tally->options->wants_percentiles)
		report->tables[TABLE_FUNCTIONS].columns &= ~PERCENTILE_COLUMNS;
	report->tables[TABLE_FUNCTIONS].counts_instructions = facts->counts_instructions;
	report->tables[TABLE_SYSCALLS].columns = report->tables[TABLE_PATHS].columns =
		COLUMN_BIT(COLUMN_CALLS) | (facts->has_syscalls ? COLUMN_BIT(COLUMN_ERRORS) : 0) |
		(times_syscalls ? COLUMN_BIT(COLUMN_TOTAL) | SPREAD_COLUMNS : 0);
	for (size_t i = 0;
	     tally->options->counts_off_cpu && tally->stretches && i <= TABLE_PROCESSES; i++)
		report->tables[i].columns |= OFF_CPU_COLUMNS;
	report->tables[TABLE_FILES].columns =
		(report->tables[TABLE_SYSCALLS].columns & ~SPREAD_COLUMNS) |
		COLUMN_BIT(COLUMN_READ) | COLUMN_BIT(COLUMN_WRITTEN);
}

static void add_notes(const struct tally *tally)
{
	const struct timeline_facts *facts = tally->facts;
	GPtrArray *notes = tally->report->notes;
	if (!facts->has_branches)
		g_ptr_array_add(notes, g_strdup("Functions were seen only at syscalls, so their "
						"calls and times are not known."));
	else if (facts->counts_instructions)
		g_ptr_array_add(notes, g_strdup("Stepping distorts time, so functions are measured "
						"in instructions (in)."));
	else if (facts->is_timed && !facts->has_cycles)
		g_ptr_array_add(notes, g_strdup("The trace's clock is coarse: times of short, rare "
						"functions are rough."));
	if (tally->options->tree && tally->options->tree->is_full)
		g_ptr_array_add(
			notes, g_strdup_printf("Call paths beyond the first %d count towards their "
					       "callers; --from or --depth would leave fewer.",
					       CALL_TREE_MAX_PATHS));
	if (tally->has_gaps || (tally->options->tree && tally->options->tree->gaps))
		g_ptr_array_add(
			notes,
			g_strdup("The recording has gaps. What happened in them is not counted."));
}

struct report *report_tally(struct flow *flow, const struct timeline_facts *facts,
			    const struct tally_options *options)
{
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
	g_autoptr(GString) key = g_string_new(NULL);
	struct tally tally = { facts, options, report_create(), threads, .key = key };
	tally.recent_rows = recent_rows_create();
	tally.outside.row = &tally.nowhere;
	tally.times_calls = measures_frames(facts) && options->grouping == BY_FUNCTION;
	struct flow_batch batch = { 0 };
	while (flow_next(flow, &batch)) {
		if (!options->wants_only_tree)
			take_batch(&tally, &batch);
		if (options->tree)
			call_tree_add(options->tree, batch.events, batch.count);
	}
	flow_batch_deinit(&batch);
	g_hash_table_remove_all(threads);
	recent_rows_destroy(tally.recent_rows);
	for (size_t i = 0; i < TABLE_PROCESSES; i++)
		report_table_sum_up_spreads(&tally.report->tables[i]);
	tally.report->start_time = flow_start_time(flow);
	tally.report->is_sampled = !facts->has_branches;
	choose_columns(&tally);
	add_notes(&tally);
	return tally.report;
}

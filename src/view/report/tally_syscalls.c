/* Adds up syscalls, their call paths and files, and time switched out. */
#include "syscalls/describe.h"
#include "view/event_words.h"
#include "view/report/files.h"
#include "view/report/tally_state.h"

enum { MAX_PATH_BYTES = 32 << 20 };

/* True if an overload is among the frames. */
static bool append_path(GString *out, const struct tallied_thread *thread, bool is_cut,
			bool is_short)
{
	size_t start = out->len;
	bool has_overload = false;
	if (is_cut)
		g_string_append(out, "(stack cut)" PATH_SEPARATOR);
	for (uint32_t i = 1; i <= thread->depth; i++) {
		const struct function *function = thread->frames[i].function;
		has_overload |= function && function->has_parameters;
		if (function)
			g_string_append(out, is_short ? function->short_name : function->name);
		g_string_append(out, function ? PATH_SEPARATOR : "?" PATH_SEPARATOR);
	}
	if (out->len > start)
		g_string_truncate(out, out->len - 1);
	return has_overload;
}

static struct report_row *find_path(struct tally *tally, const struct tallied_thread *thread,
				    const char *name, bool is_cut)
{
	struct report_table *table = &tally->report->tables[TABLE_PATHS];
	GString *key = g_string_append(g_string_assign(tally->key, name), PATH_SEPARATOR);
	size_t start = key->len;
	bool has_overload = append_path(key, thread, is_cut, false);
	size_t end = key->len;
	if (has_overload)
		append_path(g_string_append_c(key, '\t'), thread, is_cut, true);
	struct report_row *row = g_hash_table_lookup(table->by_key, key->str);
	if (row)
		return row;
	tally->path_bytes += key->len + sizeof(*row);
	if (tally->path_bytes > MAX_PATH_BYTES) {
		g_string_append(g_string_truncate(key, start), "(paths too many to keep)");
		return report_table_get(table, key->str, name, key->str + start);
	}
	g_autofree char *path = g_strndup(key->str + start, end - start);
	row = report_table_get(table, key->str, name, path);
	append_path(g_string_truncate(key, 0), thread, is_cut, true);
	if (!g_str_equal(key->str, path))
		row->shortened = g_strdup(key->str);
	return row;
}

static void add_off_cpu(struct report_row *row, struct off_cpu off_cpu)
{
	row->values[COLUMN_BLOCKED] += (int64_t)off_cpu.blocked;
	row->values[COLUMN_PREEMPTED] += (int64_t)off_cpu.preempted;
}

void tally_charge_off_cpu(struct tally *tally, const struct tallied_thread *thread, uint32_t depth,
			  struct off_cpu off_cpu)
{
	if (!off_cpu.blocked && !off_cpu.preempted)
		return;
	tally->stretches++;
	add_off_cpu(thread->process, off_cpu);
	if (!depth && tally_groups_threads(tally))
		add_off_cpu(tally_find_row(tally, thread->identity, NULL), off_cpu);
	for (uint32_t i = 1; i <= depth; i++) {
		struct account *account = thread->frames[i].account;
		if (account->last_stretch != tally->stretches)
			add_off_cpu(account->row, off_cpu);
		account->last_stretch = tally->stretches;
	}
}

static void count_syscall(struct report_row *row, const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	uint64_t duration = 0;
	bool is_timed = syscall && syscall_record_least_duration(syscall, &duration);
	if (!row->values[COLUMN_CALLS]++)
		row->unknown = COLUMN_BIT(COLUMN_TOTAL) | COLUMN_BIT(COLUMN_ERRORS);
	if (syscall) {
		row->unknown &= ~COLUMN_BIT(COLUMN_ERRORS);
		row->values[COLUMN_ERRORS] += syscall_error(&syscall->call) != 0;
		add_off_cpu(row, syscall_record_off_cpu(syscall));
	}
	if (is_timed) {
		row->unknown &= ~COLUMN_BIT(COLUMN_TOTAL);
		row->values[COLUMN_TOTAL] += (int64_t)duration;
	}
	bool is_partial = !is_timed || syscall_record_is_partial(syscall);
	if (is_partial)
		row->partial |= COLUMN_BIT(COLUMN_TOTAL);
	spread_add(&row->spread,
		   &(struct slowest_call){ duration, event->time, event->thread->tid, is_partial });
}

/* The thread is in a syscall of which only a part was seen, and so are its open frames. */
static void mark_lower_bounds(const struct tally *tally, const struct tallied_thread *thread)
{
	unsigned total = tally->facts->counts_instructions ? 0 : COLUMN_BIT(COLUMN_TOTAL);
	for (uint32_t i = 1; i <= thread->depth; i++)
		thread->frames[i].account->row->partial |= COLUMN_BIT(COLUMN_IN_SYSCALLS) | total;
}

static void charge_syscall(struct tally *tally, struct tallied_thread *thread,
			   const struct flow_event *event)
{
	uint64_t duration;
	if (!event->syscall || !syscall_record_least_duration(event->syscall, &duration))
		duration = 0;
	tally_advance(tally, thread, flow_event_clock(event));
	thread->spent.syscalls++;
	thread->spent.in_syscalls += (int64_t)duration;
	if (duration && !tally->facts->counts_instructions) {
		thread->spent.total += (int64_t)duration;
		thread->time += duration;
	}
	bool is_partial = event->syscall && syscall_record_is_partial(event->syscall);
	if (is_partial)
		mark_lower_bounds(tally, thread);
	struct report_row *rows[] = { thread->process, &tally->nowhere };
	if (!thread->depth && tally_groups_threads(tally))
		rows[1] = tally_find_row(tally, thread->identity, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		rows[i]->values[COLUMN_SYSCALLS]++;
		rows[i]->values[COLUMN_IN_SYSCALLS] += (int64_t)duration;
		rows[i]->partial |= is_partial ? COLUMN_BIT(COLUMN_IN_SYSCALLS) : 0;
	}
}

static struct syscall_rows find_syscall_rows(struct tally *tally,
					     const struct tallied_thread *thread,
					     const struct syscall_record *syscall)
{
	char room[SYSCALL_NAME_SIZE];
	const char *name = syscall ? syscall_name_or_number(&syscall->call, room) : "?";
	return (struct syscall_rows){
		report_table_get(&tally->report->tables[TABLE_SYSCALLS], name, name, NULL),
		tally->options->wants_paths
			? find_path(tally, thread, name, syscall && syscall->stack.is_cut)
			: NULL,
	};
}

static struct syscall_rows recall_syscall_rows(struct tally *tally,
					       const struct tallied_thread *thread,
					       const struct syscall_record *syscall)
{
	uint32_t depth = tally->options->wants_paths ? thread->depth : 0;
	if (!syscall || depth + 2 > RECENT_ROWS_MAX_KEY)
		return find_syscall_rows(tally, thread, syscall);
	uint64_t key[RECENT_ROWS_MAX_KEY];
	key[0] = (uint64_t)syscall->call.nr;
	key[1] = 2 * syscall->call.abi + syscall->stack.is_cut;
	for (uint32_t i = 1; i <= depth; i++)
		key[i + 1] = (uintptr_t)thread->frames[i].function;
	struct syscall_rows *rows = recent_rows_find(tally->recent_rows, key, depth + 2);
	if (!rows->by_name)
		*rows = find_syscall_rows(tally, thread, syscall);
	return *rows;
}

void tally_take_syscall(struct tally *tally, struct tallied_thread *thread,
			const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	const struct syscall_rows rows = recall_syscall_rows(tally, thread, syscall);
	charge_syscall(tally, thread, event);
	if (syscall)
		tally_charge_off_cpu(tally, thread, thread->depth, syscall_record_off_cpu(syscall));
	count_syscall(rows.by_name, event);
	struct report_row *files[MAX_FILES_OF_SYSCALL];
	size_t count = tally->options->wants_files
			       ? report_files_add(&tally->report->tables[TABLE_FILES], event,
						  thread->process, files)
			       : 0;
	for (size_t i = 0; i < count; i++)
		count_syscall(files[i], event);
	if (rows.by_path)
		count_syscall(rows.by_path, event);
}

#include "timeline/syscall_pairing.h"

#include "perfdata/sample.h"
#include "syscalls/describe.h"

struct batches {
	GByteArray *bytes;
	uint64_t count;
};

struct thread_calls {
	int32_t tid;
	/* Of its latest sample. The position is 0 if that had no time. */
	int32_t pid, cpu;
	uint64_t position;
	/* It is in the pairing's `active`. */
	bool is_active;
	/* The call that awaits its exit, and the captures ahead of the next sample; or NULL. */
	struct syscall_record *open;
	struct batches *batches;
	/* An entry whose exit was skipped, which can stand for the next one; or NULL. */
	struct syscall_record *spare;
};

static void drop_batches(struct thread_calls *thread)
{
	if (!thread->batches)
		return;
	g_byte_array_unref(thread->batches->bytes);
	g_clear_pointer(&thread->batches, g_free);
}

/* Takes `syscall`, which may be NULL, and gives up on the exit of the call before it. */
static void set_open(struct thread_calls *thread, struct syscall_record *syscall)
{
	if (thread->open) {
		thread->open->is_settled = true;
		syscall_record_unref(thread->open);
	}
	thread->open = syscall;
}

static void destroy_thread(void *data)
{
	struct thread_calls *thread = data;
	syscall_record_unref(thread->spare);
	set_open(thread, NULL);
	drop_batches(thread);
	g_free(thread);
}

void syscall_pairing_init_distant(struct id_map *distant)
{
	id_map_init(distant, (GDestroyNotify)syscall_record_unref);
}

void syscall_pairing_init(struct syscall_pairing *pairing, struct id_map *distant, bool skims)
{
	*pairing = (struct syscall_pairing){ .distant = distant,
					     .active = g_hash_table_new(NULL, NULL),
					     .pool = block_pool_create(),
					     .skims = skims };
	id_map_init(&pairing->threads, destroy_thread);
}

void syscall_pairing_deinit(struct syscall_pairing *pairing)
{
	id_map_deinit(&pairing->threads);
	g_hash_table_unref(pairing->active);
	block_pool_close(pairing->pool);
}

static inline struct thread_calls *get_thread(struct syscall_pairing *pairing, int32_t tid)
{
	struct thread_calls *thread = id_map_find(&pairing->threads, (uint32_t)tid);
	if (G_UNLIKELY(!thread)) {
		thread = g_new0(struct thread_calls, 1);
		thread->tid = tid;
		id_map_put(&pairing->threads, (uint32_t)tid, thread);
	}
	return thread;
}

static struct syscall_record *find_open(const struct syscall_pairing *pairing, int32_t tid)
{
	const struct thread_calls *thread = id_map_find(&pairing->threads, (uint32_t)tid);
	return thread ? thread->open : NULL;
}

/* The thread in a slot of the table, if it has an open call; or NULL. */
static struct thread_calls *busy_thread_at(const struct syscall_pairing *pairing, size_t slot)
{
	struct thread_calls *thread = pairing->threads.slots[slot].value;
	return thread && thread->open ? thread : NULL;
}

static bool is_exec(const struct syscall_record *syscall)
{
	return syscall_is_exec(syscall->call.abi, syscall->call.nr);
}

/* sigreturn leaves with the number -1, and an exec with that of the new program's ABI. */
static bool ends(const struct syscall_sample *exit, const struct syscall_record *syscall)
{
	if (exit->nr == syscall->call.nr || is_exec(syscall))
		return true;
	return exit->nr == -1 && (syscall_is(&syscall->call, "rt_sigreturn") ||
				  syscall_is(&syscall->call, "sigreturn"));
}

/* Takes `syscall`. */
static inline struct syscall_record *open_call(struct syscall_pairing *pairing,
					       struct thread_calls *thread,
					       struct syscall_record *syscall, uint64_t position)
{
	const struct syscall_record *ended = id_map_find(pairing->distant, position);
	if (ended)
		syscall_record_add_ending(syscall, ended);
	syscall->position = position;
	set_open(thread, syscall);
	return syscall_record_ref(syscall);
}

static bool is_distant(const struct syscall_record *syscall, uint64_t position)
{
	return position - syscall->position >= SYSCALL_PAIRING_WINDOW;
}

static inline void keep_if_distant(struct syscall_pairing *pairing, struct syscall_record *syscall,
				   uint64_t position)
{
	if (is_distant(syscall, position) && !syscall->is_resumed &&
	    !id_map_find(pairing->distant, syscall->position))
		id_map_put(pairing->distant, syscall->position, syscall_record_ref(syscall));
}

static struct syscall_record *add_entry(struct syscall_pairing *pairing,
					struct thread_calls *thread,
					const struct perfdata_record *record,
					struct syscall_sample *sample, uint64_t position)
{
	/* The arguments of an exec describe its process. */
	bool is_plain = !syscall_is_exec(syscall_sample_abi(record), sample->nr);
	sample->is_skimmed = pairing->skims && is_plain;
	sample->is_routine &= is_plain;
	return open_call(pairing, thread, syscall_record_create(pairing->pool, record, sample),
			 position);
}

static struct syscall_record *add_exit(struct syscall_pairing *pairing, struct thread_calls *thread,
				       const struct perfdata_record *record,
				       struct syscall_sample *sample, uint64_t position)
{
	struct syscall_record *syscall = thread->open;
	sample->is_skimmed = pairing->skims && !(syscall && is_distant(syscall, position));
	if (!syscall || !ends(sample, syscall)) {
		sample->is_routine = false;
		set_open(thread, NULL);
		return syscall_record_create(pairing->pool, record, sample);
	}
	if (!syscall->is_settled) {
		syscall_record_add_exit(syscall, record, sample);
		keep_if_distant(pairing, syscall, position);
	}
	return g_steal_pointer(&thread->open);
}

/* Whether the present run of samples has had the thread in the same place. */
static inline bool is_known(const struct syscall_pairing *pairing,
			    const struct thread_calls *thread, const struct perfdata_record *record,
			    uint64_t position)
{
	return position == pairing->latest_position + 1 &&
	       thread->position > pairing->latest_break && thread->pid == record->pid &&
	       thread->cpu == record->cpu && record->time;
}

static void note_place(struct syscall_pairing *pairing, struct thread_calls *thread,
		       const struct perfdata_record *record, uint64_t position)
{
	if (position != pairing->latest_position + 1)
		pairing->latest_break = position - 1;
	pairing->latest_position = position;
	thread->position = record->time ? position : 0;
	thread->pid = record->pid;
	thread->cpu = record->cpu;
}

struct syscall_record *syscall_pairing_add(struct syscall_pairing *pairing,
					   const struct perfdata_record *record,
					   struct syscall_sample *sample, uint64_t position)
{
	struct thread_calls *thread = get_thread(pairing, record->tid);
	if (!thread->is_active)
		g_hash_table_add(pairing->active, GINT_TO_POINTER(record->tid));
	thread->is_active = true;
	sample->is_routine = is_known(pairing, thread, record, position);
	note_place(pairing, thread, record, position);
	const GByteArray *earlier = thread->batches ? thread->batches->bytes : NULL;
	sample->earlier_batches =
		earlier ? cursor_over(earlier->data, earlier->len) : (struct cursor){ 0 };
	struct syscall_record *syscall =
		sample->is_exit ? add_exit(pairing, thread, record, sample, position)
				: add_entry(pairing, thread, record, sample, position);
	if (earlier)
		drop_batches(thread);
	return syscall;
}

static bool skip_entry(struct thread_calls *thread, const struct perfdata_record *record,
		       const struct syscall_sample *sample, uint64_t position)
{
	enum syscall_abi abi = syscall_sample_abi(record);
	if (thread->open || !thread->spare || syscall_is_exec(abi, sample->nr))
		return false;
	struct syscall_record *entry = thread->open = g_steal_pointer(&thread->spare);
	entry->call.abi = abi;
	entry->call.nr = sample->nr;
	entry->pid = record->pid;
	entry->enter_time = record->time;
	entry->position = position;
	entry->is_settled = !syscall_returns(abi, sample->nr);
	return true;
}

static bool skip_exit(struct thread_calls *thread, const struct syscall_sample *sample,
		      uint64_t position)
{
	const struct syscall_record *entry = thread->open;
	if (!entry || entry->call.nr != sample->nr || entry->references > 1 ||
	    is_distant(entry, position))
		return false;
	if (thread->spare)
		syscall_record_unref(thread->spare);
	thread->spare = g_steal_pointer(&thread->open);
	return true;
}

static inline bool skip(struct syscall_pairing *pairing, const struct perfdata_record *record,
			const struct syscall_sample *sample, uint64_t position)
{
	struct thread_calls *thread = id_map_find(&pairing->threads, (uint32_t)record->tid);
	if (!thread || !is_known(pairing, thread, record, position) ||
	    !(sample->is_exit ? skip_exit(thread, sample, position)
			      : skip_entry(thread, record, sample, position)))
		return false;
	pairing->latest_position = thread->position = position;
	return true;
}

bool syscall_pairing_skip(struct syscall_pairing *pairing, const struct perfdata_record *record,
			  const struct syscall_sample *sample, uint64_t position)
{
	return skip(pairing, record, sample, position);
}

static inline void count_skipped(struct skipped_samples *skipped,
				 const struct perfdata_record *record, bool is_exit)
{
	skipped->bytes += record->size;
	skipped->first_time = MIN(skipped->first_time ?: UINT64_MAX, record->time);
	skipped->last_time = MAX(skipped->last_time, record->time);
	if (is_exit)
		return;
	skipped->entries++;
	skipped->entries_with_stack += syscall_sample_stack(record).left > sizeof(uint64_t);
	skipped->has_cgroups |= record->sample.cgroup != 0;
}

__attribute__((flatten)) size_t syscall_pairing_skip_many(struct syscall_pairing *pairing,
							  const struct syscall_layout *layout,
							  const struct timed_record *records,
							  size_t count, uint64_t position,
							  struct skipped_samples *skipped)
{
	size_t done = 0;
	for (; done < count && records[done].event; done++) {
		struct perfdata_record record;
		struct syscall_sample sample;
		perfdata_sample_prefetch(&records[done], count - done);
		if (!perfdata_sample_parse(&records[done], &record) ||
		    !syscall_sample_parse(layout, &record, &sample) ||
		    !skip(pairing, &record, &sample, ++position))
			break;
		count_skipped(skipped, &record, sample.is_exit);
	}
	return done;
}

void syscall_pairing_add_captures(struct syscall_pairing *pairing,
				  const struct perfdata_record *record)
{
	struct thread_calls *thread = get_thread(pairing, record->tid);
	if (!record->event.value) {
		drop_batches(thread);
		thread->batches = g_new(struct batches, 1);
		*thread->batches = (struct batches){ g_byte_array_new() };
	}
	struct batches *batches = thread->batches;
	struct cursor batch;
	syscall_tail_parse(record->event.rest, &batch);
	/* With one missing, the rest would be joined wrongly. No recorder exceeds the budget by
	 * much.
	 */
	if (batches && batches->count++ == record->event.value &&
	    batches->bytes->len <= 2 * capture_budget(CAPTURE_STRING_LIMIT_MAX))
		g_byte_array_append(batches->bytes, batch.at, (guint)batch.left);
	else
		drop_batches(thread);
}

bool syscall_pairing_has_seen(const struct syscall_pairing *pairing, int32_t tid)
{
	return g_hash_table_contains(pairing->active, GINT_TO_POINTER(tid));
}

struct syscall_record *syscall_pairing_add_found(struct syscall_pairing *pairing, int32_t tid,
						 struct syscall_record *syscall, uint64_t position)
{
	return open_call(pairing, get_thread(pairing, tid), syscall, position);
}

/* A distant call has its bound already, and may have been handed out. */
static void bound(struct syscall_pairing *pairing, struct syscall_record *syscall, uint64_t time,
		  uint64_t position)
{
	if (!syscall || syscall->is_settled || syscall->open_until || time <= syscall->enter_time)
		return;
	syscall->open_until = time;
	keep_if_distant(pairing, syscall, position);
}

void syscall_pairing_bound(struct syscall_pairing *pairing, int32_t tid, uint64_t time,
			   uint64_t position)
{
	bound(pairing, find_open(pairing, tid), time, position);
}

void syscall_pairing_bound_all(struct syscall_pairing *pairing, uint64_t time, uint64_t position)
{
	for (size_t i = 0; i < pairing->threads.size; i++) {
		const struct thread_calls *thread = busy_thread_at(pairing, i);
		if (thread)
			bound(pairing, thread->open, time, position);
	}
}

struct syscall_record *syscall_pairing_take_unfinished(struct syscall_pairing *pairing,
						       int32_t *tid_ret)
{
	for (size_t i = 0; i < pairing->threads.size; i++) {
		struct thread_calls *thread = busy_thread_at(pairing, i);
		if (thread && thread->open->is_resumed && thread->open->open_until) {
			*tid_ret = thread->tid;
			return g_steal_pointer(&thread->open);
		}
	}
	return NULL;
}

void syscall_pairing_detach(struct syscall_pairing *pairing, struct syscall_record *syscall,
			    int32_t tid)
{
	struct syscall_record *copy = syscall_record_copy(syscall);
	copy->is_resumed = true;
	syscall->is_blocked = true;
	if (find_open(pairing, tid) != syscall)
		tid = syscall->pid; /* It is an exec, which has changed the thread's id. */
	set_open(get_thread(pairing, tid), copy);
}

void syscall_pairing_end_thread(struct syscall_pairing *pairing, int32_t tid)
{
	id_map_remove(&pairing->threads, (uint32_t)tid);
}

int32_t syscall_pairing_exec(struct syscall_pairing *pairing, int32_t pid)
{
	const struct syscall_record *leader = find_open(pairing, pid);
	if (leader && is_exec(leader))
		return pid;

	for (size_t i = 0; i < pairing->threads.size; i++) {
		struct thread_calls *thread = busy_thread_at(pairing, i);
		if (thread && thread->open->pid == pid && is_exec(thread->open)) {
			struct syscall_record *exec = g_steal_pointer(&thread->open);
			set_open(get_thread(pairing, pid), exec);
			return thread->tid;
		}
	}
	return pid;
}

void syscall_pairing_forget(struct syscall_pairing *pairing)
{
	id_map_clear(&pairing->threads);
}

bool syscall_pairing_add_off_cpu(struct syscall_pairing *pairing, int32_t tid,
				 struct off_cpu_stretch stretch)
{
	struct syscall_record *syscall = find_open(pairing, tid);
	/* A distant call has its sums already. */
	if (syscall && !syscall->is_settled && !syscall->open_until)
		off_cpu_add(&syscall->off_cpu, stretch);
	return syscall;
}

#include "timeline/syscall_pairing.h"

#include "syscalls/describe.h"

struct batches {
	GByteArray *bytes;
	uint64_t count;
};

static void destroy_batches(void *data)
{
	struct batches *batches = data;
	g_byte_array_unref(batches->bytes);
	g_free(batches);
}

static void give_up(void *data)
{
	struct syscall_record *syscall = data;
	syscall->is_settled = true;
	syscall_record_unref(syscall);
}

GHashTable *syscall_pairing_create_distant(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)syscall_record_unref);
}

void syscall_pairing_init(struct syscall_pairing *pairing, GHashTable *distant)
{
	pairing->open = g_hash_table_new_full(NULL, NULL, NULL, give_up);
	pairing->distant = g_hash_table_ref(distant);
	pairing->active = g_hash_table_new(NULL, NULL);
	pairing->batches = g_hash_table_new_full(NULL, NULL, NULL, destroy_batches);
}

void syscall_pairing_deinit(struct syscall_pairing *pairing)
{
	g_hash_table_unref(pairing->open);
	g_hash_table_unref(pairing->distant);
	g_hash_table_unref(pairing->active);
	g_hash_table_unref(pairing->batches);
}

static bool is_exec(const struct syscall_record *syscall)
{
	return syscall_is(&syscall->call, "execve") || syscall_is(&syscall->call, "execveat");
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
static struct syscall_record *open_call(struct syscall_pairing *pairing, int32_t tid,
					struct syscall_record *syscall, uint64_t position)
{
	struct syscall_record *distant =
		g_hash_table_lookup(pairing->distant, GSIZE_TO_POINTER(position));
	if (distant) {
		syscall_record_unref(syscall);
		syscall = syscall_record_copy(distant);
	}
	syscall->position = position;
	g_hash_table_insert(pairing->open, GINT_TO_POINTER(tid), syscall);
	return syscall_record_ref(syscall);
}

static void keep_if_distant(struct syscall_pairing *pairing, struct syscall_record *syscall,
			    uint64_t position)
{
	void *key = GSIZE_TO_POINTER(syscall->position);
	if (position - syscall->position >= SYSCALL_PAIRING_WINDOW && !syscall->is_resumed &&
	    !g_hash_table_contains(pairing->distant, key))
		g_hash_table_insert(pairing->distant, key, syscall_record_ref(syscall));
}

static struct syscall_record *add_exit(struct syscall_pairing *pairing,
				       const struct perfdata_record *record,
				       const struct syscall_sample *sample, uint64_t position)
{
	struct syscall_record *syscall =
		g_hash_table_lookup(pairing->open, GINT_TO_POINTER(record->tid));
	if (!syscall || !ends(sample, syscall)) {
		syscall = syscall_record_create(record, sample);
	} else {
		syscall_record_ref(syscall);
		if (!syscall->is_settled) {
			syscall_record_add_exit(syscall, record, sample);
			keep_if_distant(pairing, syscall, position);
		}
	}
	syscall_pairing_end_thread(pairing, record->tid);
	return syscall;
}

struct syscall_record *syscall_pairing_add(struct syscall_pairing *pairing,
					   const struct perfdata_record *record,
					   const struct syscall_sample *sample, uint64_t position)
{
	if (record->tid != pairing->last_active)
		g_hash_table_add(pairing->active, GINT_TO_POINTER(record->tid));
	pairing->last_active = record->tid;
	void *key = GINT_TO_POINTER(record->tid);
	const struct batches *batches = g_hash_table_lookup(pairing->batches, key);
	struct syscall_sample whole = *sample;
	if (batches)
		whole.earlier_batches = cursor_over(batches->bytes->data, batches->bytes->len);
	struct syscall_record *syscall =
		sample->is_exit ? add_exit(pairing, record, &whole, position)
				: open_call(pairing, record->tid,
					    syscall_record_create(record, &whole), position);
	if (batches)
		g_hash_table_remove(pairing->batches, key);
	return syscall;
}

void syscall_pairing_add_captures(struct syscall_pairing *pairing,
				  const struct perfdata_record *record)
{
	void *key = GINT_TO_POINTER(record->tid);
	struct batches *batches = g_hash_table_lookup(pairing->batches, key);
	if (!record->event.value) {
		batches = g_new(struct batches, 1);
		*batches = (struct batches){ g_byte_array_new() };
		g_hash_table_insert(pairing->batches, key, batches);
	}
	struct cursor batch;
	syscall_tail_parse(record->event.rest, &batch);
	/* With one missing, the rest would be joined wrongly. No recorder exceeds the budget by
	 * much.
	 */
	if (batches && batches->count++ == record->event.value &&
	    batches->bytes->len <= 2 * capture_budget(CAPTURE_STRING_LIMIT_MAX))
		g_byte_array_append(batches->bytes, batch.at, (guint)batch.left);
	else
		g_hash_table_remove(pairing->batches, key);
}

bool syscall_pairing_has_seen(const struct syscall_pairing *pairing, int32_t tid)
{
	return g_hash_table_contains(pairing->active, GINT_TO_POINTER(tid));
}

struct syscall_record *syscall_pairing_add_found(struct syscall_pairing *pairing, int32_t tid,
						 struct syscall_record *syscall, uint64_t position)
{
	return open_call(pairing, tid, syscall, position);
}

/* A copy of a distant call has its bound already, and may have been handed out. */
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
	bound(pairing, g_hash_table_lookup(pairing->open, GINT_TO_POINTER(tid)), time, position);
}

void syscall_pairing_bound_all(struct syscall_pairing *pairing, uint64_t time, uint64_t position)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, pairing->open);
	for (void *syscall; g_hash_table_iter_next(&iterator, NULL, &syscall);)
		bound(pairing, syscall, time, position);
}

struct syscall_record *syscall_pairing_take_unfinished(struct syscall_pairing *pairing,
						       int32_t *tid_ret)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, pairing->open);
	for (void *tid, *value; g_hash_table_iter_next(&iterator, &tid, &value);) {
		struct syscall_record *syscall = value;
		if (!syscall->is_resumed || !syscall->open_until)
			continue;
		g_hash_table_iter_steal(&iterator);
		*tid_ret = GPOINTER_TO_INT(tid);
		return syscall;
	}
	return NULL;
}

void syscall_pairing_detach(struct syscall_pairing *pairing, struct syscall_record *syscall,
			    int32_t tid)
{
	if (g_hash_table_lookup(pairing->open, GINT_TO_POINTER(tid)) != syscall)
		tid = syscall->pid; /* It is an exec, which has changed the thread's id. */
	struct syscall_record *copy = syscall_record_copy(syscall);
	copy->is_resumed = true;
	syscall->is_blocked = true;
	g_hash_table_insert(pairing->open, GINT_TO_POINTER(tid), copy);
}

void syscall_pairing_end_thread(struct syscall_pairing *pairing, int32_t tid)
{
	g_hash_table_remove(pairing->open, GINT_TO_POINTER(tid));
	g_hash_table_remove(pairing->batches, GINT_TO_POINTER(tid));
}

int32_t syscall_pairing_exec(struct syscall_pairing *pairing, int32_t pid)
{
	const struct syscall_record *leader =
		g_hash_table_lookup(pairing->open, GINT_TO_POINTER(pid));
	if (leader && is_exec(leader))
		return pid;

	GHashTableIter iterator;
	void *tid;
	void *value;
	g_hash_table_iter_init(&iterator, pairing->open);
	while (g_hash_table_iter_next(&iterator, &tid, &value)) {
		const struct syscall_record *syscall = value;
		if (syscall->pid == pid && is_exec(syscall)) {
			g_hash_table_iter_steal(&iterator);
			g_hash_table_insert(pairing->open, GINT_TO_POINTER(pid), value);
			return GPOINTER_TO_INT(tid);
		}
	}
	return pid;
}

void syscall_pairing_forget(struct syscall_pairing *pairing)
{
	g_hash_table_remove_all(pairing->open);
	g_hash_table_remove_all(pairing->batches);
}

bool syscall_pairing_add_off_cpu(struct syscall_pairing *pairing, int32_t tid,
				 struct off_cpu_stretch stretch)
{
	struct syscall_record *syscall = g_hash_table_lookup(pairing->open, GINT_TO_POINTER(tid));
	/* A copy of a distant call has its sums already. */
	if (syscall && !syscall->is_settled && !syscall->open_until)
		off_cpu_add(&syscall->off_cpu, stretch);
	return syscall;
}

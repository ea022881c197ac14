#include "record/sink/cgroup_log.h"

#include "record/target/cgroup_tree.h"

struct cgroup_log {
	struct sink *sink;
	uint64_t event_id;
	struct cgroup_tree tree;
	/* A set of cgroup ids, and the id of each thread's cgroup. */
	GHashTable *named, *by_thread;
	bool is_reading_proc, engine_reports_moves;
};

struct cgroup_log *cgroup_log_create(struct sink *sink, uint64_t event_id, GError **error)
{
	struct cgroup_tree tree;
	if (!cgroup_tree_init(&tree, error))
		return NULL;
	struct cgroup_log *log = g_new(struct cgroup_log, 1);
	*log = (struct cgroup_log){ sink, event_id, tree, g_hash_table_new(NULL, NULL),
				    g_hash_table_new(NULL, NULL) };
	return log;
}

void cgroup_log_destroy(struct cgroup_log *log)
{
	if (!log)
		return;
	cgroup_tree_deinit(&log->tree);
	g_hash_table_unref(log->named);
	g_hash_table_unref(log->by_thread);
	g_free(log);
}

static void name_cgroup(struct cgroup_log *log, const struct extension_event *event)
{
	g_autofree char *path = cgroup_tree_path_of(&log->tree, event->tid);
	if (!path || cgroup_tree_id(&log->tree, path) != event->value) {
		g_free(path);
		path = cgroup_tree_find(&log->tree, event->value);
	}
	if (!path)
		return;
	const struct perfdata_writer_trailer trailer = {
		.pid = (uint32_t)event->pid,
		.tid = (uint32_t)event->tid,
		.time = event->time - (event->time > 0),
		.cpu = (uint32_t)event->cpu,
		.id = log->event_id,
	};
	union perfdata_built_record record;
	perfdata_writer_add_record(log->sink->store.writer,
				   perfdata_build_cgroup(event->value, path, &trailer, &record));
}

bool cgroup_log_admit(struct cgroup_log *log, const struct extension_event *event)
{
	log->engine_reports_moves |= !log->is_reading_proc;
	void *id = GSIZE_TO_POINTER(event->value);
	if (g_hash_table_lookup(log->by_thread, GINT_TO_POINTER(event->tid)) == id)
		return false;
	g_hash_table_insert(log->by_thread, GINT_TO_POINTER(event->tid), id);
	if (g_hash_table_add(log->named, id))
		name_cgroup(log, event);
	return true;
}

void cgroup_log_mark_named(struct cgroup_log *log, uint64_t id)
{
	g_hash_table_add(log->named, GSIZE_TO_POINTER(id));
}

void cgroup_log_look(struct cgroup_log *log, const struct perfdata_writer_trailer *thread)
{
	if (log->engine_reports_moves)
		return;
	g_autofree char *path = cgroup_tree_path_of(&log->tree, (pid_t)thread->tid);
	const struct extension_event event = {
		.time = thread->time,
		.pid = (int32_t)thread->pid,
		.tid = (int32_t)thread->tid,
		.cpu = (int32_t)thread->cpu,
		.value = path ? cgroup_tree_id(&log->tree, path) : 0,
	};
	if (!event.value)
		return;
	log->is_reading_proc = true;
	sink_add_event(log->sink, EXTENSION_EVENT_CGROUP, &event);
	log->is_reading_proc = false;
}

void cgroup_log_forget(struct cgroup_log *log, pid_t tid)
{
	g_hash_table_remove(log->by_thread, GINT_TO_POINTER(tid));
}

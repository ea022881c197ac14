#include "view/by_thread.h"

#include "view/fold.h"

#include <unistd.h>

struct extent {
	off_t offset;
	size_t size;
};

struct lane {
	struct view_context context;
	struct fold *fold;
	struct flow_batch batch;
	GArray *extents;
};

struct sorter {
	const struct print_job *job;
	GPtrArray *lanes;
	GHashTable *lanes_by_thread;
	GString *text;
	int spill_fd, error;
	bool has_output_failed;
	off_t spilled;
};

static void free_lane(void *pointer)
{
	struct lane *lane = pointer;
	g_array_unref(lane->extents);
	g_free(lane);
}

static struct lane *find_lane(struct sorter *sorter, const struct thread_identity *thread)
{
	struct lane *lane = g_hash_table_lookup(sorter->lanes_by_thread, thread_key(thread));
	if (lane)
		return lane;
	lane = g_new0(struct lane, 1);
	lane->context = sorter->job->context;
	lane->context.is_continued = sorter->lanes->len;
	lane->fold = print_job_create_fold(sorter->job);
	lane->extents = g_array_new(false, false, sizeof(struct extent));
	g_ptr_array_add(sorter->lanes, lane);
	g_hash_table_insert(sorter->lanes_by_thread, thread_key(thread), lane);
	return lane;
}

static void spill(struct sorter *sorter, struct lane *lane, bool is_last)
{
	struct flow_batch *batch = &lane->batch;
	if (lane->fold)
		fold_apply(lane->fold, batch, is_last);
	if (batch->count && !sorter->error) {
		sorter->job->view->format(&lane->context, batch,
					  g_string_truncate(sorter->text, 0));
		lane->context.previous_thread = batch->events[batch->count - 1].thread;
		lane->context.is_continued = true;
		sorter->error = write_text(sorter->spill_fd, sorter->text);
		struct extent extent = { sorter->spilled, sorter->text->len };
		g_array_append_val(lane->extents, extent);
		sorter->spilled += (off_t)extent.size;
	}
	flow_batch_deinit(batch);
	*batch = (struct flow_batch){ 0 };
}

static void sort_batch(struct sorter *sorter, const struct flow_batch *batch, uint64_t start_time)
{
	g_autoptr(GPtrArray) touched = g_ptr_array_new();
	struct lane *lane = NULL;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (!lane || event->thread != event[-1].thread)
			lane = find_lane(sorter, event->thread);
		if (!lane->batch.count)
			g_ptr_array_add(touched, lane);
		lane->context.start_time = start_time;
		*flow_batch_add(&lane->batch) = *event;
	}
	for (guint i = 0; i < touched->len; i++)
		spill(sorter, touched->pdata[i], false);
}

static void print_lane(struct sorter *sorter, struct lane *lane)
{
	spill(sorter, lane, true);
	fold_destroy(lane->fold);
	for (guint i = 0; i < lane->extents->len && !sorter->error; i++) {
		const struct extent *extent = &g_array_index(lane->extents, struct extent, i);
		GString *text = g_string_set_size(sorter->text, extent->size);
		ssize_t size = pread(sorter->spill_fd, text->str, text->len, extent->offset);
		sorter->error =
			size == (ssize_t)text->len ? write_text(sorter->job->fd, text) : EIO;
		sorter->has_output_failed = sorter->error && size == (ssize_t)text->len;
	}
}

int print_flow_by_thread(struct flow *flow, const struct print_job *job, int spill_fd,
			 bool *ret_spill_failed)
{
	g_autoptr(GPtrArray) lanes = g_ptr_array_new_with_free_func(free_lane);
	g_autoptr(GHashTable) lanes_by_thread = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	struct sorter sorter = { job, lanes, lanes_by_thread, text, spill_fd };
	struct flow_batch batch = { 0 };
	while (!sorter.error && flow_next(flow, &batch))
		sort_batch(&sorter, &batch, flow_start_time(flow));
	flow_batch_deinit(&batch);
	for (guint i = 0; i < lanes->len; i++)
		print_lane(&sorter, lanes->pdata[i]);
	*ret_spill_failed = sorter.error && !sorter.has_output_failed;
	return sorter.error;
}

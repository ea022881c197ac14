#include "cli/live.h"

#include "record/core/signals.h"

#include <sys/resource.h>

struct live live_prepare(const struct display *display, int recording_fd)
{
	return (struct live){ .display = display,
			      .fd = recording_fd,
			      .niceness = getpriority(PRIO_PROCESS, 0) };
}

static void *print(void *context)
{
	struct live *live = context;
	/* Signals are the recorder's, and a closed pipe ends the printing alone. */
	signals_block_for_thread(NULL);
	setpriority(PRIO_PROCESS, (id_t)gettid(), live->niceness);

	struct display display = *live->display;
	display.reading.jobs = 1;
	display_show(&display, live->file, &live->error);
	live->has_ended = true;
	return NULL;
}

static void start(struct live *live, uint64_t file_bytes)
{
	live->feed = perfdata_feed_create();
	live->file = perfdata_file_follow(live->fd, file_bytes, live->feed, NULL);
	if (live->file && !pthread_create(&live->thread, NULL, print, live))
		return;
	/* Nothing has been read, so it can all still be printed at the end. */
	g_clear_pointer(&live->file, perfdata_file_close);
}

bool live_progress(uint64_t file_bytes, void *context)
{
	struct live *live = context;
	if (!live->feed)
		start(live, file_bytes);
	perfdata_feed_publish(live->feed, file_bytes);
	return !live->has_ended;
}

bool live_finish(struct live *live, GError **error)
{
	if (live->file) {
		perfdata_feed_close(live->feed);
		pthread_join(live->thread, NULL);
	}
	g_clear_pointer(&live->file, perfdata_file_close);
	g_clear_pointer(&live->feed, perfdata_feed_destroy);
	if (!live->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&live->error));
	return false;
}

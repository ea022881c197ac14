#include "cli/live.h"

#include "base/crash_stack.h"
#include "record/core/signals.h"

#include <sys/resource.h>

/* A byte of trace can make 100 of text, all of which is still printed after Ctrl-C. */
enum { MAX_BACKLOG = 256 << 10, WAIT_MS = 1000 };

/* NULL if the recording ends without a live round, or cannot be followed. */
static struct perfdata_file *await_file(const struct live *live)
{
	struct perfdata_file *file = NULL;
	uint64_t size = 0;
	for (bool is_open = true; is_open && !file;) {
		bool is_first = !size;
		is_open = perfdata_feed_wait(live->feed, WAIT_MS, &size);
		if (is_first && size)
			file = perfdata_file_follow(live->fd, size, live->feed, NULL);
	}
	return file;
}

static void *print(void *context)
{
	g_auto(CrashStack) crash_stack;
	crash_stack_init(&crash_stack);
	struct live *live = context;
	/* Signals are the recorder's, and a closed pipe ends the printing alone. */
	signals_block_for_thread(NULL);
	setpriority(PRIO_PROCESS, (id_t)gettid(), live->niceness);

	g_autoptr(PerfdataFile) file = await_file(live);
	struct display display = *live->display;
	/* Live, the tables that decoding reads are still growing. */
	display.reading.jobs = 1;
	live->has_printed = file;
	if (file)
		display_show(&display, file, &live->error);
	if (file && file->size > file->mapped_size)
		say("the recording has outgrown the address space, so the trace ends here; see "
		    "`ulimit -v`");
	perfdata_feed_leave(live->feed);
	return NULL;
}

static void start_printing(void *context)
{
	struct live *live = context;
	live->is_due = false;
	live->has_thread = !pthread_create(&live->thread, NULL, print, live);
}

static bool publish(uint64_t file_bytes, void *context)
{
	struct live *live = context;
	if (live->is_due && getpid() == live->front)
		start_printing(live);
	return perfdata_feed_publish(live->feed, file_bytes);
}

static bool is_behind(void *context)
{
	const struct live *live = context;
	return perfdata_feed_backlog(live->feed) > MAX_BACKLOG;
}

void live_init(struct live *live, const struct display *display, struct record_options *options)
{
	*live = (struct live){ .display = display,
			       .fd = options->output_fd,
			       .niceness = getpriority(PRIO_PROCESS, 0),
			       .front = getpid(),
			       .feed = perfdata_feed_create(),
			       .is_due = true };
	options->context = live;
	if (!live->feed)
		return;
	options->progress = publish;
	options->is_behind = is_behind;
	options->forked = start_printing;
}

bool live_finish(struct live *live, GError **error)
{
	if (live->has_thread) {
		perfdata_feed_close(live->feed);
		pthread_join(live->thread, NULL);
	}
	g_clear_pointer(&live->feed, perfdata_feed_destroy);
	if (!live->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&live->error));
	return false;
}

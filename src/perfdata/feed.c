#include "perfdata/feed.h"

#include <glib.h>
#include <pthread.h>

struct perfdata_feed {
	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	uint64_t size;
	bool is_closed;
};

struct perfdata_feed *perfdata_feed_create(void)
{
	struct perfdata_feed *feed = g_new0(struct perfdata_feed, 1);
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&feed->has_changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	pthread_mutex_init(&feed->lock, NULL);
	return feed;
}

void perfdata_feed_destroy(struct perfdata_feed *feed)
{
	if (!feed)
		return;
	pthread_cond_destroy(&feed->has_changed);
	pthread_mutex_destroy(&feed->lock);
	g_free(feed);
}

static void change(struct perfdata_feed *feed, uint64_t size, bool is_closed)
{
	pthread_mutex_lock(&feed->lock);
	if (size > feed->size || is_closed)
		pthread_cond_signal(&feed->has_changed);
	feed->size = MAX(feed->size, size);
	feed->is_closed = is_closed;
	pthread_mutex_unlock(&feed->lock);
}

void perfdata_feed_publish(struct perfdata_feed *feed, uint64_t size)
{
	change(feed, size, false);
}

void perfdata_feed_close(struct perfdata_feed *feed)
{
	change(feed, 0, true);
}

bool perfdata_feed_wait(struct perfdata_feed *feed, unsigned timeout_ms, uint64_t *size)
{
	gint64 end = g_get_monotonic_time() + (gint64)timeout_ms * 1000;
	const struct timespec deadline = { end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000 };
	pthread_mutex_lock(&feed->lock);
	while (feed->size <= *size && !feed->is_closed &&
	       !pthread_cond_timedwait(&feed->has_changed, &feed->lock, &deadline))
		continue;
	*size = MAX(*size, feed->size);
	bool is_open = !feed->is_closed;
	pthread_mutex_unlock(&feed->lock);
	return is_open;
}

#include "perfdata/feed.h"

#include <glib.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* It has no lock, which a killed process would keep. */
struct perfdata_feed {
	sem_t has_changed;
	_Atomic uint64_t size, taken;
	atomic_bool is_closed, is_unread;
};

struct perfdata_feed *perfdata_feed_create(void)
{
	struct perfdata_feed *feed = mmap(NULL, sizeof(*feed), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (feed == MAP_FAILED)
		return NULL;
	sem_init(&feed->has_changed, true, 0);
	return feed;
}

void perfdata_feed_destroy(struct perfdata_feed *feed)
{
	if (!feed)
		return;
	sem_destroy(&feed->has_changed);
	munmap(feed, sizeof(*feed));
}

bool perfdata_feed_publish(struct perfdata_feed *feed, uint64_t size)
{
	if (atomic_exchange(&feed->size, size) != size)
		sem_post(&feed->has_changed);
	return !feed->is_unread;
}

uint64_t perfdata_feed_backlog(const struct perfdata_feed *feed)
{
	uint64_t taken = feed->taken;
	return taken && !feed->is_unread ? feed->size - taken : 0;
}

void perfdata_feed_close(struct perfdata_feed *feed)
{
	feed->is_closed = true;
	sem_post(&feed->has_changed);
}

bool perfdata_feed_wait(struct perfdata_feed *feed, unsigned timeout_ms, uint64_t *size)
{
	gint64 end = g_get_monotonic_time() + (gint64)timeout_ms * 1000;
	const struct timespec deadline = { end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000 };
	while (feed->size <= *size && !feed->is_closed &&
	       !sem_clockwait(&feed->has_changed, CLOCK_MONOTONIC, &deadline))
		continue;
	/* In this order, so that a closed feed gives its last size. */
	bool is_open = !feed->is_closed;
	uint64_t published = feed->size;
	feed->taken = published;
	*size = MAX(*size, published);
	return is_open;
}

void perfdata_feed_leave(struct perfdata_feed *feed)
{
	feed->is_unread = true;
}

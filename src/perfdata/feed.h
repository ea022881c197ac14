/*
 * Tells a reader how much of a recording has been written, and the writer how much has been read.
 * They may be in processes that forked after it was made, and either may be killed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct perfdata_feed;

/* NULL if there is no memory for it. */
struct perfdata_feed *perfdata_feed_create(void);
void perfdata_feed_destroy(struct perfdata_feed *feed);

/* The first `size` bytes are in the file, and end with a round. False once the reader has left. */
bool perfdata_feed_publish(struct perfdata_feed *feed, uint64_t size);
/* How much the reader has yet to ask for; 0 before it starts and after it has left. */
uint64_t perfdata_feed_backlog(const struct perfdata_feed *feed);
void perfdata_feed_close(struct perfdata_feed *feed);

/* Waits until there is more than `*size`, and updates it. False once no more will come. */
bool perfdata_feed_wait(struct perfdata_feed *feed, unsigned timeout_ms, uint64_t *size);
void perfdata_feed_leave(struct perfdata_feed *feed);

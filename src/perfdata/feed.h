/* Tells a reader in another thread how much of a recording has been written so far. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct perfdata_feed;

struct perfdata_feed *perfdata_feed_create(void);
void perfdata_feed_destroy(struct perfdata_feed *feed);

/* The first `size` bytes are in the file, and end with a round. */
void perfdata_feed_publish(struct perfdata_feed *feed, uint64_t size);
void perfdata_feed_close(struct perfdata_feed *feed);

/* Waits until there is more than `*size`, and updates it. False once no more will come. */
bool perfdata_feed_wait(struct perfdata_feed *feed, unsigned timeout_ms, uint64_t *size);

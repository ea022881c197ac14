/* Signals and exit statuses in words. */
#pragma once

#include "timeline/sideband.h"

/* Appends `SIGSEGV`, or `signal 70` for a number that has no name. */
void signal_append_name(int number, GString *out);

enum signal_detail { SIGNAL_HAS_NO_DETAIL, SIGNAL_HAS_PID, SIGNAL_HAS_ADDRESS };

/* What `signal->detail` is. */
enum signal_detail signal_detail_of(const struct signal_delivery *signal);

/* Appends `SIGSEGV at 0x10` or `SIGTERM from pid 12`. */
void signal_append_description(const struct signal_delivery *signal, GString *out);
/* Appends `exited with 1` or `killed by SIGSEGV (core dumped)`; `exited` for a status of -1. */
void wait_status_append_description(int32_t status, GString *out);

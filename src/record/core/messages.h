/* Lines for the user who is recording, and notes for whoever views the recording. */
#pragma once

#include "perfdata/writer.h"
#include "record/core/options.h"

/* Borrows both. */
struct messages {
	const struct record_options *options;
	struct perfdata_writer *writer;
};

void messages_say(const struct messages *messages, const char *format, ...) G_GNUC_PRINTF(2, 3);
void messages_save_note(const struct messages *messages, const char *line);
/* Both at once. */
void messages_note(const struct messages *messages, const char *format, ...) G_GNUC_PRINTF(2, 3);

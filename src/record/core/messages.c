#include "record/core/messages.h"

#include <string.h>

void messages_say(const struct messages *messages, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (messages->options->message)
		messages->options->message(line, messages->options->context);
}

void messages_save_note(const struct messages *messages, const char *line)
{
	perfdata_writer_add_extension(messages->writer, EXTENSION_NOTE, 0, line, strlen(line));
}

void messages_note(const struct messages *messages, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	messages_save_note(messages, line);
	messages_say(messages, "%s", line);
}

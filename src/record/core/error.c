#include "record/core/error.h"

#include <string.h>

#define SEPARATOR "; "

typedef struct {
	size_t remedy_length;
} RecordErrorPrivate;

static void record_error_private_init(RecordErrorPrivate *private)
{
	private->remedy_length = 0;
}

static void record_error_private_copy(const RecordErrorPrivate *from, RecordErrorPrivate *to)
{
	*to = *from;
}

static void record_error_private_clear(G_GNUC_UNUSED RecordErrorPrivate *private)
{
}

G_DEFINE_EXTENDED_ERROR(RecordError, record_error)

bool obstacle_set(GError **error, const char *remedy, const char *cause_format, ...)
{
	if (!error)
		return false;
	va_list arguments;
	va_start(arguments, cause_format);
	g_autofree char *cause = g_strdup_vprintf(cause_format, arguments);
	va_end(arguments);
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_UNAVAILABLE, "%s%s%s", cause,
		    remedy ? SEPARATOR : "", remedy ? remedy : "");
	record_error_get_private(*error)->remedy_length = remedy ? strlen(remedy) : 0;
	return false;
}

bool obstacle_is(const GError *error)
{
	return g_error_matches(error, RECORD_ERROR, RECORD_ERROR_UNAVAILABLE);
}

const char *obstacle_remedy(const GError *error)
{
	size_t length = record_error_get_private(error)->remedy_length;
	return length ? error->message + strlen(error->message) - length : NULL;
}

char *obstacle_cause(const GError *error)
{
	const char *remedy = obstacle_remedy(error);
	if (!remedy)
		return g_strdup(error->message);
	return g_strndup(error->message, (size_t)(remedy - error->message) - strlen(SEPARATOR));
}

bool record_reject(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error,
			  g_error_new_valist(RECORD_ERROR, RECORD_ERROR_USAGE, format, arguments));
	va_end(arguments);
	return false;
}

bool record_fail(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error,
			  g_error_new_valist(RECORD_ERROR, RECORD_ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
}

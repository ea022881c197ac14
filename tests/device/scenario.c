#include "scenario.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LAST_ERRNO = 133, PAGE_KB = 4 };

void device_abort(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	dprintf(STDERR_FILENO, "simulated PT device: ");
	vdprintf(STDERR_FILENO, format, arguments);
	dprintf(STDERR_FILENO, "\n");
	va_end(arguments);
	abort();
}

void *device_resize(void *memory, size_t size)
{
	void *resized = realloc(memory, size ? size : 1);
	if (!resized)
		device_abort("out of memory");
	return resized;
}

void scenario_log(const struct scenario *scenario, const char *format, ...)
{
	if (!scenario->log)
		return;
	va_list arguments;
	va_start(arguments, format);
	vdprintf(fileno(scenario->log), format, arguments);
	dprintf(fileno(scenario->log), "\n");
	va_end(arguments);
}

static long number_from(const char *variable, long otherwise)
{
	const char *text = getenv(variable);
	if (!text)
		return otherwise;
	char *end;
	long number = strtol(text, &end, 10);
	if (end == text || *end)
		device_abort("%s is not a number", variable);
	return number;
}

static int errno_from(const char *variable)
{
	const char *text = getenv(variable);
	if (!text)
		return 0;
	for (int number = 1; number <= LAST_ERRNO; number++) {
		const char *name = strerrorname_np(number);
		if (name && strcmp(name, text) == 0)
			return number;
	}
	device_abort("%s is not the name of an errno", variable);
}

static struct window window_from(const char *variable)
{
	const char *text = getenv(variable);
	if (!text)
		return (struct window){ 0 };
	char *end;
	struct window window = { .set = true, .from = strtoul(text, &end, 10) };
	if (*end != '-')
		device_abort("%s is not of the form FROM-TO", variable);
	window.to = strtoul(end + 1, NULL, 10);
	return window;
}

bool window_contains(const struct window *window, uint64_t done, uint64_t total)
{
	return window->set && done * 100 >= window->from * total &&
	       done * 100 <= window->to * total;
}

void scenario_init(struct scenario *scenario)
{
	const char *log = getenv("PT_DEVICE_LOG");
	const char *vmx = getenv("PT_DEVICE_VMX");
	*scenario = (struct scenario){
		.root = getenv("PT_DEVICE_ROOT"),
		.recording = getenv("PT_DEVICE_RECORDING"),
		.log = log ? fopen(log, "ae") : NULL,
		.open_error = errno_from("PT_DEVICE_OPEN_ERROR"),
		.opens_before_error = number_from("PT_DEVICE_OPENS_BEFORE_ERROR", 0),
		.mmap_error = errno_from("PT_DEVICE_MMAP_ERROR"),
		.paranoid = number_from("PT_DEVICE_PARANOID", -1),
		.locked_pages = number_from("PT_DEVICE_LOCKED_KB", -PAGE_KB) / PAGE_KB,
		.vmx_always = vmx && strcmp(vmx, "always") == 0,
		.stall = window_from("PT_DEVICE_STALL"),
		.snapshot_step = number_from("PT_DEVICE_SNAPSHOT_STEP", 0),
		.linger = number_from("PT_DEVICE_LINGER", 0),
		.no_timeouts = number_from("PT_DEVICE_NO_TIMEOUTS", 0),
		.swaps = number_from("PT_DEVICE_SWAPS", 0),
		.delay_s = number_from("PT_DEVICE_DELAY_S", 0),
	};
	if (!scenario->vmx_always)
		scenario->vmx = window_from("PT_DEVICE_VMX");
	if (!scenario->root)
		device_abort("PT_DEVICE_ROOT is not set");
}

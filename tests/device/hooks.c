/*
 * The libc functions that the preloaded library replaces. Each goes on to the real one unless it
 * concerns a simulated event, and always does so outside the recorder's own process.
 */
#include "kernel.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define EXPORT(hook, symbol)                                     \
	extern __typeof__(hook) export_##symbol __asm__(#symbol) \
		__attribute__((alias(#hook), visibility("default")))

enum { MILLISECOND = 1000 * 1000, SECOND = 1000 * MILLISECOND };

/* libc's signatures leave no other place for these. */
static struct kernel kernel;
static pid_t recorder, parent_of_recorders;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool inside __attribute__((tls_model("initial-exec")));

static void become_recorder(void)
{
	if (getppid() == parent_of_recorders)
		recorder = getpid();
}

__attribute__((constructor)) static void start(void)
{
	const char *program = getenv("PT_DEVICE_PROGRAM");
	if (strcmp(program_invocation_short_name, program ? program : "ptflow") != 0)
		return;
	kernel_init(&kernel);
	recorder = getpid();
	if (getenv("PT_DEVICE_CHILDREN")) {
		parent_of_recorders = recorder;
		pthread_atfork(NULL, NULL, become_recorder);
	}
}

/* False in other processes, and for the device's own calls. */
static bool is_active(void)
{
	return recorder && !inside && getpid() == recorder;
}

static bool enter(void)
{
	if (!is_active())
		return false;
	inside = true;
	pthread_mutex_lock(&mutex);
	return true;
}

/* Turns a negative errno into libc's way of failing. */
static long leave(long result)
{
	pthread_mutex_unlock(&mutex);
	inside = false;
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* Enters only if the descriptor is a simulated event. */
static struct event *enter_event(int fd)
{
	if (!enter())
		return NULL;
	struct event *event = kernel_event(&kernel, fd);
	if (!event)
		leave(0);
	return event;
}

/* The BPF program lets go of a task that has none. It stays open until the recorder exits. */
static void give_real_event(pid_t pid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.inherit = 1 };
	REAL(syscall)(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static long hook_syscall(long number, void *a, long b, long c, long d, long e, long f)
{
	/* A BPF program would see the real command, and not the replay. */
	if (number == SYS_bpf && !getenv("PT_DEVICE_BPF")) {
		errno = EPERM;
		return -1;
	}
	if (number == SYS_perf_event_open && a && enter()) {
		struct open_request request = { a, (int)b, (int)c, (int)d, (unsigned)e };
		if (kernel_handles(&kernel, &request) && request.pid > 0 && getenv("PT_DEVICE_BPF"))
			give_real_event(request.pid);
		if (kernel_handles(&kernel, &request))
			return leave(kernel_open(&kernel, &request));
		leave(0);
	}
	return REAL(syscall)(number, a, b, c, d, e, f);
}
EXPORT(hook_syscall, syscall);

static void *hook_mmap(void *address, size_t length, int protection, int flags, int fd,
		       off_t offset)
{
	struct event *event = enter_event(fd);
	if (!event)
		return REAL(mmap)(address, length, protection, flags, fd, offset);
	void *mapping = MAP_FAILED;
	struct map_request request = { length, protection, flags, offset };
	leave(kernel_map(&kernel, event, &request, &mapping));
	return mapping;
}
EXPORT(hook_mmap, mmap);
EXPORT(hook_mmap, mmap64);

static int hook_munmap(void *address, size_t length)
{
	if (enter()) {
		kernel_unmap(&kernel, address);
		leave(0);
	}
	return REAL(munmap)(address, length);
}
EXPORT(hook_munmap, munmap);

static int hook_ioctl(int fd, unsigned long request, intptr_t argument)
{
	struct event *event = enter_event(fd);
	if (!event)
		return REAL(ioctl)(fd, request, argument);
	return (int)leave(kernel_ioctl(&kernel, event, request, argument));
}
EXPORT(hook_ioctl, ioctl);

static ssize_t hook_read(int fd, void *buffer, size_t size)
{
	struct event *event = enter_event(fd);
	if (!event)
		return REAL(read)(fd, buffer, size);
	uint64_t values[5];
	size_t needed = event_read(event, values);
	if (size < needed)
		return leave(-ENOSPC);
	memcpy(buffer, values, needed);
	return leave((long)needed);
}
EXPORT(hook_read, read);
EXPORT(hook_read, __read_chk);

static int hook_close(int fd)
{
	struct event *event = enter_event(fd);
	if (event) {
		kernel_close(&kernel, event);
		leave(0);
	}
	return REAL(close)(fd);
}
EXPORT(hook_close, close);

/* Lets the command run, and adds what the simulated events report. Returns how many are ready. */
static int poll_events(struct pollfd *fds, nfds_t count, bool is_woken)
{
	int ready = 0;
	enter();
	if (!is_woken || !kernel.replay.awaits_snapshot)
		replay_advance(&kernel.replay, kernel.events);
	for (nfds_t i = 0; i < count; i++) {
		struct event *event = kernel_event(&kernel, fds[i].fd);
		if (event)
			fds[i].revents =
				(short)(kernel_poll(&kernel, event) & (fds[i].events | POLLHUP));
		ready += fds[i].revents != 0;
	}
	return (int)leave(ready);
}

static bool polls_an_event(const struct pollfd *fds, nfds_t count)
{
	for (nfds_t i = 0; i < count; i++) {
		if (enter_event(fds[i].fd)) {
			leave(0);
			return true;
		}
	}
	return false;
}

/* Nothing tells the device of the command's exec or exit, so it waits in short slices. */
static int hook_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *signals)
{
	if (!polls_an_event(fds, count))
		return REAL(ppoll)(fds, count, timeout, signals);
	int64_t left = timeout ? timeout->tv_sec * SECOND + timeout->tv_nsec : INT64_MAX;
	if (left && kernel.scenario.no_timeouts)
		left = INT64_MAX;
	for (struct timespec slice = { 0 };; slice.tv_nsec = MILLISECOND) {
		int ready = REAL(ppoll)(fds, count, &slice, signals);
		if (ready < 0)
			return -1;
		bool had_asked = kernel.replay.awaits_snapshot;
		ready = poll_events(fds, count, ready);
		/* A signal that was sent just now is seen by this same wait. */
		if (!had_asked && kernel.replay.awaits_snapshot && !ready)
			continue;
		left -= slice.tv_nsec;
		if (ready || left <= 0)
			return ready;
	}
}
EXPORT(hook_ppoll, ppoll);
EXPORT(hook_ppoll, __ppoll_chk);

static int hook_poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
	struct timespec timeout = { milliseconds / 1000, milliseconds % 1000 * (long)MILLISECOND };
	return hook_ppoll(fds, count, milliseconds < 0 ? NULL : &timeout, NULL);
}
EXPORT(hook_poll, poll);
EXPORT(hook_poll, __poll_chk);

static const char *redirect(const char *path, char buffer[PATH_MAX])
{
	return path && is_active() ? machine_path(kernel.scenario.root, path, buffer) : path;
}

static int hook_open(const char *path, int flags, mode_t mode)
{
	char buffer[PATH_MAX];
	return REAL(open)(redirect(path, buffer), flags, mode);
}
EXPORT(hook_open, open);
EXPORT(hook_open, open64);

static int hook_openat(int directory, const char *path, int flags, mode_t mode)
{
	char buffer[PATH_MAX];
	return REAL(openat)(directory, redirect(path, buffer), flags, mode);
}
EXPORT(hook_openat, openat);
EXPORT(hook_openat, openat64);

static FILE *hook_fopen(const char *path, const char *mode)
{
	char buffer[PATH_MAX];
	return REAL(fopen)(redirect(path, buffer), mode);
}
EXPORT(hook_fopen, fopen);
EXPORT(hook_fopen, fopen64);

/*
 * What the simulated machine is like. It is set by variables whose names begin with PT_DEVICE_:
 *
 * ROOT           a folder whose sys/ and proc/ cover the machine's; SYSFS_PATH names its sys/
 * RECORDING      the file to replay; without it the trace is empty
 * LOG            a file with a line for each open, mapping, refusal, split packet and loss
 * PROGRAM        the recorder's name, if not ptflow
 * CHILDREN       1: each child that the program forks is a recorder
 * OPEN_ERROR     an errno name, given for PT events after the first OPENS_BEFORE_ERROR
 * MMAP_ERROR     an errno name, given for AUX rings
 * PARANOID       perf_event_paranoid, for a user without capabilities
 * LOCKED_KB      the limit on all rings together
 * STALL          FROM-TO, in per cent of the trace: the recorder does not run, so rings fill up
 * VMX            FROM-TO: VT-x is on. "always" silences the probe too
 * BPF            1: allow BPF, which sees the real command and not the replay's syscalls
 * SNAPSHOT_STEP  per cent: after each, send SIGUSR2. The trace goes on unless that wakes the
 * recorder DELAY_S        seconds to add to the recording's times, to put it after the real
 * command's events NO_TIMEOUTS    1: the recorder sleeps until something wakes it SWAPS          1:
 * a switch between threads of a process leaves PT running, and so writes no TSC LINGER         1:
 * the traced tasks never end, so there is no hang-up
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A part of the replay, in per cent of the recording's PT bytes, both ends included. */
struct window {
	bool set;
	unsigned from, to;
};

struct scenario {
	const char *root;      /* holds sys/ and proc/, whose files cover the machine's */
	const char *recording; /* NULL if the command leaves no trace */
	FILE *log;
	int open_error;
	long opens_before_error;
	int mmap_error;
	long paranoid;
	long locked_pages; /* negative for no limit */
	bool vmx_always;
	struct window vmx, stall;
	bool linger, no_timeouts, swaps;
	long delay_s;
	unsigned snapshot_step; /* per cent of the PT bytes between two SIGUSR2s, or 0 */
};

void scenario_init(struct scenario *scenario);
bool window_contains(const struct window *window, uint64_t done, uint64_t total);

/* Adds a line to the log, by which a test can tell that its scenario did come about. */
__attribute__((format(printf, 2, 3))) void scenario_log(const struct scenario *scenario,
							const char *format, ...);

/* For a mistake in the test, or a use of the kernel that the device does not model. */
__attribute__((format(printf, 1, 2), noreturn)) void device_abort(const char *format, ...);

/* Like realloc, but never fails. */
void *device_resize(void *memory, size_t size);

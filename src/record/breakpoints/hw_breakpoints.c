#include "record/breakpoints/hw_breakpoints.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

enum { CONTROL_REGISTER = 7, STEPPER_ENABLE = 1 << 2 * BREAKPOINTS_BESIDE_STEPPER };

static int open_event(pid_t tid, uint64_t address, bool is_paused)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = PERF_ATTR_SIZE_VER1,
		.sample_period = 1,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = sizeof(long),
		.disabled = is_paused,
		.pinned = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -1;
	struct f_owner_ex owner = { F_OWNER_TID, tid };
	if (fcntl(fd, F_SETOWN_EX, &owner) == 0 && fcntl(fd, F_SETSIG, SIGSTOP) == 0 &&
	    fcntl(fd, F_SETFL, O_ASYNC) == 0)
		return fd;
	close(fd);
	return -1;
}

void hw_breakpoints_forget(struct hw_breakpoints *set)
{
	for (unsigned i = 0; !set->uses_ptrace && i < set->count; i++)
		close(set->events[i]);
	set->count = 0;
}

static bool set_events(struct hw_breakpoints *set, pid_t tid, const uint64_t *addresses,
		       unsigned count)
{
	/* Events that stay are not touched, so that a running thread cannot slip past them. */
	for (unsigned i = set->count; i-- > 0;) {
		bool stays = false;
		for (unsigned j = 0; j < count; j++)
			stays |= addresses[j] == set->addresses[i];
		if (stays)
			continue;
		close(set->events[i]);
		set->count--;
		set->events[i] = set->events[set->count];
		set->addresses[i] = set->addresses[set->count];
	}
	for (unsigned j = 0; j < count; j++) {
		bool is_set = false;
		for (unsigned i = 0; i < set->count; i++)
			is_set |= addresses[j] == set->addresses[i];
		if (is_set)
			continue;
		int fd = open_event(tid, addresses[j], set->is_paused);
		if (fd < 0)
			return false;
		set->events[set->count] = fd;
		set->addresses[set->count++] = addresses[j];
	}
	return true;
}

static bool write_register(pid_t tid, unsigned number, uint64_t value)
{
	return ptrace(PTRACE_POKEUSER, tid,
		      offsetof(struct user, u_debugreg) + number * sizeof(uint64_t), value) == 0;
}

/* Each register has two bits that enable it; its other fields are 0 for an instruction. */
static bool write_control(pid_t tid, uint64_t mask, uint64_t bits)
{
	uint64_t control = (uint64_t)ptrace(
		PTRACE_PEEKUSER, tid, offsetof(struct user, u_debugreg[CONTROL_REGISTER]), NULL);
	return write_register(tid, CONTROL_REGISTER, (control & ~mask) | bits);
}

static bool enable_registers(pid_t tid, unsigned count)
{
	return write_control(tid, STEPPER_ENABLE - 1, 0x55 & ((1U << 2 * count) - 1));
}

bool hw_breakpoints_set_for_stepper(pid_t tid, uint64_t address)
{
	return (!address || write_register(tid, BREAKPOINTS_BESIDE_STEPPER, address)) &&
	       write_control(tid, STEPPER_ENABLE, address ? STEPPER_ENABLE : 0);
}

void hw_breakpoints_disable_registers(pid_t tid)
{
	write_register(tid, CONTROL_REGISTER, 0);
}

static bool set_registers(struct hw_breakpoints *set, pid_t tid, const uint64_t *addresses,
			  unsigned count)
{
	if (!enable_registers(tid, 0))
		return false;
	set->count = 0;
	if (count > BREAKPOINTS_BESIDE_STEPPER)
		return false;
	for (unsigned i = 0; i < count; i++) {
		if (!write_register(tid, i, addresses[i]))
			return false;
		set->addresses[i] = addresses[i];
	}
	if (!enable_registers(tid, set->is_paused ? 0 : count))
		return false;
	set->count = count;
	return true;
}

bool hw_breakpoints_set(struct hw_breakpoints *set, pid_t tid, const uint64_t *addresses,
			unsigned count)
{
	if (!set->uses_ptrace) {
		if (set_events(set, tid, addresses, count))
			return true;
		hw_breakpoints_forget(set);
		set->uses_ptrace = true;
	}
	return set_registers(set, tid, addresses, count);
}

void hw_breakpoints_pause(struct hw_breakpoints *set, pid_t tid, bool is_paused)
{
	if (set->is_paused == is_paused)
		return;
	set->is_paused = is_paused;
	if (set->uses_ptrace)
		enable_registers(tid, is_paused ? 0 : set->count);
	for (unsigned i = 0; !set->uses_ptrace && i < set->count; i++)
		ioctl(set->events[i], is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
		      0);
}

bool hw_breakpoints_sent(const siginfo_t *signal)
{
	return (signal->si_signo == SIGSTOP && signal->si_code == POLL_IN) ||
	       (signal->si_signo == SIGTRAP && signal->si_code == TRAP_HWBKPT);
}

#include "machine.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PMU "sys/bus/event_source/devices/intel_pt/"
#define BIT(n) (1ULL << (n))
#define FIELD(n) (15ULL << (n))

enum { TEXT_SIZE = 4096 };

/* Positions in attr.config, which are those of the IA32_RTIT_CTL register. */
enum {
	PT = 0,
	CYC = 1,
	PWR_EVT = 4,
	FUP_ON_PTW = 5,
	MTC = 9,
	TSC = 10,
	NORETCOMP = 11,
	PTW = 12,
	BRANCH = 13,
	MTC_PERIOD = 14,
	CYC_THRESH = 19,
	PSB_PERIOD = 24,
	EVENT = 31,
	NOTNT = 55,
};

/* Leaves the start of the file in `ret`, filled up with NULs. */
static bool read_start(int directory, const char *path, char ret[TEXT_SIZE])
{
	memset(ret, 0, TEXT_SIZE);
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t size = read(fd, ret, TEXT_SIZE - 1);
	close(fd);
	return size > 0;
}

static long read_number(int directory, const char *path, int base, long otherwise)
{
	char text[TEXT_SIZE];
	return read_start(directory, path, text) ? strtol(text, NULL, base) : otherwise;
}

static uint64_t allowed_config_bits(int root)
{
	static const struct {
		const char *capability;
		uint64_t bits;
	} features[] = {
		{ PMU "caps/psb_cyc", BIT(CYC) | FIELD(CYC_THRESH) | FIELD(PSB_PERIOD) },
		{ PMU "caps/mtc", BIT(MTC) | FIELD(MTC_PERIOD) },
		{ PMU "caps/power_event_trace", BIT(PWR_EVT) },
		{ PMU "caps/ptwrite", BIT(PTW) | BIT(FUP_ON_PTW) },
		{ PMU "caps/event_trace", BIT(EVENT) },
		{ PMU "caps/tnt_disable", BIT(NOTNT) },
	};
	uint64_t bits = BIT(PT) | BIT(TSC) | BIT(NORETCOMP) | BIT(BRANCH);
	for (size_t i = 0; i < sizeof(features) / sizeof(*features); i++)
		if (read_number(root, features[i].capability, 16, 0))
			bits |= features[i].bits;
	return bits;
}

static long count_processors(int root)
{
	char text[TEXT_SIZE];
	if (!read_start(root, "sys/devices/system/cpu/online", text))
		return sysconf(_SC_NPROCESSORS_CONF);
	const char *last = strrchr(text, '-');
	return strtol(last ? last + 1 : text, NULL, 10) + 1;
}

void machine_init(struct machine *machine, const char *root)
{
	int directory = open(root, O_PATH | O_CLOEXEC);
	char cpuinfo[TEXT_SIZE];
	read_start(directory, "proc/cpuinfo", cpuinfo);
	long type = read_number(directory, PMU "type", 10, -1);
	*machine = (struct machine){
		.has_pt = type >= 0,
		.pt_type = type,
		.processors = count_processors(directory),
		.branch_always = strstr(cpuinfo, "model\t\t: 61\n") != NULL,
		.config_bits = allowed_config_bits(directory),
		.mtc_periods = read_number(directory, PMU "caps/mtc_periods", 16, 0),
		.cycle_thresholds = read_number(directory, PMU "caps/cycle_thresholds", 16, 0),
		.psb_periods = read_number(directory, PMU "caps/psb_periods", 16, 0),
	};
	if (directory >= 0)
		close(directory);
}

static bool value_allowed(uint64_t config, int field, uint64_t allowed)
{
	return allowed & BIT((config >> field) & 15);
}

bool machine_accepts(const struct machine *machine, uint64_t config)
{
	if (config & ~machine->config_bits)
		return false;
	if (!value_allowed(config, PSB_PERIOD, machine->psb_periods | 1) ||
	    !value_allowed(config, CYC_THRESH, machine->cycle_thresholds | 1))
		return false;
	if ((config & (BIT(MTC) | FIELD(MTC_PERIOD))) &&
	    !value_allowed(config, MTC_PERIOD, machine->mtc_periods))
		return false;
	if ((config & BIT(FUP_ON_PTW)) && !(config & BIT(PTW)))
		return false;
	if (config & BIT(PT))
		return (config & BIT(BRANCH)) || !machine->branch_always;
	return !(config & BIT(BRANCH));
}

const char *machine_path(const char *root, const char *path, char buffer[PATH_MAX])
{
	if (strncmp(path, "/proc/", 6) != 0 && strncmp(path, "/sys/", 5) != 0)
		return path;
	bool fits = snprintf(buffer, PATH_MAX, "%s%s", root, path) < PATH_MAX;
	return fits && access(buffer, F_OK) == 0 ? buffer : path;
}

/* The mount is attached nowhere, and is gone when its descriptor is closed. */
static int mount_tracefs(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0)
		return -1;
	int mount = -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	close(context);
	return mount;
}

static long read_tracepoint_id(int tracefs, const char *name)
{
	if (tracefs < 0)
		return -1;
	char path[PATH_MAX];
	(void)snprintf(path, sizeof(path), "events/raw_syscalls/%s/id", name);
	long id = read_number(tracefs, path, 10, -1);
	close(tracefs);
	return id;
}

long machine_tracepoint_id(const char *name)
{
	long id = read_tracepoint_id(open("/sys/kernel/tracing", O_PATH | O_CLOEXEC), name);
	if (id < 0)
		id = read_tracepoint_id(open("/sys/kernel/debug/tracing", O_PATH | O_CLOEXEC),
					name);
	return id >= 0 ? id : read_tracepoint_id(mount_tracefs(), name);
}

bool machine_build_id(const char *path, uint8_t ret[20])
{
	static const char note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";
	char page[TEXT_SIZE];
	read_start(AT_FDCWD, path, page);
	const char *found = memmem(page, sizeof(page) - 20, note, sizeof(note));
	if (found)
		memcpy(ret, found + sizeof(note), 20);
	return found;
}

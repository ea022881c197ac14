#include "record/session/filter_choice.h"

#include "record/session/engine_list.h"
#include "record/trigger/triggers.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNUSED "--seccomp-bpf has no effect "

static bool has_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted || sets[1].permitted;
}

/* The flag is checked before the missing program is. */
static bool kernel_takes_filter(void)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, COMMAND_FILTER_FLAGS, NULL) < 0 &&
	       errno == EFAULT;
}

static const char *find_obstacle(const struct record_options *options,
				 const struct engine_request *request)
{
	if (!request->selection)
		return UNUSED "without -e";
	if (record_targets_any(&options->targets))
		return UNUSED "on a process that runs already";
	if (triggers_watch_code(request->triggers))
		return UNUSED "with a trigger at a function or a line";
	return kernel_takes_filter() ? NULL : UNUSED "here: it needs Linux 4.17, with seccomp";
}

struct filter_choice filter_choose(const struct record_options *options,
				   const struct engine_request *request)
{
	bool may_be_ptrace =
		options->engine ? options->engine == &engine_ptrace : !options->wants_calls;
	if (!may_be_ptrace || options->seccomp == RECORD_SECCOMP_NEVER)
		return (struct filter_choice){ 0 };
	bool is_confined = prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED;
	/*
	 * Unasked, it must cost nothing: an inherited filter's denials would be hidden, and with
	 * capabilities no_new_privs may take away what ptrace leaves.
	 */
	if (options->seccomp == RECORD_SECCOMP_AUTO)
		return (struct filter_choice){ !is_confined && !has_capabilities() &&
					       !find_obstacle(options, request) };
	const char *obstacle = find_obstacle(options, request);
	if (obstacle || !is_confined)
		return (struct filter_choice){ !obstacle, obstacle };
	return (struct filter_choice){ true, "ptflow itself runs under a seccomp filter, and "
					     "--seccomp-bpf hides the syscalls which that denies" };
}

#include "view/signal_words.h"

#include "base/siginfo_layout.h"
#include "symbols/source_map.h"
#include "syscalls/describe.h"
#include "view/text.h"

#include <inttypes.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/wait.h>

void signal_append_name(int number, GString *out)
{
	const char *name = syscall_signal_name(number);
	if (name)
		g_string_append(out, name);
	else
		g_string_append_printf(out, "signal %d", number);
}

/* NULL for a code that has no name. */
static const char *name_code(int number, int code)
{
	/* The kernel numbers each signal's own codes from 1. */
	static const char *const own[][10] = {
		[SIGILL] = { "ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC",
			     "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK", "ILL_BADIADDR" },
		[SIGTRAP] = { "TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT", "TRAP_UNK",
			      "TRAP_PERF" },
		[SIGBUS] = { "BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR",
			     "BUS_MCEERR_AO" },
		[SIGFPE] = { "FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND",
			     "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB" },
		[SIGSEGV] = { "SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR",
			      "SEGV_PKUERR", [9] = "SEGV_CPERR" },
		[SIGCHLD] = { "CLD_EXITED", "CLD_KILLED", "CLD_DUMPED", "CLD_TRAPPED",
			      "CLD_STOPPED", "CLD_CONTINUED" },
		[SIGIO] = { "POLL_IN", "POLL_OUT", "POLL_MSG", "POLL_ERR", "POLL_PRI", "POLL_HUP" },
		[SIGSYS] = { "SYS_SECCOMP", "SYS_USER_DISPATCH" },
	};
	/* From 0 downwards. */
	static const char *const common[] = { "SI_USER",    "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
					      "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL", "SI_DETHREAD" };
	if (code == SI_KERNEL || code == SI_ASYNCNL)
		return code == SI_KERNEL ? "SI_KERNEL" : "SI_ASYNCNL";
	if (code <= 0)
		return code > -(int)G_N_ELEMENTS(common) ? common[-code] : NULL;
	size_t row = siginfo_layout_of(number, code) == SIGINFO_POLL ? SIGIO : (size_t)number;
	return row < G_N_ELEMENTS(own) && (size_t)code <= G_N_ELEMENTS(*own) ? own[row][code - 1]
									     : NULL;
}

/* Without `has_info`, only the pid or the address is known. */
static siginfo_t info_of(const struct signal_delivery *signal)
{
	siginfo_t info = { .si_signo = signal->number,
			   .si_errno = signal->error,
			   .si_code = signal->code };
	uint8_t *fields = (uint8_t *)&info + offsetof(siginfo_t, si_pid);
	if (signal->has_info)
		memcpy(fields, signal->fields, sizeof(signal->fields));
	else
		memcpy(fields, &signal->detail, sizeof(signal->detail));
	return info;
}

/* NULL if the tables lack it. */
static const char *name_refused_call(const siginfo_t *info)
{
	return syscall_name(info->si_arch == AUDIT_ARCH_I386 ? SYSCALL_ABI_I386
							     : SYSCALL_ABI_X86_64,
			    info->si_syscall);
}

/* The functions that add fields return the new end of the list. */
static struct signal_field *add_sender(const siginfo_t *info, struct signal_field *end)
{
	/* A sender outside the receiver's pid namespace has pid 0. */
	*end++ = (struct signal_field){ "si_pid", info->si_pid ? "from_pid" : NULL, info->si_pid };
	*end++ = (struct signal_field){ "si_uid", "from_uid", info->si_uid };
	return end;
}

static struct signal_field *add_address(const char *name, const char *key, const void *address,
					struct signal_field *end)
{
	*end = (struct signal_field){ name, key, (intptr_t)address, .form = SIGNAL_FIELD_ADDRESS };
	return end + 1;
}

static struct signal_field *add_value(const siginfo_t *info, struct signal_field *end)
{
	*end++ = (struct signal_field){ "si_int", "value", info->si_int };
	return add_address("si_ptr", "pointer", info->si_ptr, end);
}

static struct signal_field *add_child(const siginfo_t *info, struct signal_field *end)
{
	bool has_exited = info->si_code == CLD_EXITED;
	*end++ = (struct signal_field){ "si_status", has_exited ? "status" : "signal",
					info->si_status,
					has_exited ? NULL : syscall_signal_name(info->si_status) };
	*end++ = (struct signal_field){ "si_utime", NULL, info->si_utime,
					.form = SIGNAL_FIELD_TICKS };
	*end++ = (struct signal_field){ "si_stime", NULL, info->si_stime,
					.form = SIGNAL_FIELD_TICKS };
	return end;
}

static struct signal_field *add_fault(const siginfo_t *info, struct signal_field *end)
{
	end = add_address("si_addr", "address", info->si_addr, end);
	if (info->si_signo == SIGSEGV && info->si_code == SEGV_PKUERR)
		*end++ = (struct signal_field){ "si_pkey", NULL, info->si_pkey };
	else if (info->si_signo == SIGBUS && info->si_code >= BUS_MCEERR_AR)
		*end++ = (struct signal_field){ "si_addr_lsb", NULL, info->si_addr_lsb,
						.form = SIGNAL_FIELD_HEX };
	return end;
}

static struct signal_field *add_refused_call(const siginfo_t *info, struct signal_field *end)
{
	const char *arch = info->si_arch == AUDIT_ARCH_I386	? "AUDIT_ARCH_I386"
			   : info->si_arch == AUDIT_ARCH_X86_64 ? "AUDIT_ARCH_X86_64"
								: NULL;
	end = add_address("si_call_addr", "address", info->si_call_addr, end);
	*end++ = (struct signal_field){ "si_syscall", "syscall", info->si_syscall,
					name_refused_call(info), SIGNAL_FIELD_SYSCALL };
	*end++ = (struct signal_field){ "si_arch", NULL, info->si_arch, arch, SIGNAL_FIELD_HEX };
	return end;
}

static struct signal_field *add_details(const siginfo_t *info, struct signal_field *end)
{
	switch (siginfo_layout_of(info->si_signo, info->si_code)) {
	case SIGINFO_SENDER:
		return add_sender(info, end);
	case SIGINFO_QUEUED:
		end = add_sender(info, end);
		return info->si_ptr ? add_value(info, end) : end;
	case SIGINFO_TIMER:
		*end++ = (struct signal_field){ "si_timerid", "timer", info->si_timerid,
						.form = SIGNAL_FIELD_HEX };
		*end++ = (struct signal_field){ "si_overrun", "overruns", info->si_overrun };
		return add_value(info, end);
	case SIGINFO_CHILD:
		return add_child(info, add_sender(info, end));
	case SIGINFO_FAULT:
		return add_fault(info, end);
	case SIGINFO_POLL:
		*end++ = (struct signal_field){ "si_band", "band", info->si_band };
		*end++ = (struct signal_field){ "si_fd", "fd", info->si_fd };
		return end;
	case SIGINFO_SYSCALL:
		return add_refused_call(info, end);
	default:
		/* A general protection fault has no address, and strace shows that as NULL. */
		return info->si_signo == SIGSEGV || info->si_signo == SIGBUS ||
				       info->si_signo == SIGTRAP
			       ? add_address("si_addr", NULL, info->si_addr, end)
			       : end;
	}
}

static bool has_sender(const siginfo_t *info)
{
	enum siginfo_layout layout = siginfo_layout_of(info->si_signo, info->si_code);
	return (layout == SIGINFO_SENDER || layout == SIGINFO_QUEUED || layout == SIGINFO_CHILD) &&
	       info->si_pid;
}

size_t signal_fields(const struct signal_delivery *signal,
		     struct signal_field ret[SIGNAL_FIELDS_MAX])
{
	const siginfo_t info = info_of(signal);
	const char *code = name_code(info.si_signo, info.si_code);
	struct signal_field *end = ret;
	*end++ = (struct signal_field){ "si_code", code ? "code_name" : NULL, info.si_code, code };
	if (info.si_errno)
		*end++ = (struct signal_field){ "si_errno", "errno", info.si_errno,
						strerrorname_np(info.si_errno) };
	if (signal->has_info)
		end = add_details(&info, end);
	else if (has_sender(&info))
		*end++ = (struct signal_field){ "si_pid", "from_pid", info.si_pid };
	else if (siginfo_layout_of(info.si_signo, info.si_code) == SIGINFO_FAULT)
		end = add_address("si_addr", "address", info.si_addr, end);
	return (size_t)(end - ret);
}

static void append_field(const struct signal_field *field, GString *out)
{
	enum { TICKS_PER_SECOND = 100 };
	g_string_append_printf(out, ", %s=", field->name);
	if (field->word)
		g_string_append_printf(out, "%s%s",
				       field->form == SIGNAL_FIELD_SYSCALL ? "__NR_" : "",
				       field->word);
	else if (field->form == SIGNAL_FIELD_ADDRESS && !field->number)
		g_string_append(out, "NULL");
	else if (field->form == SIGNAL_FIELD_ADDRESS || field->form == SIGNAL_FIELD_HEX)
		g_string_append_printf(out, "%#" PRIx64, (uint64_t)field->number);
	else
		g_string_append_printf(out, "%" PRId64, field->number);
	if (field->form == SIGNAL_FIELD_TICKS && field->number > 0)
		g_string_append_printf(out, " /* %" PRId64 ".%02" PRId64 " s */",
				       field->number / TICKS_PER_SECOND,
				       field->number % TICKS_PER_SECOND);
}

void signal_append_info(const struct signal_delivery *signal, GString *out)
{
	struct signal_field fields[SIGNAL_FIELDS_MAX];
	size_t count = signal_fields(signal, fields);
	signal_append_name(signal->number, g_string_append(out, "{si_signo="));
	for (size_t i = 0; i < count; i++)
		append_field(&fields[i], out);
	g_string_append_c(out, '}');
}

static void append_child_change(const siginfo_t *info, GString *out)
{
	if (info->si_code == CLD_EXITED) {
		g_string_append_printf(out, ", exited with %d", info->si_status);
	} else if (info->si_code == CLD_CONTINUED) {
		g_string_append(out, ", continued");
	} else if (info->si_code < CLD_CONTINUED) {
		g_string_append(out,
				info->si_code <= CLD_DUMPED ? ", killed by " : ", stopped by ");
		signal_append_name(info->si_status, out);
		g_string_append(out, info->si_code == CLD_DUMPED ? " (core dumped)" : "");
	}
}

static void append_cause(const siginfo_t *info, GString *out)
{
	switch (siginfo_layout_of(info->si_signo, info->si_code)) {
	case SIGINFO_QUEUED:
		g_string_append_printf(out, ", value %d", info->si_int);
		break;
	case SIGINFO_TIMER:
		g_string_append_printf(out, " from timer %d", info->si_timerid);
		if (info->si_overrun)
			g_string_append_printf(out, ", %d more missed", info->si_overrun);
		break;
	case SIGINFO_CHILD:
		append_child_change(info, out);
		break;
	case SIGINFO_POLL:
		g_string_append_printf(out, " for descriptor %d", info->si_fd);
		break;
	case SIGINFO_SYSCALL:
		if (name_refused_call(info))
			g_string_append_printf(out, " for %s", name_refused_call(info));
		else
			g_string_append_printf(out, " for syscall %d", info->si_syscall);
		break;
	default:
		g_string_append(out, info->si_code == SI_KERNEL ? " from the kernel" : "");
	}
}

/* The instruction that faulted. Each pointer is NULL if that is not known. */
struct fault_site {
	uint64_t address;
	struct binary *binary;
	uint64_t link_address;
	const struct function *function;
	/* The innermost function that was inlined there, which `place` lies in. */
	const struct function *inlined;
	const struct source_place *place;
};

static bool find_fault_site(const struct signal_delivery *signal, struct fault_site *ret)
{
	if (!signal->has_ip || !signal->space || !signal_is_fault(signal))
		return false;
	/* int3 leaves the thread after itself. */
	uint64_t address = signal->ip - (signal->number == SIGTRAP && signal->code == SI_KERNEL);
	const struct function *function = address_space_function(signal->space, address);
	*ret = (struct fault_site){ address,
				    .function = function && function->role != FUNCTION_UNKNOWN
							? function
							: NULL };
	struct mapping mapping;
	if (address_space_find(signal->space, address, &mapping))
		ret->binary = module_contents(mapping.module)->binary;
	if (!ret->binary)
		return true;
	uint64_t offset = address - mapping.start + mapping.offset;
	ret->link_address = binary_address_of(ret->binary, offset);
	const struct source_place *place =
		source_map_place_at(binary_source_map(ret->binary), offset);
	ret->place = place && place->file ? place : NULL;
	ret->inlined = place && place->scope ? place->scope->function : NULL;
	return true;
}

static void append_fault_site(const struct fault_site *site, GString *out)
{
	const struct function *innermost = site->inlined ? site->inlined : site->function;
	g_string_append_printf(out, " in %s (", innermost ? innermost->short_name : "?");
	if (site->place)
		g_string_append_printf(out, "%s:%" PRIu32 ")", source_place_file_name(site->place),
				       site->place->line);
	else if (site->binary)
		g_string_append_printf(out, "%s+0x%" PRIx64 ")", binary_name(site->binary),
				       site->link_address);
	else
		g_string_append_printf(out, "0x%" PRIx64 ")", site->address);
	if (site->inlined && site->function)
		g_string_append_printf(out, ", inlined in %s", site->function->short_name);
}

void signal_append_json_instruction(const struct signal_delivery *signal, GString *out)
{
	struct fault_site site;
	if (!find_fault_site(signal, &site))
		return;
	g_string_append_printf(out, ",\"instruction\":{\"address\":\"0x%" PRIx64 "\"",
			       site.address);
	text_append_json_value(out, ",\"function\":", site.function ? site.function->name : NULL);
	if (site.inlined)
		text_append_json_value(out, ",\"inlined\":", site.inlined->name);
	if (site.binary) {
		text_append_json_value(out, ",\"library\":", binary_name(site.binary));
		g_string_append_printf(out, ",\"library_address\":\"0x%" PRIx64 "\"",
				       site.link_address);
	}
	if (site.place) {
		text_append_json_value(out, ",\"file\":", site.place->file);
		g_string_append_printf(out, ",\"line\":%" PRIu32, site.place->line);
	}
	g_string_append_c(out, '}');
}

void signal_append_description(const struct signal_delivery *signal, GString *out)
{
	const siginfo_t info = info_of(signal);
	signal_append_name(signal->number, out);
	if (siginfo_layout_of(info.si_signo, info.si_code) == SIGINFO_FAULT)
		g_string_append_printf(out, " at 0x%" PRIxPTR, (uintptr_t)info.si_addr);
	else if (has_sender(&info))
		g_string_append_printf(out, " from pid %d", info.si_pid);
	if (signal->has_info)
		append_cause(&info, out);
	struct fault_site site;
	if (find_fault_site(signal, &site))
		append_fault_site(&site, out);
}

void wait_status_append_description(int32_t status, GString *out)
{
	if (status < 0) {
		g_string_append(out, "exited");
	} else if (WIFSIGNALED(status)) {
		g_string_append(out, "killed by ");
		signal_append_name(WTERMSIG(status), out);
		g_string_append(out, WCOREDUMP(status) ? " (core dumped)" : "");
	} else {
		g_string_append_printf(out, "exited with %d", WEXITSTATUS(status));
	}
}

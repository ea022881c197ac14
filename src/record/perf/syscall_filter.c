#include "record/perf/syscall_filter.h"

bool syscall_filter_keeps(const struct syscall_selection *selection, enum syscall_abi abi,
			  int64_t nr)
{
	return syscall_selection_has(selection, abi,
				     nr == -1 ? syscall_number(abi, "rt_sigreturn") : nr);
}

static bool passes(const struct syscall_selection *selection, int nr)
{
	return syscall_filter_keeps(selection, SYSCALL_ABI_X86_64, nr) ||
	       syscall_filter_keeps(selection, SYSCALL_ABI_I386, nr);
}

/* Without spaces, the worst case fits in the page that the kernel allows. */
char *syscall_filter_text(const struct syscall_selection *selection)
{
	GString *text = g_string_new(NULL);
	if (selection->others)
		g_string_append_printf(text, "id<-1||id>=%d", SYSCALL_NR_LIMIT);
	for (int nr = -1; nr < SYSCALL_NR_LIMIT; nr++) {
		if (!passes(selection, nr))
			continue;
		int first = nr;
		while (nr + 1 < SYSCALL_NR_LIMIT && passes(selection, nr + 1))
			nr++;
		g_string_append(text, text->len ? "||" : "");
		if (first == nr)
			g_string_append_printf(text, "id==%d", nr);
		else
			g_string_append_printf(text, "(id>=%d&&id<=%d)", first, nr);
	}
	if (!text->len)
		g_string_append(text, "id<0&&id>0");
	return g_string_free(text, false);
}

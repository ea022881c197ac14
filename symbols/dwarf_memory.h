/* Opens DWARF so that a lack of memory ends ptflow as any other failed allocation does. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

G_GNUC_NORETURN static inline void dwarf_memory_fail(void)
{
	g_error("out of memory for debug information");
}

/* libdw's own handler calls exit(), which would not set a stepped program free. */
static inline Dwarf *dwarf_memory_begin(Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (dwarf)
		dwarf_new_oom_handler(dwarf, dwarf_memory_fail);
	return dwarf;
}

/* A flat image for RUNTIME_BASE. It has no variables: all state is where protocol.h says. */
SECTIONS
{
	. = 0x70000000;
	.text : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) }
	ASSERT(. <= 0x70020000, "the runtime runs into RUNTIME_SETUP")
	.data : { *(.data .data.* .bss .bss.* COMMON) }
	ASSERT(SIZEOF(.data) == 0, "the runtime has a variable")
	/DISCARD/ : { *(.note.* .eh_frame .comment .debug_*) }
}

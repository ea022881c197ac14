/* What entry.S needs to know of protocol.h, which checks these numbers. */
#pragma once

#define THREAD_REGISTERS 0x10000
#define THREAD_FLAGS 0x10080
#define THREAD_SELF 0x10088
#define THREAD_PC 0x10090
#define THREAD_TARGET 0x10098
#define THREAD_WAY_OUT 0x100a0
#define THREAD_EXIT 0x100a8
#define THREAD_SIGNAL_FRAME 0x10400
#define THREAD_STACK_END 0x30000
#define SETUP_ORPHAN_PC 0x70020008

/* SIGWINCH. A thread stops itself with it, since it does no harm if the tracer has died. */
#define STOP_SIGNAL 28

#define FLAG_TRAP 0x100
#define FLAG_ALIGNMENT_CHECK 0x40000

/* Values of `exit` that are no address of a struct exit. */
#define ENTERED_TO_RESUME 1
#define ENTERED_AFTER_SYSCALL 2
#define ENTERED_TO_LOOK_UP 3
#define ENTERED_BY_OTHER_RETURN 4
#define ENTERED_TO_STOP 5

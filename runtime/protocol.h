/*
 * What the runtime and the tracer both know: the memory that the runtime has in a traced process,
 * and the records that it sends. The program can write to all of it, so the tracer trusts none.
 */
#pragma once

#include "runtime/offsets.h"
#include "runtime/site_protocol.h"
#include "syscalls/captures.h"
#include "values/plan.h"

/*
 * The runtime's private memory. It lies below 2 GiB, so that an address in it fits an immediate,
 * and where the sanitizers let a program have memory.
 */
enum {
	RUNTIME_BASE = 0x70000000,
	RUNTIME_SETUP = RUNTIME_BASE + (128 << 10),
	RUNTIME_SITES = RUNTIME_BASE + (192 << 10),
	RUNTIME_PROCESS = RUNTIME_SITES + SITES_SIZE,
	RUNTIME_MARKS = RUNTIME_BASE + (80 << 20),
	/* The ways from translated code into the runtime, and that code. */
	RUNTIME_EXITS = RUNTIME_BASE + (120 << 20),
	RUNTIME_CODE = RUNTIME_BASE + (168 << 20),
	RUNTIME_END = RUNTIME_BASE + (248 << 20),
};

/* How the image begins: addresses in entry.S, which says what holds at each. */
struct runtime_image {
	uint32_t resume, go, trap;
	/* By enum syscall_abi. Each is two bytes long. */
	uint32_t gates[2];
	uint32_t sigreturn_gate, sigreturn_syscall, sigreturn_end;
	uint32_t copy, copy_end;
	uint32_t clone_gate;
	/* Here alone the program's registers are not in place, but in the thread's `registers`. */
	uint32_t stop_end;
	char name[8];
};

/* At RUNTIME_SETUP. The tracer writes it before the runtime first runs. */
struct runtime_setup {
	struct runtime_control *control;
	/* Where the latest clone returns to. Set under the lock. */
	uint64_t orphan_pc;
	/* Guards the cache. The tracer clears it if it takes the holder out of the runtime. */
	uint32_t lock;
	uint32_t mark_count;
	/* How many slots are mapped after the control. */
	uint32_t first_slot_count;
	/* By the number of a timed trigger: the TSC ticks that a call must take. */
	uint64_t trigger_ticks[TRIGGER_NUMBERS];
	uint32_t string_limit;
	/* With snapshots: the most bytes of its ring between a thread's checkpoints. Else 0. */
	uint32_t checkpoint_period;
	uint8_t descriptor_detail; /* enum descriptor_detail */
	bool stamps_calls;
	bool has_from;
	/* The tracer can still read the process once that is not dumpable. */
	bool tracer_is_root;
	/* By ABI and number: the calls whose arguments are captured. */
	bool is_selected[2][SYSCALL_NR_LIMIT];
};

enum mark_kind {
	/* Instructions that are copied as they are. */
	MARK_COPIES,
	/* What stands for one instruction. It faults only before it has any effect. */
	MARK_SEQUENCE,
	/* A check of the program's code. It faults only if that cannot be read. */
	MARK_CHECK,
};

/* Says what the code from `address` up to the next mark stands for. They lie in that order. */
struct mark {
	uint64_t pc;
	uint32_t address;
	/* The registers whose values are in the thread's `registers` where a sequence faults. */
	uint16_t spilled;
	/* Branches that were not taken, and are not in the trace yet. */
	uint8_t pending;
	uint8_t kind;
};

/* Why a process goes on untranslated. */
enum leave_cause {
	LEAVE_NONE,
	LEAVE_GS,
	LEAVE_FAR_BRANCH,
	LEAVE_TRANSACTION,
	LEAVE_UNKNOWN_INSTRUCTION,
	LEAVE_FOREIGN_SYSCALL,
	LEAVE_SHADOW_STACK,
	LEAVE_SECCOMP,
	LEAVE_NO_TSC,
	LEAVE_UNDUMPABLE,
	LEAVE_UNTRACED_CHILD,
	LEAVE_RSEQ,
	LEAVE_ADDRESSES,
	LEAVE_MEMORY_LOCK,
	LEAVE_MEMORY_LIMIT,
	LEAVE_MEMORY_FILE,
	LEAVE_NO_MEMORY,
	LEAVE_UNREADABLE_CODE,
	LEAVE_SIGNAL_FRAME,
	/* The tracer finds these. */
	LEAVE_32_BIT,
	LEAVE_NO_RUNTIME,
	LEAVE_TRAP_FLAG,
	LEAVE_ALIGNMENT_CHECK,
	LEAVE_DAMAGE,
	LEAVE_ESCAPED,
	LEAVE_BORN_AT_ATTACH,
	/* The recording ends, so it is no gap. */
	LEAVE_DETACH,
	LEAVE_CAUSES,
};

enum region_kind {
	REGION_NOT_CODE,
	REGION_UNREADABLE,
	/* A file on record holds its bytes, and they cannot change while it is mapped so. */
	REGION_FILE,
	/* Its bytes are checked as they run, and saved in the recording. */
	REGION_CHANGEABLE,
};

struct code_region {
	uint64_t start, end;
	uint32_t kind;
};

/* A thread waits until the tracer has read its ring and done this. */
enum request {
	REQUEST_NONE,
	REQUEST_READ,
	/* `region.start` is an address, and the tracer fills in the region around it. */
	REQUEST_REGION,
	/* Take the process out of the cache, for `leave_cause`. */
	REQUEST_LEAVE,
	/* The tracer sets `peer_inode` for the Unix socket `socket_inode`. */
	REQUEST_PEER,
	/* The trace has stopped at `pc`, and will start with a PSB. The tracer unwinds the stack.
	 */
	REQUEST_CHECKPOINT,
	/* The IFUNC resolver at `region.start` has returned `region.end`. */
	REQUEST_CHOICE,
	/* The trace has stopped at `pc`, and a snapshot is to end there. */
	REQUEST_TRIGGER,
	/* `plan.prototype` is the number in a site's tag, and the tracer fills in the plan. */
	REQUEST_PLAN,
};

enum ring_record_type {
	/* Fills the ring to its end. It may be as short as its first word. */
	RING_PADDING,
	/* The trace starts at `pc`. */
	RING_START,
	/* PT packets, which lead up to `pc`. */
	RING_TRACE,
	/* A struct ring_syscall. The trace stops at the entry, and starts at `pc` after the exit.
	 */
	RING_SYSCALL_ENTRY,
	RING_SYSCALL_EXIT,
	/* The bytes at `pc`. */
	RING_CODE,
	/* A struct ring_syscall, for a batch of captures that is not the last. It is untimed. */
	RING_CAPTURES,
	/* A struct ring_stack_move, for the instruction before `pc`. */
	RING_STACK_MOVE,
	/* One or more struct ring_values, for the call or return that has led to `pc`. */
	RING_VALUES,
	/* For --from. The trace, which has stopped, stays so until a struct ring_unmute starts it.
	 */
	RING_MUTE,
	RING_UNMUTE,
	RING_CALL_BEGINS,
	RING_CALL_ENDS,
};

enum ring_record_flag {
	/* Returns to frames that are open will not be compressed, so a PSB may follow. */
	RING_SYNC = 1 << 0,
	/* The trace stops at `pc`. */
	RING_STOP = 1 << 1,
	/* The syscall changed code or names, and the thread waits for the tracer to look. */
	RING_HAS_EFFECTS = 1 << 2,
	/* Its `tsc` is 0, and the next record tells the time. */
	RING_UNTIMED = 1 << 3,
	/* The packet of the branch to `pc` is yet to come, so the trace cannot be cut here. */
	RING_BEFORE_BRANCH = 1 << 4,
};

/* `size` bytes follow, and padding to a multiple of 8. */
struct ring_record {
	uint16_t type, flags;
	uint32_t size;
	uint64_t tsc, pc;
	/* TSC ticks that the thread has spent translating and waiting, since its last record. */
	uint64_t overhead;
};

/* A batch of captures follows. */
struct ring_syscall {
	uint64_t args[SYSCALL_MAX_ARGS];
	int64_t result;
	int32_t nr;
	uint8_t abi, capture_count;
	uint16_t earlier_batches;
};

struct ring_stack_move {
	uint64_t kind; /* enum stack_move */
	/* The stack pointer, around the instruction. */
	uint64_t before, after;
};

/* `size` bytes follow, which begin with a struct value_copy, and padding to a multiple of 8. */
struct ring_values {
	uint64_t size;
};

/* As instructions number them. */
enum gpr { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, GPR_COUNT = 16 };

enum {
	/* Translated code leaves for the runtime soon after it has staged this much. */
	STAGED_LIMIT = 4096,
	RETURN_STACK_SIZE = 64,
	RECENT_TARGETS = 512,
	READABLE_PAGES = 8,
	RING_SIZE = 1 << 20,
	SLOTS_MAX = 1 << 14,
	/* Records begin at multiples of 8. */
	NO_RING_POSITION = 1,
};

/*
 * One thread's slot in the shared memory; %gs points at it. The tracer reads the ring at any time,
 * and touches the rest only while the thread is stopped or waits for it.
 */
struct runtime_thread {
	/* Translated code writes PT here. See translator.c for how far it can get. */
	uint8_t staged[THREAD_REGISTERS];
	/* The program's while the runtime runs. Translated code spills to them. */
	uint64_t registers[GPR_COUNT];
	uint64_t flags;
	struct runtime_thread *self;
	/* The next instruction of the program, or the syscall instruction that it is in. */
	uint64_t pc;
	/* The runtime returns by way of `go` or `trap`, and `go` jumps to the target. */
	uint64_t target, way_out;
	uint32_t exit;
	uint32_t staged_size;
	/* Four times the depth of `returns`. */
	uint8_t return_top;
	bool holds_lock;
	/* It may be running translated code. */
	uint32_t is_in_cache;
	uint64_t stamp_spills[2];
	/* By staged_size / 256: 0 sends the thread to the runtime. Zeroing it all interrupts. */
	uint8_t room[256];
	/* Where the open calls return to, in the cache. The first entry is for an empty stack. */
	uint32_t returns[RETURN_STACK_SIZE + 1];
	/* Before the instruction of an EXIT_STACK_MOVE. */
	uint64_t earlier_stack_pointer;
	_Alignas(1024) uint64_t signal_frame[38];

	/* Equal for threads that share memory. */
	uint32_t space;
	/* The slot that its next child gets, plus one, and where that is mapped; or 0. */
	uint32_t child_slot;
	uint64_t child_address;
	/* The child will have memory of its own. */
	bool is_forking;
	uint64_t rseq;
	/* The program's, while `way_out` is `trap`. */
	uint64_t signal_mask;
	/* Past the syscall instruction, and where the call returns to, which for sigreturn differ.
	 */
	uint64_t next_pc, resume_pc;
	struct syscall_call call;
	/* Where in the ring that call's entry is. */
	uint32_t entry_position;
	/* If it equals `head`, what is staged is in the ring already. */
	uint32_t flushed_head;
	uint64_t overhead;
	uint32_t request, leave_cause;
	struct code_region region;
	uint64_t socket_inode, peer_inode;
	struct value_plan plan;
	/* The tracer may set this at any time. */
	bool wants_checkpoint;
	/* `head` at the last checkpoint. */
	uint32_t checkpoint_position;
	struct thread_sites sites;
	struct thread_window window;

	/* The runtime's own. */
	uint32_t epoch, bytes_since_sync, memory_version, comm_writes;
	uint64_t readable_pages[READABLE_PAGES];
	struct {
		uint64_t pc;
		uint32_t entry;
		bool is_in_table;
	} recent_targets[RECENT_TARGETS];

	/* Positions count bytes, and wrap. */
	_Alignas(128) uint32_t head;
	_Alignas(128) uint32_t tail;
	_Alignas(128) struct captures captures;
	/* The runtime's stack grows down from the ring. */
	_Alignas(4096) uint8_t stack[25 * 4096];
	uint8_t ring[RING_SIZE];
	/* The innermost is last. */
	struct open_call open_calls[OPEN_CALLS_MAX];
};

/* How the shared memory begins. It serves a program and its forks, and the slots follow it. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each has its own cache line. */
struct runtime_control {
	uint8_t slot_is_used[SLOTS_MAX];
	/* A robust futex of the tracer's: the kernel marks it if that dies. */
	uint32_t tracer;
	/* Set to wake the tracer. */
	uint32_t wakeup;
};

enum { CONTROL_SIZE = 32 << 10 };

static inline uint64_t slot_offset(uint32_t slot)
{
	return CONTROL_SIZE + (uint64_t)slot * sizeof(struct runtime_thread);
}

#define THREAD_MEMBER_IS_AT(member, offset) \
	_Static_assert(offsetof(struct runtime_thread, member) == (offset), #member)
THREAD_MEMBER_IS_AT(registers, THREAD_REGISTERS);
THREAD_MEMBER_IS_AT(flags, THREAD_FLAGS);
THREAD_MEMBER_IS_AT(self, THREAD_SELF);
THREAD_MEMBER_IS_AT(pc, THREAD_PC);
THREAD_MEMBER_IS_AT(target, THREAD_TARGET);
THREAD_MEMBER_IS_AT(way_out, THREAD_WAY_OUT);
THREAD_MEMBER_IS_AT(exit, THREAD_EXIT);
THREAD_MEMBER_IS_AT(signal_frame, THREAD_SIGNAL_FRAME);
THREAD_MEMBER_IS_AT(ring, THREAD_STACK_END);
_Static_assert(RUNTIME_SETUP + offsetof(struct runtime_setup, orphan_pc) == SETUP_ORPHAN_PC,
	       "orphan_pc");
_Static_assert(sizeof(struct runtime_control) <= CONTROL_SIZE, "control");
_Static_assert(sizeof(struct runtime_setup) <= RUNTIME_SITES - RUNTIME_SETUP, "setup");

/*
 * ptflow's own records, for what perf has no record of. Each is written before its first use,
 * so that a recording cut short still opens. Readers skip kinds that they do not know.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

enum {
	EXTENSION_MAGIC = 0x4c465450, /* "PTFL" */
	/* Raised only when an older reader would misread the file. */
	EXTENSION_FORMAT_VERSION = 2,
	/* Version 2 adds only compression, so files without any are still written as this. */
	EXTENSION_PLAIN_VERSION = 1,
};

enum extension_kind {
	/* `key` is the format version, and the payload the engine's name. The first record. */
	EXTENSION_MANIFEST = 1,
	/*
	 * `key` is a perfdata_feature, and the payload its body. Build ids add to those before;
	 * any other feature replaces its earlier value.
	 */
	EXTENSION_FEATURE = 2,
	/*
	 * Code that has no file. The payload is the mapping's name, a NUL, and the image; `key` is
	 * 64 or 32, the word size of the processes that map it.
	 */
	EXTENSION_IMAGE = 3,
	/* One line for whoever views the recording, such as what could not be recorded. */
	EXTENSION_NOTE = 4,
	/*
	 * An event of one thread. `key` is an extension_event_type, and the payload a struct
	 * extension_event. It is ordered by its time, like a kernel record of the same round.
	 */
	EXTENSION_EVENT = 5,
	/*
	 * Which file the MMAP2 records with a certain identity and path map. `key` is the file's
	 * number, which identical files may share. The payload is a struct extension_file, the path
	 * and a NUL.
	 */
	EXTENSION_FILE = 6,
	/*
	 * The XXH3-128 of file number `key`, which has no build id; empty if it changed before it
	 * was read. Unlike most, this kind and the next two follow the first mapping.
	 */
	EXTENSION_FILE_DIGEST = 11,
	/* In its place in older files: the SHA-256. */
	EXTENSION_FILE_SHA256 = 7,
	/* Part of a copy of file number `key`: a struct extension_file_piece and one zstd frame. */
	EXTENSION_FILE_PIECE = 8,
	/* `key` is a pid, and the payload that process's perf map. Written after its use. */
	EXTENSION_PERF_MAP = 9,
	/* The same for its jitdump, which follows two struct extension_clocks. */
	EXTENSION_JITDUMP = 10,
	/* The payload is the pattern of --from, and `key` its --count or 0. Readers apply them. */
	EXTENSION_FROM = 20,
	/* The payload is a struct engine_traits. It follows the manifest. */
	EXTENSION_TRAITS = 21,
	/* The payload is a struct extension_start. */
	EXTENSION_START = 30,
	/* The payload is a pattern of --args. */
	EXTENSION_ARGS = 40,
	/* `key` is its number, and the payload begins with a struct prototype_header. */
	EXTENSION_PROTOTYPE = 41,
};

/* When recording began, in nanoseconds: on the clock of its records, and on CLOCK_REALTIME. */
struct extension_start {
	uint64_t time, since_1970;
};

/* CLOCK_MONOTONIC and the TSC, read at one moment. */
struct extension_clocks {
	uint64_t monotonic, tsc;
};

struct extension_file {
	/*
	 * Device, inode and generation, as in the MMAP2 record. The kernel's generation has 32
	 * bits; in the upper half, both records count how often the contents have changed.
	 */
	uint8_t identity[24];
	uint64_t size; /* 0 if the file could not be reached, or is changeable and not ELF */
	uint8_t build_id_size, reserved[3], build_id[20];
};

enum extension_file_part { EXTENSION_FILE_CODE, EXTENSION_FILE_DEBUG, EXTENSION_FILE_PARTS };

/* What each piece but the last unpacks to. */
enum { EXTENSION_FILE_PIECE_SIZE = 1 << 20 };

struct extension_file_piece {
	uint64_t file_size;
	uint32_t part; /* an extension_file_part */
	uint32_t index;
};

/* How the note begins that says why a recording holds neither trace nor syscalls. */
#define EXTENSION_NOTE_EMPTY "nothing was recorded: "

/* All that the kernel keeps of a siginfo. */
enum { EXTENSION_SIGINFO_BYTES = 48 };

enum extension_event_type {
	/*
	 * A signal is delivered. `value` is its number and `code` its si_code. `detail` is the
	 * address of a fault, the sender's pid, the child's pid for SIGCHLD, or 0. The first
	 * EXTENSION_SIGINFO_BYTES of its 64-bit siginfo follow, and then the thread's 64-bit
	 * instruction pointer. Older files lack the pointer, or both.
	 */
	EXTENSION_EVENT_SIGNAL = 1,
	/* Just before the thread's EXIT record. `value` is its status, as waitpid gives it. */
	EXTENSION_EVENT_EXIT_STATUS = 2,
	/* `value` of the thread's own records (entries, exits, signals) were dropped here. */
	EXTENSION_EVENT_LOST = 3,
	/* From now on the thread is in the cgroup with id `value`, named by a CGROUP record. */
	EXTENSION_EVENT_CGROUP = 4,
	/*
	 * The frames that are open where the thread's trace is about to start, with the function
	 * that it starts in. `value` addresses follow the event, laid out as a sample's callchain
	 * after its first PERF_CONTEXT_USER, and `code` holds sample_tail_flags.
	 */
	EXTENSION_EVENT_STACK = 5,
	/* A snapshot was saved here. Its cause follows the event, as `value` bytes of text. */
	EXTENSION_EVENT_SNAPSHOT = 11,
	/* The thread's events up to here are in no snapshot. `code` is 1 if they include trace. */
	EXTENSION_EVENT_UNSAVED = 12,
	/*
	 * Since its last timestamp, the thread has spent `value` nanoseconds translating or waiting
	 * for the tracer. It comes just before the first timestamp that includes them.
	 */
	EXTENSION_EVENT_OVERHEAD = 13,
	/* From here on the thread has syscalls and no trace. The cause follows, as for a snapshot.
	 */
	EXTENSION_EVENT_UNTRANSLATED = 14,
	/*
	 * Where the thread was found on attaching. `detail` is an extension_found_state; the rest
	 * is as for EXTENSION_EVENT_STACK. For a syscall, its number and six arguments follow the
	 * addresses as 64-bit words, and then a sample's tail. The event is void if the thread has
	 * an earlier syscall on record, since it then moved while it was looked at.
	 */
	EXTENSION_EVENT_FOUND = 15,
	/* Of no thread: tracing is about to stop, and calls that are open have lasted until now. */
	EXTENSION_EVENT_END = 16,
	/*
	 * Captures that did not fit in the thread's next syscall sample. A sample's tail follows
	 * the event, and `value` counts that sample's batches from 0.
	 */
	EXTENSION_EVENT_CAPTURES = 17,
	/*
	 * The thread's trace is interrupted after an instruction that saved or loaded the stack
	 * pointer `value`. `code` is an extension_stack_move, and `detail` the pointer before.
	 */
	EXTENSION_EVENT_STACK_MOVE = 30,
	/*
	 * The thread's trace is interrupted just after a call or a return. `value` bytes follow,
	 * which begin with a struct value_copy.
	 */
	EXTENSION_EVENT_VALUES = 40,
};

enum extension_stack_move {
	EXTENSION_STACK_LOADED,
	/* By the running function, for a handler of its own. */
	EXTENSION_STACK_SAVED_FOR_HANDLER,
	/* By setjmp, for its caller. */
	EXTENSION_STACK_SAVED_FOR_CALLER,
};

enum extension_found_state {
	EXTENSION_FOUND_IN_SYSCALL,
	/* The same, where exits are not recorded, so that nothing tells how long it stays. */
	EXTENSION_FOUND_IN_UNWATCHED_SYSCALL,
	EXTENSION_FOUND_RUNNING,
	EXTENSION_FOUND_STOPPED,
	/* Asleep outside a syscall, as in a page fault, or in one that may not be read. */
	EXTENSION_FOUND_WAITING,
};

struct extension_event {
	uint64_t time;
	int32_t pid, tid, cpu;
	int32_t code;
	uint64_t value, detail;
};

/*
 * `size` bytes of the payload follow, then zeros up to a multiple of 8. A payload too long for
 * one record goes into consecutive records, with rising `offset` and the same `total`.
 */
struct extension_record {
	struct perf_event_header header;
	uint32_t magic;
	uint32_t kind;
	uint32_t key;
	uint32_t size;
	uint64_t offset;
	uint64_t total;
};

#include "record/engines/step/fetch.h"

#include "record/ptrace/memory.h"
#include "record/sink/code/code_map.h"
#include "record/sink/sample_events.h"

#include <string.h>
#include <sys/uio.h>

enum { CODE_PAGE = 4096, INSTRUCTION_MAX = 15, PUSHF = 0x9c, OPERAND_SIZE_PREFIX = 0x66 };

/* Returns how many bytes, from the first on, could be read. */
static size_t read_live(const struct fetcher *fetcher, const struct tracee *tracee,
			uint64_t address, uint8_t *ret, size_t size)
{
	const struct iovec ours = { ret, size };
	const struct iovec theirs = { GSIZE_TO_POINTER(address), size };
	if (process_vm_readv(tracee->tid, &ours, 1, &theirs, 1, 0) != (ssize_t)size)
		size = tracee_memory_peek(tracee->tid, address, ret, size);
	if (fetcher->hooks->unpatch)
		fetcher->hooks->unpatch(fetcher->hooks->context, tracee->pid, address, ret, size);
	return size;
}

static void copy_pages(const struct fetcher *fetcher, const struct tracee *tracee, uint64_t address,
		       const uint8_t *instruction, size_t size)
{
	uint8_t pages[2 * CODE_PAGE];
	size_t inside = address % CODE_PAGE;
	size_t length = inside + size > CODE_PAGE ? 2 * CODE_PAGE : CODE_PAGE;
	if (read_live(fetcher, tracee, address - inside, pages, length) != length)
		return;
	/* Another thread may have rewritten it since. */
	memcpy(pages + inside, instruction, size);
	virtual_cpus_interrupt(fetcher->cpus);
	const struct perfdata_writer_trailer trailer = {
		.pid = (uint32_t)tracee->pid,
		.tid = (uint32_t)tracee->tid,
		.time = virtual_cpus_now(fetcher->cpus),
		.cpu = UINT32_MAX,
		.id = SAMPLE_EVENTS_ENTER_ID,
	};
	sink_add_generated_code(fetcher->sink, &trailer, address - inside, pages, length);
}

static bool reads_clock(const uint8_t *bytes, size_t size)
{
	static const uint8_t rdtsc[] = { 0x0f, 0x31 };
	static const uint8_t rdtscp[] = { 0x0f, 0x01, 0xf9 };
	return (size == sizeof(rdtsc) && memcmp(bytes, rdtsc, size) == 0) ||
	       (size == sizeof(rdtscp) && memcmp(bytes, rdtscp, size) == 0);
}

static bool is_in_vdso(const struct code_map *map, uint64_t address)
{
	const struct code_range *range = code_map_find(map, address);
	return range && range->file && code_file_is_vdso(range->file);
}

struct fetched fetch_instruction(const struct fetcher *fetcher, const struct tracee *tracee,
				 struct code_position position)
{
	uint8_t live[INSTRUCTION_MAX];
	uint8_t recorded[INSTRUCTION_MAX];
	size_t live_size = read_live(fetcher, tracee, position.address, live, sizeof(live));
	const struct code_map *map = sink_code_map(fetcher->sink, tracee->pid, tracee->tid);
	bool in_vdso = is_in_vdso(map, position.address);
	size_t recorded_size = code_map_read(map, position.address, recorded, sizeof(recorded));
	/* The memory of a process that is not dumpable is closed to an ordinary user. */
	const uint8_t *bytes = live_size ? live : recorded;
	struct instruction instruction =
		instruction_decode(bytes, live_size ? live_size : recorded_size, position.mode);
	size_t size = instruction.size;
	if (size > recorded_size || memcmp(bytes, recorded, size) != 0)
		copy_pages(fetcher, tracee, position.address, bytes, size);
	return (struct fetched){
		.position = position,
		.instruction = instruction,
		.pushes_flags = size && size <= 2 && bytes[size - 1] == PUSHF &&
				(size == 1 || bytes[0] == OPERAND_SIZE_PREFIX),
		.reads_clock = reads_clock(bytes, size),
		.is_in_vdso = in_vdso,
		.stack_move =
			position.mode == ptem_64bit
				? stack_move_of(bytes, size, live_size ? live_size : recorded_size)
				: STACK_MOVE_NONE,
	};
}

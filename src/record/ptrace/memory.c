#include "record/ptrace/memory.h"

#include "record/ptrace/descriptor_links.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, MAX_PIECES = 32, ARENA_BYTES = 128 * 1024 };
/* Most strings end within this many bytes. */
enum { USUAL_STRING_BYTES = 256 };

struct piece {
	uint64_t address;
	uint8_t *bytes;
	size_t size;
};

struct tracee_memory {
	pid_t tid;
	enum descriptor_detail detail;
	bool was_denied;
	/* The first `fetched` have been read; the rest are expected. */
	struct piece pieces[MAX_PIECES];
	size_t count, fetched;
	size_t arena_used;
	uint8_t arena[ARENA_BYTES];
};

struct tracee_memory *tracee_memory_create(void)
{
	return g_new0(struct tracee_memory, 1);
}

void tracee_memory_destroy(struct tracee_memory *memory)
{
	g_free(memory);
}

static void forget(struct tracee_memory *memory)
{
	memory->count = memory->fetched = memory->arena_used = 0;
}

void tracee_memory_reset(struct tracee_memory *memory, pid_t tid)
{
	forget(memory);
	memory->tid = tid;
	memory->was_denied = false;
}

bool tracee_memory_was_denied(const struct tracee_memory *memory)
{
	return memory->was_denied;
}

static const struct piece *find(const struct tracee_memory *memory, uint64_t address)
{
	for (size_t i = 0; i < memory->count; i++) {
		if (address - memory->pieces[i].address < memory->pieces[i].size)
			return &memory->pieces[i];
	}
	return NULL;
}

static bool add(struct tracee_memory *memory, uint64_t address, size_t size)
{
	if (memory->count == MAX_PIECES || size > ARENA_BYTES - memory->arena_used)
		return false;
	memory->pieces[memory->count++] =
		(struct piece){ address, memory->arena + memory->arena_used, size };
	memory->arena_used += size;
	return true;
}

void tracee_memory_expect(struct tracee_memory *memory, uint64_t address, size_t size)
{
	if (size && !find(memory, address))
		add(memory, address, size);
}

size_t tracee_memory_peek(pid_t tid, uint64_t address, uint8_t *ret, size_t size)
{
	size_t done = 0;
	while (done < size) {
		size_t skipped = (address + done) % sizeof(long);
		errno = 0;
		long word = ptrace(PTRACE_PEEKTEXT, tid, address + done - skipped, NULL);
		if (errno)
			break;
		size_t piece = MIN(sizeof(word) - skipped, size - done);
		memcpy(ret + done, (const uint8_t *)&word + skipped, piece);
		done += piece;
	}
	return done;
}

/* The kernel stops at the first byte that it cannot read, which empties the later pieces. */
static void fetch(struct tracee_memory *memory)
{
	struct piece *pieces = memory->pieces + memory->fetched;
	size_t count = memory->count - memory->fetched;
	struct iovec remote[MAX_PIECES] = { 0 };
	struct iovec local = { pieces->bytes, 0 };
	for (size_t i = 0; i < count; i++) {
		remote[i] = (struct iovec){ (void *)pieces[i].address, pieces[i].size };
		local.iov_len += pieces[i].size;
	}
	ssize_t result = process_vm_readv(memory->tid, &local, 1, remote, count, 0);
	size_t left = result > 0 ? (size_t)result : 0;
	/* A seccomp filter may allow ptrace but not process_vm_readv. */
	if (result < 0 && (errno == EPERM || errno == ENOSYS)) {
		left = tracee_memory_peek(memory->tid, pieces->address, pieces->bytes,
					  pieces->size);
		memory->was_denied = !left;
	}
	for (size_t i = 0; i < count; i++) {
		pieces[i].size = MIN(pieces[i].size, left);
		left -= pieces[i].size;
	}
	memory->fetched = memory->count;
}

static const struct piece *obtain(struct tracee_memory *memory, uint64_t address)
{
	if (memory->fetched < memory->count)
		fetch(memory);
	const struct piece *piece = find(memory, address);
	if (piece)
		return piece;
	size_t size = PAGE_BYTES - address % PAGE_BYTES;
	if (!add(memory, address, size)) {
		forget(memory);
		add(memory, address, size);
	}
	fetch(memory);
	return find(memory, address);
}

static size_t copy(void *memory, uint64_t address, void *ret, size_t size, bool stops_at_nul)
{
	size_t done = 0;
	while (done < size) {
		const struct piece *piece = obtain(memory, address + done);
		if (!piece)
			break;
		size_t offset = address + done - piece->address;
		size_t count = MIN(size - done, piece->size - offset);
		const uint8_t *from = piece->bytes + offset;
		const uint8_t *nul = stops_at_nul ? memchr(from, '\0', count) : NULL;
		if (nul)
			count = (size_t)(nul - from) + 1;
		memcpy((uint8_t *)ret + done, from, count);
		done += count;
		if (nul)
			break;
	}
	return done;
}

size_t tracee_memory_read(struct tracee_memory *memory, uint64_t address, void *ret, size_t size)
{
	return copy(memory, address, ret, size, false);
}

static size_t read_for_capture(void *memory, uint64_t address, void *ret, size_t size,
			       bool stops_at_nul)
{
	tracee_memory_expect(memory, address, stops_at_nul ? MIN(size, USUAL_STRING_BYTES) : size);
	return copy(memory, address, ret, size, stops_at_nul);
}

static int64_t read_link(void *context, int fd, void *ret, size_t size)
{
	const struct tracee_memory *memory = context;
	return descriptor_link_read(memory->tid, fd, memory->detail, ret, size);
}

struct capture_source tracee_memory_source(struct tracee_memory *memory, uint32_t string_limit,
					   enum descriptor_detail detail)
{
	memory->detail = detail;
	return (struct capture_source){ read_for_capture, detail ? read_link : NULL, memory,
					string_limit };
}

static bool read_whole(void *memory, uint64_t address, void *ret, size_t size)
{
	return tracee_memory_read(memory, address, ret, size) == size;
}

struct user_state tracee_memory_user_state(struct tracee_memory *memory,
					   const struct tracee *tracee,
					   const struct user_regs_struct *registers)
{
	struct user_state user = tracee_user_state(registers);
	user.read = read_whole;
	user.context = memory;
	tracee_memory_reset(memory, tracee->tid);
	return user;
}

bool tracee_memory_fetch(pid_t tid, uint64_t address, void *ret, size_t size)
{
	const struct iovec ours = { ret, size }, theirs = { (void *)address, size };
	return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

bool tracee_memory_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
	const struct iovec ours = { (void *)bytes, size }, theirs = { (void *)address, size };
	return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

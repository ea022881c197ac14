#include "record/engines/translate/shared_memory.h"

#include "record/core/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How soon a wake-up that the tracer may have missed is repeated. */
enum { REPEAT_NS = 200000 };

struct slot {
	struct runtime_thread *state;
	bool is_claimed;
};

struct shared_memory {
	int fd;
	struct runtime_control *control;
	/* Of struct slot. */
	GArray *slots;
	struct tracer *tracer;
	/* The tracer sleeps in waitpid, which no futex ends, so this thread passes wake-ups on. */
	pthread_t waker;
	atomic_bool is_closing;
	/* The list stays out of the program's reach, as that of a robust mutex would not. */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
};

static void futex_wake(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* The kernel marks the control's `tracer` when the calling thread ends, however it does. */
static void hold_robust_futex(struct shared_memory *memory)
{
	memory->robust_entry.next = &memory->robust_head.list;
	memory->robust_head = (struct robust_list_head){
		.list.next = &memory->robust_entry,
		.futex_offset = (long)((uintptr_t)&memory->control->tracer -
				       (uintptr_t)&memory->robust_entry),
	};
	memory->control->tracer = (uint32_t)gettid();
	syscall(SYS_set_robust_list, &memory->robust_head, sizeof(memory->robust_head));
}

static void *pass_wakeups(void *context)
{
	struct shared_memory *memory = context;
	uint32_t *wakeup = &memory->control->wakeup;
	hold_robust_futex(memory);
	for (;;) {
		bool is_new = __atomic_exchange_n(wakeup, 0, __ATOMIC_SEQ_CST);
		if (memory->is_closing)
			return NULL;
		bool may_be_missed = tracer_wake(memory->tracer, is_new);
		syscall(SYS_futex, wakeup, FUTEX_WAIT, 0,
			may_be_missed ? &(struct timespec){ 0, REPEAT_NS } : NULL);
	}
}

static void *map(int fd, uint64_t offset, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	return bytes == MAP_FAILED ? NULL : bytes;
}

static bool start_waker(struct shared_memory *memory)
{
	sigset_t before;
	signals_block_for_thread(&before);
	errno = pthread_create(&memory->waker, NULL, pass_wakeups, memory);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !errno;
}

static void close_memory(struct shared_memory *memory)
{
	for (unsigned i = 0; i < memory->slots->len; i++)
		if (g_array_index(memory->slots, struct slot, i).state)
			munmap(g_array_index(memory->slots, struct slot, i).state,
			       sizeof(struct runtime_thread));
	g_array_unref(memory->slots);
	if (memory->control)
		munmap(memory->control, CONTROL_SIZE);
	if (memory->fd >= 0)
		close(memory->fd);
}

struct shared_memory *shared_memory_open(pid_t tid, int fd, struct tracer *tracer)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", (int)tid, fd);
	struct shared_memory *memory = g_rc_box_new0(struct shared_memory);
	memory->slots = g_array_new(false, true, sizeof(struct slot));
	memory->tracer = tracer;
	memory->fd = open(path, O_RDWR | O_CLOEXEC);
	/* Sealed, so that the program cannot make the tracer fault. */
	if (memory->fd >= 0 && ftruncate(memory->fd, (off_t)slot_offset(SLOTS_MAX)) == 0 &&
	    fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		memory->control = map(memory->fd, 0, CONTROL_SIZE);
	if (memory->control && start_waker(memory))
		return memory;
	int cause = errno;
	close_memory(memory);
	g_rc_box_release(memory);
	errno = cause;
	return NULL;
}

struct shared_memory *shared_memory_ref(struct shared_memory *memory)
{
	return g_rc_box_acquire(memory);
}

static void destroy(void *pointer)
{
	struct shared_memory *memory = pointer;
	memory->is_closing = true;
	/* Again if need be, since a program that runs on could undo the store. */
	struct timespec deadline;
	do {
		__atomic_store_n(&memory->control->wakeup, 1, __ATOMIC_SEQ_CST);
		futex_wake(&memory->control->wakeup);
		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline.tv_sec++;
	} while (pthread_timedjoin_np(memory->waker, NULL, &deadline) == ETIMEDOUT);
	close_memory(memory);
}

void shared_memory_unref(struct shared_memory *memory)
{
	if (memory)
		g_rc_box_release_full(memory, destroy);
}

uint64_t shared_memory_inode(const struct shared_memory *memory)
{
	struct stat status;
	return fstat(memory->fd, &status) == 0 ? status.st_ino : 0;
}

void shared_memory_set_aside(struct shared_memory *memory, uint32_t count)
{
	memset(memory->control->slot_is_used, true, count);
}

struct runtime_thread *shared_memory_claim(struct shared_memory *memory, uint32_t slot)
{
	if (slot >= SLOTS_MAX)
		return NULL;
	g_array_set_size(memory->slots, MAX(memory->slots->len, slot + 1));
	struct slot *own = &g_array_index(memory->slots, struct slot, slot);
	own->state = own->state ?: map(memory->fd, slot_offset(slot), sizeof(*own->state));
	if (own->is_claimed || !own->state)
		return NULL;
	own->is_claimed = true;
	memory->control->slot_is_used[slot] = true;
	memset(own->state->registers, 0,
	       offsetof(struct runtime_thread, captures) - THREAD_REGISTERS);
	own->state->flushed_head = NO_RING_POSITION;
	return own->state;
}

void shared_memory_free(struct shared_memory *memory, uint32_t slot)
{
	if (slot < memory->slots->len)
		g_array_index(memory->slots, struct slot, slot).is_claimed = false;
	if (slot < SLOTS_MAX)
		__atomic_store_n(&memory->control->slot_is_used[slot], false, __ATOMIC_RELEASE);
}

void shared_memory_answer(struct runtime_thread *state)
{
	__atomic_store_n(&state->request, REQUEST_NONE, __ATOMIC_RELEASE);
	futex_wake(&state->request);
}

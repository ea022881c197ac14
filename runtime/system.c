#include "runtime/system.h"

#include <linux/futex.h>
#include <time.h>

enum { UNLOCKED, LOCKED, CONTENDED };
enum { PATIENCE_NS = 50000000, LOCK_SPINS = 200 };

int64_t system_call(int64_t nr, const uint64_t args[SYSCALL_MAX_ARGS])
{
	register uint64_t r10 __asm__("r10") = args[3];
	register uint64_t r8 __asm__("r8") = args[4];
	register uint64_t r9 __asm__("r9") = args[5];
	__asm__ volatile("syscall"
			 : "+a"(nr)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return nr;
}

void futex_wait(uint32_t *word, uint32_t value)
{
	const struct timespec patience = { 0, PATIENCE_NS };
	SYSTEM_CALL(futex, (uintptr_t)word, FUTEX_WAIT, value, (uintptr_t)&patience);
}

void futex_wake(uint32_t *word)
{
	SYSTEM_CALL(futex, (uintptr_t)word, FUTEX_WAKE, 1);
}

static bool try_lock(void)
{
	uint32_t expected = UNLOCKED;
	for (int i = 0; i < LOCK_SPINS; i++, expected = UNLOCKED) {
		if (LOAD(setup()->lock) == UNLOCKED &&
		    __atomic_compare_exchange_n(&setup()->lock, &expected, LOCKED, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
		__builtin_ia32_pause();
	}
	return false;
}

void lock_take(struct runtime_thread *thread)
{
	if (!try_lock())
		while (EXCHANGE(setup()->lock, CONTENDED) != UNLOCKED)
			futex_wait(&setup()->lock, CONTENDED);
	thread->holds_lock = true;
}

void lock_release(struct runtime_thread *thread)
{
	thread->holds_lock = false;
	if (EXCHANGE(setup()->lock, UNLOCKED) == CONTENDED)
		futex_wake(&setup()->lock);
}

/* The compiler calls these by their standard names. None may touch a vector register. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *memcpy(void *to, const void *from, size_t size)
{
	void *start = to;
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
	return start;
}

void *memset(void *to, int byte, size_t size)
{
	void *start = to;
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
	return start;
}

int memcmp(const void *first, const void *second, size_t size)
{
	const volatile uint8_t *a = first, *b = second;
	for (size_t i = 0; i < size; i++)
		if (a[i] != b[i])
			return a[i] - b[i];
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

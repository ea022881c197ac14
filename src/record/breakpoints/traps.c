#include "record/breakpoints/traps.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { INT3 = 0xcc, CODE_KEPT = 16 };

struct trap {
	uint64_t address;
	/* The program's code from there on. */
	uint8_t code[CODE_KEPT];
	bool is_planted;
};

struct traps {
	int memory;
	/* Of struct trap, which begins with its key. */
	GHashTable *table;
};

static bool write_byte(const struct traps *traps, uint64_t address, uint8_t byte)
{
	return pwrite(traps->memory, &byte, 1, (off_t)address) == 1;
}

/* Whether memory holds this trap, and not other code that has been mapped there since. */
static bool is_in_memory(const struct traps *traps, const struct trap *trap)
{
	uint8_t code[CODE_KEPT] = { 0 };
	if (pread(traps->memory, code, sizeof(code), (off_t)trap->address) < 1 || code[0] != INT3)
		return false;
	for (size_t i = 1; i < sizeof(code); i++)
		if (code[i] != trap->code[i] && code[i] != INT3 && trap->code[i] != INT3)
			return false;
	return true;
}

struct traps *traps_create(pid_t tid, const struct traps *parent)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", (int)tid);
	int memory = open(path, O_RDWR | O_CLOEXEC);
	if (memory < 0)
		return NULL;
	struct traps *traps = g_new(struct traps, 1);
	*traps = (struct traps){ memory,
				 g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL) };
	if (!parent)
		return traps;
	/* The parent's traps may have changed since the fork. */
	g_autoptr(GList) inherited = g_hash_table_get_keys(parent->table);
	for (const GList *link = inherited; link; link = link->next) {
		struct trap *trap = g_memdup2(link->data, sizeof(*trap));
		trap->is_planted = is_in_memory(traps, trap);
		g_hash_table_add(traps->table, trap);
	}
	return traps;
}

void traps_destroy(struct traps *traps)
{
	if (!traps)
		return;
	close(traps->memory);
	g_hash_table_unref(traps->table);
	g_free(traps);
}

static bool plant(struct traps *traps, uint64_t address)
{
	const struct trap *known = g_hash_table_lookup(traps->table, &address);
	if (known && known->is_planted && is_in_memory(traps, known))
		return true;
	g_hash_table_remove(traps->table, &address);
	struct trap trap = { .address = address, .is_planted = true };
	if (pread(traps->memory, trap.code, sizeof(trap.code), (off_t)address) < 1 ||
	    trap.code[0] == INT3 || !write_byte(traps, address, INT3))
		return false;
	g_hash_table_add(traps->table, g_memdup2(&trap, sizeof(trap)));
	return true;
}

unsigned traps_set(struct traps *traps, const GArray *addresses)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new(g_int64_hash, g_int64_equal);
	unsigned failures = 0;
	for (unsigned i = 0; i < addresses->len; i++) {
		g_hash_table_add(wanted, &g_array_index(addresses, uint64_t, i));
		failures += !plant(traps, g_array_index(addresses, uint64_t, i));
	}
	g_autoptr(GList) all = g_hash_table_get_keys(traps->table);
	for (const GList *link = all; link; link = link->next) {
		struct trap *trap = link->data;
		if (!trap->is_planted || g_hash_table_contains(wanted, trap))
			continue;
		if (is_in_memory(traps, trap))
			write_byte(traps, trap->address, trap->code[0]);
		trap->is_planted = false;
	}
	return failures;
}

void traps_abandon(const struct traps *traps)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, traps->table);
	for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
		const struct trap *trap = key;
		if (is_in_memory(traps, trap))
			write_byte(traps, trap->address, trap->code[0]);
	}
}

bool traps_is_planted(const struct traps *traps, uint64_t address)
{
	const struct trap *trap = g_hash_table_lookup(traps->table, &address);
	return trap && trap->is_planted;
}

bool traps_was_planted(const struct traps *traps, uint64_t address)
{
	return g_hash_table_contains(traps->table, &address);
}

void traps_unpatch(const struct traps *traps, uint64_t address, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		uint64_t at = address + i;
		const struct trap *trap =
			bytes[i] == INT3 ? g_hash_table_lookup(traps->table, &at) : NULL;
		if (trap && trap->is_planted)
			bytes[i] = trap->code[0];
	}
}

bool traps_covers_syscall(const struct traps *traps, uint64_t address)
{
	const struct trap *trap = g_hash_table_lookup(traps->table, &address);
	return trap && (!memcmp(trap->code, "\x0f\x05", 2) || !memcmp(trap->code, "\xcd\x80", 2));
}

void traps_lift(const struct traps *traps, uint64_t address, bool is_lifted)
{
	const struct trap *trap = g_hash_table_lookup(traps->table, &address);
	if (trap && trap->is_planted)
		write_byte(traps, address, is_lifted ? trap->code[0] : INT3);
}

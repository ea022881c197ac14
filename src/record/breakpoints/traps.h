/* The int3 instructions planted in one address space. Its threads need not be stopped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * For the address space of `tid`, which is a fork of `parent`'s unless that is NULL. NULL if its
 * memory cannot be opened.
 */
struct traps *traps_create(pid_t tid, const struct traps *parent);
/* Leaves the memory as it is. */
void traps_destroy(struct traps *traps);

/* Plants at each of `addresses`, and removes all others. Returns how many could not be planted. */
unsigned traps_set(struct traps *traps, const GArray *addresses);
/* For a crash: removes all from memory, and neither changes nor allocates anything here. */
void traps_abandon(const struct traps *traps);
bool traps_is_planted(const struct traps *traps, uint64_t address);
/* A thread may report a trap after it has been removed. */
bool traps_was_planted(const struct traps *traps, uint64_t address);
/* Replaces our int3s, in a copy of the process's code, with the original bytes. */
void traps_unpatch(const struct traps *traps, uint64_t address, uint8_t *bytes, size_t size);
bool traps_covers_syscall(const struct traps *traps, uint64_t address);
/* Puts the program's own byte back for a moment, and the trap again. */
void traps_lift(const struct traps *traps, uint64_t address, bool is_lifted);

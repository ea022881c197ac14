/* Gives a process its memory back, once the last of its threads has left the cache. */
#pragma once

#include "record/engines/translate/supervisor.h"

/*
 * Has an untranslated thread, which is stopped outside a syscall, unmap the runtime and the shared
 * memory with this inode.
 */
void unloading_start(struct translated_thread *thread, uint64_t inode);
/* For a thread with a slot: whether no other one needs the runtime, and it is safe to remove. */
bool unloading_is_due(const struct supervisor *supervisor, const struct translated_thread *thread);
/* A thread with a slot ends. If it is the last to leave, one that has left does its work. */
void unloading_hand_over(struct supervisor *supervisor, const struct translated_thread *thread);
/* Takes the pause of a thread that was summoned with an `inode_to_unload`. */
void unloading_take_pause(struct supervisor *supervisor, struct translated_thread *thread);
/* An untranslated thread has started a child, which may have got a copy of the runtime. */
void unloading_follow_fork(const struct translated_thread *parent, struct translated_thread *child);

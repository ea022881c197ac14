/* Unwinds threads against the mappings that a sink has seen. A path lasts until the next one. */
#pragma once

#include "record/sink/sink.h"

/* The call path of a syscall's entry. That of an exit is empty. */
const struct call_path *unwinder_walk_syscall(struct sink *sink,
					      const struct observation *observation);
/*
 * Writes the open frames of a thread whose trace starts at its next instruction. `kind` says when
 * a snapshot needs them; BACKLOG_EVENT for always.
 */
const struct call_path *unwinder_add_frames(struct sink *sink, enum backlog_kind kind,
					    struct extension_event event,
					    const struct user_state *user);

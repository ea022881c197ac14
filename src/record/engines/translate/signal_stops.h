/*
 * Delivers signals to translated threads as they would get them untraced: the thread is given the
 * program's own registers, the kernel builds the frame, and the handler is then translated. A
 * signal that comes between two of the program's instructions is held until the thread traps.
 */
#pragma once

#include "record/engines/translate/supervisor.h"

/* Takes a TRACER_SIGNAL or TRACER_PAUSE, before the rings have been read for it. */
void signal_stops_take(struct supervisor *supervisor, struct translated_thread *thread,
		       const struct tracer_stop *stop);

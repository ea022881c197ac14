/* What the engines share that do all their work at ptrace's stops. */
#pragma once

#include "record/breakpoints/crash_detach.h"
#include "record/core/engine.h"
#include "record/ptrace/traced_job.h"

/* An engine's state begins with this struct. */
struct stopping_engine {
	struct traced_job job;
	struct engine_request request;
	struct crash_detach *crash_detach;
};

/* For an engine's `probe`: its state, of `size` bytes that are zeroed beyond this struct. */
void *stopping_engine_create(size_t size, const struct engine_request *request,
			     tracer_handler *take_stop, GError **error);
/* Detaches. The state is then to be freed with g_free. */
void stopping_engine_deinit(struct stopping_engine *engine);

#include "record/engines/stopping_engine.h"

void *stopping_engine_create(size_t size, const struct engine_request *request,
			     tracer_handler *take_stop, GError **error)
{
	g_autofree struct stopping_engine *engine = g_malloc0(size);
	if (!traced_job_init(&engine->job, take_stop, error))
		return NULL;
	engine->request = *request;
	engine->crash_detach = crash_detach_create(engine->job.tracer);
	return g_steal_pointer(&engine);
}

void stopping_engine_deinit(struct stopping_engine *engine)
{
	crash_detach_destroy(engine->crash_detach);
	traced_job_deinit(&engine->job);
}

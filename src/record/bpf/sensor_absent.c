/* For a build without the BPF program. No sensor ever exists, so only the first is called. */
#include "record/bpf/sensor.h"
#include "record/obstacle.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct sensor *sensor_create(const struct engine_request *request, const struct target *target,
			     bool with_stacks, GError **error)
{
	obstacle_set(error, "build it with clang and libbpf", "ptflow was built without BPF");
	return NULL;
}

void sensor_destroy(struct sensor *sensor)
{
}

bool sensor_add_ring(struct sensor *sensor, int cpu, int fd, GError **error)
{
	g_assert_not_reached();
}

void sensor_set_running(struct sensor *sensor, bool running)
{
	g_assert_not_reached();
}

bool sensor_take_loss(struct sensor *sensor, int32_t *tid, struct sensor_loss *ret)
{
	g_assert_not_reached();
}

uint64_t sensor_stray_losses(const struct sensor *sensor)
{
	g_assert_not_reached();
}

uint64_t sensor_skipped_runs(const struct sensor *sensor)
{
	g_assert_not_reached();
}

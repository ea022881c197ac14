/* For a build without the BPF program. No sensor ever exists, so only the first is called. */
#include "record/bpf/sensor.h"
#include "record/obstacle.h"

struct sensor *sensor_create(G_GNUC_UNUSED const struct engine_request *request,
			     G_GNUC_UNUSED const struct target *target,
			     G_GNUC_UNUSED bool with_stacks, GError **error)
{
	obstacle_set(error, "build it with clang and libbpf", "ptflow was built without BPF");
	return NULL;
}

void sensor_destroy(G_GNUC_UNUSED struct sensor *sensor)
{
}

bool sensor_add_ring(G_GNUC_UNUSED struct sensor *sensor, G_GNUC_UNUSED int cpu,
		     G_GNUC_UNUSED int fd, G_GNUC_UNUSED GError **error)
{
	g_assert_not_reached();
}

void sensor_set_running(G_GNUC_UNUSED struct sensor *sensor, G_GNUC_UNUSED bool running)
{
	g_assert_not_reached();
}

bool sensor_take_loss(G_GNUC_UNUSED struct sensor *sensor, G_GNUC_UNUSED int32_t *tid,
		      G_GNUC_UNUSED struct sensor_loss *ret)
{
	g_assert_not_reached();
}

uint64_t sensor_stray_losses(G_GNUC_UNUSED const struct sensor *sensor)
{
	g_assert_not_reached();
}

uint64_t sensor_skipped_runs(G_GNUC_UNUSED const struct sensor *sensor)
{
	g_assert_not_reached();
}

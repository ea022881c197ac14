/* For a build without the BPF program. None ever exists, so only the first is called. */
#include "record/core/error.h"
#include "record/perf/bpf/program.h"

struct syscall_bpf *syscall_bpf_create(G_GNUC_UNUSED const struct engine_request *request,
				       G_GNUC_UNUSED const struct target *target,
				       G_GNUC_UNUSED size_t ring_bytes, GError **error)
{
	obstacle_set(error, "build it with clang and libbpf", "ptflow was built without BPF");
	return NULL;
}

void syscall_bpf_destroy(G_GNUC_UNUSED struct syscall_bpf *bpf)
{
}

const uint8_t *syscall_bpf_ring(G_GNUC_UNUSED const struct syscall_bpf *bpf,
				G_GNUC_UNUSED const struct target *target,
				G_GNUC_UNUSED unsigned index,
				G_GNUC_UNUSED struct syscall_bpf_ring **ret)
{
	g_assert_not_reached();
}

bool syscall_bpf_add_ring(G_GNUC_UNUSED struct syscall_bpf *bpf, G_GNUC_UNUSED int cpu,
			  G_GNUC_UNUSED int fd, G_GNUC_UNUSED GError **error)
{
	g_assert_not_reached();
}

void syscall_bpf_set_running(G_GNUC_UNUSED struct syscall_bpf *bpf, G_GNUC_UNUSED bool running)
{
	g_assert_not_reached();
}

bool syscall_bpf_take_loss(G_GNUC_UNUSED struct syscall_bpf *bpf, G_GNUC_UNUSED int32_t *tid,
			   G_GNUC_UNUSED struct syscall_bpf_loss *ret)
{
	g_assert_not_reached();
}

uint64_t syscall_bpf_stray_losses(G_GNUC_UNUSED const struct syscall_bpf *bpf)
{
	g_assert_not_reached();
}

uint64_t syscall_bpf_skipped_runs(G_GNUC_UNUSED const struct syscall_bpf *bpf)
{
	g_assert_not_reached();
}

int syscall_bpf_alarm_fd(G_GNUC_UNUSED const struct syscall_bpf *bpf)
{
	g_assert_not_reached();
}

void syscall_bpf_clear_alarm(G_GNUC_UNUSED struct syscall_bpf *bpf)
{
	g_assert_not_reached();
}

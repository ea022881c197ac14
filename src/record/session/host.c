#include "record/session/host.h"

#include "perfdata/extension.h"
#include "perfdata/writer_features.h"
#include "record/core/processor.h"
#include "record/trigger/perf_clock.h"

#include <sys/utsname.h>
#include <unistd.h>

static void add_string(struct perfdata_writer *writer, enum perfdata_feature feature,
		       const char *text)
{
	perfdata_writer_add_feature(writer, feature, perfdata_encode_string(text));
}

static void describe_processor(struct perfdata_writer *writer)
{
	perfdata_writer_add_feature(
		writer, PERFDATA_FEATURE_NRCPUS,
		perfdata_encode_cpu_counts((uint32_t)sysconf(_SC_NPROCESSORS_CONF),
					   (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)));
	struct processor processor;
	processor_read(&processor);
	if (!*processor.vendor)
		return;
	g_autofree char *cpuid = g_strdup_printf("%s,%u,%u,%u", processor.vendor, processor.family,
						 processor.model, processor.stepping);
	add_string(writer, PERFDATA_FEATURE_CPUID, cpuid);
	add_string(writer, PERFDATA_FEATURE_CPUDESC, processor.name);
}

void host_describe(struct perfdata_writer *writer, char *const *argv)
{
	struct utsname system;
	if (uname(&system) == 0) {
		add_string(writer, PERFDATA_FEATURE_HOSTNAME, system.nodename);
		add_string(writer, PERFDATA_FEATURE_OSRELEASE, system.release);
		add_string(writer, PERFDATA_FEATURE_ARCH, system.machine);
	}
	add_string(writer, PERFDATA_FEATURE_VERSION, "ptflow " PTFLOW_VERSION);
	describe_processor(writer);
	if (argv)
		perfdata_writer_add_feature(writer, PERFDATA_FEATURE_CMDLINE,
					    perfdata_encode_cmdline(argv));
}

void host_save_start(struct perfdata_writer *writer, const struct engine *engine)
{
	struct extension_start start;
	if (!engine_clock_read(engine, &start.time))
		return;
	start.since_1970 = (uint64_t)g_get_real_time() * 1000;
	perfdata_writer_add_extension(writer, EXTENSION_START, 0, &start, sizeof(start));
}

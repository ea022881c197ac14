#include "record/engines/pt/pt_diagnosis.h"

#include "record/core/error.h"

bool pt_diagnose_absence(const struct processor *processor, GError **error)
{
	static const char other_machine[] = "use an Intel processor, Broadwell or later";
	if (!*processor->vendor)
		return obstacle_set(error, "check that /sys and /proc are mounted",
				    "the kernel has no intel_pt PMU");
	if (g_str_equal(processor->vendor, "AuthenticAMD"))
		return obstacle_set(error, other_machine, "this is an AMD processor");
	if (!g_str_equal(processor->vendor, "GenuineIntel"))
		return obstacle_set(error, other_machine, "this is a %s processor",
				    processor->vendor);
	if (processor->has_pt)
		return obstacle_set(error,
				    "check that /sys is mounted, then: sudo dmesg | grep intel_pt",
				    "the processor has it, but the kernel has no intel_pt PMU");
	if (processor->is_guest)
		return obstacle_set(error, "run on the host, or on a bare-metal instance",
				    "this is a virtual machine, and its hypervisor hides PT");
	return obstacle_set(error, other_machine, "this Intel processor lacks it");
}

bool pt_diagnose_silence(const struct sink_counts *counts, GError **error)
{
	if (counts->partial)
		return obstacle_set(error,
				    "stop the virtual machines, then: sudo modprobe -r kvm_intel",
				    "this processor cannot trace while VT-x is in use");
	if (counts->trace_bytes)
		return obstacle_set(error, NULL, "the trace has no synchronisation point");
	if (counts->truncated)
		return obstacle_set(error, "enlarge it with -m", "the AUX ring had no room");
	if (!counts->trace_starts)
		return obstacle_set(error, NULL, "the event opens but tracing never starts");
	return obstacle_set(error, "if a hypervisor is running, stop it",
			    "the event opens but records nothing");
}

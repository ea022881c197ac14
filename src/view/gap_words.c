#include "view/gap_words.h"

#include <inttypes.h>

enum { MAX_PROBLEMS_LISTED = 10, FREQUENT_OVERFLOWS = 3, COARSE_MTC_PERIOD = 9 };

#define FIND_CODE "give --symfs DIR, a folder that holds the recorded files under their own paths"
#define DUMP_CODE \
	"for generated code, have the runtime write a jitdump (see docs/names-and-stacks.md)"

static const struct {
	const char *name, *meaning, *remedy;
} reasons[GAP_REASONS] = {
	[GAP_OVERFLOW] = { "overflow", "the processor dropped trace", NULL },
	[GAP_LOST] = { "lost", "trace was dropped while recording",
		       "record with larger rings (-m)" },
	[GAP_NO_CODE] = { "no-code", "no code is on record at this address", FIND_CODE },
	[GAP_BUILD_ID] = { "build-id", "the file differs from the one that ran", FIND_CODE },
	[GAP_MISMATCH] = { "mismatch", "the trace and the code disagree",
			   "the code changed as it ran, or the file is not the one that ran" },
	[GAP_BAD_PACKET] = { "bad-packet", "the trace is damaged", NULL },
	[GAP_HIDDEN] = { "hidden",
			 "traced no further: the kernel hides a program that changes user or gains "
			 "privileges",
			 "record as root, with --engine=ptrace" },
	[GAP_UNSTEPPED] = { "unstepped", "some instructions could not be stepped", NULL },
	[GAP_UNTRANSLATED] = { "untranslated", "only syscalls are traced from here on",
			       "--engine=step can follow such code, slowly" },
	[GAP_SNAPSHOT] = { "snapshot", "no snapshot holds what ran here", NULL },
	[GAP_UNPLACED] = { "unplaced", "the trace's clock cannot tell which thread ran here",
			   "record with --timing=normal, or with perf's mtc term" },
	[GAP_CUT] = { "cut", "the file ends, and may lack what ran on this processor", NULL },
	[GAP_LIMIT] = { "limit", "the rest is not read", "record less at a time" },
	[GAP_VMX] = { "vmx", "VT-x was on, and this processor cannot trace then",
		      "stop virtual machines and unload kvm_intel while recording" },
};

const char *gap_reason_name(enum gap_reason reason)
{
	return reasons[reason].name;
}

void gap_append_description(const struct gap *gap, GString *out)
{
	g_string_append_printf(out, "%s: ", reasons[gap->reason].name);
	if (gap->extent == GAP_IN_TRACE || gap->reason == GAP_SNAPSHOT)
		g_string_append(out, gap->problem ? gap->problem : reasons[gap->reason].meaning);
	else
		g_string_append_printf(out, "%" PRIu64 " record%s%s dropped while recording",
				       gap->records, gap->records == 1 ? "" : "s",
				       gap->extent == GAP_IN_THREAD_RECORDS ? " of this thread"
									    : "");
	if (gap->address)
		g_string_append_printf(out, " (0x%" PRIx64 ")", gap->address);
}

/* Of the settings that the recording did not use, the one that saves the most trace. */
static const char *overflow_remedy(const struct timeline_facts *facts)
{
	if (facts->has_cycles)
		return "cycle counts multiply the trace: record with --timing=normal, without cyc";
	if (!facts->compresses_returns && !facts->is_filtered)
		return "full return addresses enlarge the trace: record without noretcomp";
	if (facts->tick && facts->mtc_period < COARSE_MTC_PERIOD)
		return "record with --timing=coarse, or trace less code with --filter";
	return facts->is_filtered ? "narrow the ranges of --filter"
				  : "trace less code with --filter";
}

static const char *find_remedy(size_t reason, const struct gap_totals *totals,
			       const struct timeline_facts *facts)
{
	uint64_t count = totals->counts[reason];
	if (reason == GAP_OVERFLOW && count >= FREQUENT_OVERFLOWS)
		return overflow_remedy(facts);
	if (reason == GAP_NO_CODE && totals->anonymous)
		return totals->anonymous == count ? DUMP_CODE : FIND_CODE "; " DUMP_CODE;
	return reasons[reason].remedy;
}

GPtrArray *gap_totals_summarise(const struct gap_totals *totals, const struct timeline_facts *facts)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	for (size_t reason = 0; reason < GAP_REASONS; reason++) {
		uint64_t count = totals->counts[reason];
		if (!count)
			continue;
		GString *line = g_string_new(NULL);
		g_string_printf(line, "%" PRIu64 " gap%s: %s", count, count == 1 ? "" : "s",
				reasons[reason].name);
		if (reason == GAP_LOST && totals->lost_records)
			g_string_append_printf(line, " (%" PRIu64 " records)",
					       totals->lost_records);
		const char *remedy = find_remedy(reason, totals, facts);
		if (remedy)
			g_string_append_printf(line, "; %s", remedy);
		g_ptr_array_add(lines, g_string_free(line, false));
	}
	guint problems = totals->problems ? totals->problems->len : 0;
	for (guint i = 0; i < MIN(problems, MAX_PROBLEMS_LISTED); i++)
		g_ptr_array_add(lines, g_strconcat("  ", totals->problems->pdata[i], NULL));
	if (problems > MAX_PROBLEMS_LISTED)
		g_ptr_array_add(lines,
				g_strdup_printf("  and %u more", problems - MAX_PROBLEMS_LISTED));
	return lines;
}

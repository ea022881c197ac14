#include "flow/gap_totals.h"

void gap_totals_add(struct gap_totals *totals, const struct gap *gap)
{
	totals->counts[gap->reason]++;
	totals->lost_records += gap->records;
	totals->anonymous += gap->is_anonymous;
	if (!gap->problem)
		return;
	if (!totals->problems)
		totals->problems = g_ptr_array_new();
	if (!g_ptr_array_find(totals->problems, gap->problem, NULL))
		g_ptr_array_add(totals->problems, (void *)gap->problem);
}

void gap_totals_deinit(struct gap_totals *totals)
{
	g_clear_pointer(&totals->problems, g_ptr_array_unref);
}

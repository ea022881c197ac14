#include "view/export/profile.h"

static void add_notes(const struct call_tree *tree, const struct export_job *job)
{
	enum weight weight = tree->options.weight;
	const char *detail = "";
	if (weight == WEIGHT_TIME || weight == WEIGHT_SYSCALL_TIME)
		detail = ", in nanoseconds";
	else if (!job->facts->has_branches)
		detail = ", of syscalls only: the recording has no others";
	g_ptr_array_add(job->notes,
			g_strdup_printf("the weight is %s%s", weight_name(weight), detail));
	if (!tree->root.total)
		g_ptr_array_add(job->notes, g_strdup("nothing that was selected has any weight"));
	if (tree->is_full)
		g_ptr_array_add(
			job->notes,
			g_strdup_printf(
				"call paths beyond the first %d count towards their callers; "
				"--from or --depth would leave fewer",
				CALL_TREE_MAX_PATHS));
}

struct call_tree *profile_create(const struct export_job *job)
{
	struct call_tree *tree = call_tree_create(&(struct call_tree_options){
		.weight = job->weighs_calls ? WEIGHT_CALLS : weight_of(job->facts),
		.names_threads = true,
		.separates_sites = true,
	});
	struct flow_batch batch = { 0 };
	while (flow_next(job->flow, &batch))
		call_tree_add(tree, batch.events, batch.count);
	flow_batch_deinit(&batch);
	call_tree_finish(tree, ORDER_BY_NAME);
	add_notes(tree, job);
	return tree;
}

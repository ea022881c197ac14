#include "view/fold.h"

#include "view/path_fold.h"
#include "view/repeat_fold.h"
#include "view/runtime_fold.h"
#include "view/start_up_fold.h"

/* The stages, in order. Each may be NULL. */
struct fold {
	struct runtime_code code;
	struct start_up_fold *start_up;
	struct runtime_fold *runtime;
	struct path_fold *paths;
	struct repeat_fold *repeats;
};

/* Whether the filter may be looking for something in a start-up, or have removed its end. */
static bool searches_start_up(const struct flow_filter *filter)
{
	return flow_filter_seeks_syscalls(filter) || filter->slower || filter->libraries ||
	       filter->skipped || filter->last || filter->start_time || filter->end_time;
}

struct fold *fold_create(const struct flow_filter *filter, const struct view_context *context)
{
	const struct timeline_facts *facts = context->facts;
	struct fold *fold = g_new0(struct fold, 1);
	runtime_code_init(&fold->code, filter->from);
	if (!searches_start_up(filter))
		fold->start_up = start_up_fold_create(&fold->code);
	/* Where calls are timed, --slower may have found one inside a runtime. */
	if (!filter->libraries && !(filter->slower && facts->has_branches))
		fold->runtime = runtime_fold_create(&fold->code);
	if (context->shows_paths)
		fold->paths = path_fold_create(filter->hides_syscalls);
	if (!filter->slower)
		fold->repeats = repeat_fold_create(facts, !context->hides_time);
	return fold;
}

void fold_destroy(struct fold *fold)
{
	if (!fold)
		return;
	repeat_fold_destroy(fold->repeats);
	path_fold_destroy(fold->paths);
	runtime_fold_destroy(fold->runtime);
	start_up_fold_destroy(fold->start_up);
	runtime_code_deinit(&fold->code);
	g_free(fold);
}

void fold_apply(struct fold *fold, struct flow_batch *batch, bool is_last)
{
	bool has_news = batch->count;
	batch->is_urgent |= is_last;
	if (fold->start_up)
		start_up_fold_apply(fold->start_up, batch, is_last);
	if (fold->runtime)
		runtime_fold_apply(fold->runtime, batch);
	if (fold->paths)
		path_fold_apply(fold->paths, batch);
	if (fold->repeats)
		repeat_fold_apply(fold->repeats, batch, has_news);
}

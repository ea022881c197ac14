/* Runs a view over a whole flow: batches are formatted by the pool, and written in order. */
#pragma once

#include "view/view.h"

struct print_job {
	const struct view *view;
	/* For the first batch. */
	struct view_context context;
	/* The flow's filter if the output is to be folded, or else NULL. */
	const struct flow_filter *folds_under;
	struct task_pool *pool;
	int fd;
};

/* These return 0, or the errno of the write that failed. */
int print_flow(struct flow *flow, const struct print_job *job);
int write_text(int fd, const GString *text);

/* NULL if the job does not fold. */
struct fold *print_job_create_fold(const struct print_job *job);

/* The ways of recording that `ptflow doctor` tries, taken from the list of engines. */
#pragma once

#include "record/core/engine.h"

struct doctor_trial {
	/* NULL for the automatic choice. */
	const struct engine *engine;
	struct engine_trial how;
};

/* Of struct doctor_trial, in the order of the engines. */
GArray *doctor_list_trials(void);

/* Splits the error of a trial's record_run(). The caller frees both; there may be no remedy. */
void doctor_explain(const struct doctor_trial *trial, const GError *error, char **cause_ret,
		    char **remedy_ret);

/* The ways of recording that `ptflow doctor` tries, taken from the list of engines. */
#pragma once

#include "record/record.h"

enum doctor_target {
	DOCTOR_COMMAND,
	/* A running child of the recorder, which spares a slow engine the dynamic loader. */
	DOCTOR_CHILD,
	/* A process that the recorder has not started, which is where Yama draws its line. */
	DOCTOR_STRANGER,
};

struct doctor_trial {
	/* The engine's name, and what sets the trial apart from its others. */
	char label[32];
	enum record_engine engine;
	enum record_bpf bpf;
	enum doctor_target target;
};

/* Of struct doctor_trial, in the order of the engines. */
GArray *doctor_list_trials(void);

bool doctor_engine_records_calls(enum record_engine engine);

/* Splits the error of a trial's record_run(). The caller frees both; there may be no remedy. */
void doctor_explain(const struct doctor_trial *trial, const GError *error, char **cause_ret,
		    char **remedy_ret);

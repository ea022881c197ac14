/* One trial of `ptflow doctor`: records the self-test in a child process, and checks the result. */
#pragma once

#include "record/session/doctor.h"

struct finding {
	bool works;
	/* The engine that was taken; NULL if none was. */
	const struct engine *engine;
	/* If it does not work. The remedy may be empty. */
	char *cause, *remedy;
	/* What the recording lacked; NULL-terminated. */
	char **notes;
};

void finding_deinit(struct finding *finding);
typedef struct finding Finding;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finding, finding_deinit)

/* Survives whatever befalls the recorder, such as a seccomp filter that kills. */
void trial_run(const struct doctor_trial *trial, struct finding *ret);

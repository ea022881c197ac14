/* `ptflow doctor`: which engines work here, and what would mend the others. */
#include "base/printable.h"
#include "cli/flags.h"
#include "cli/self_test.h"
#include "cli/trial.h"

#include <signal.h>
#include <stdio.h>

static const struct usage usage = {
	.command = "ptflow doctor",
	.synopsis = "Usage: ptflow doctor\n"
		    "\n"
		    "Records a known call sequence with each engine, and checks the result.\n"
		    "For an engine that fails it prints the cause, and what would mend it.\n"
		    "It changes nothing. The exit status is 0 if some engine works.\n",
	.examples = "  ptflow doctor        # what works for you\n"
		    "  sudo ptflow doctor   # what works on this machine\n",
};

static void print_row(const char *label, const char *verdict, const char *prefix, const char *text)
{
	g_autofree char *printable = printable_copy(text);
	printf("%-17s %-6s %s%s\n", label, verdict, prefix, printable);
	fflush(stdout);
}

static void print_finding(const struct doctor_trial *trial, const struct finding *finding)
{
	g_autofree char *label = g_strconcat(trial->engine->name, trial->how.suffix, NULL);
	if (!finding->works)
		print_row(label, "no", "", finding->cause);
	else if (finding->engine->traits.sees_every_call)
		print_row(label, "yes", "", "saw each call and return, and the syscall");
	else
		print_row(label, "yes", "", "saw the syscall under its call path");
	if (*finding->remedy)
		print_row("", "", "fix: ", finding->remedy);
	for (char **note = finding->notes; *note; note++)
		print_row("", "", "note: ", *note);
}

static void print_automatic_choice(void)
{
	g_auto(Finding) finding = { 0 };
	trial_run(&(struct doctor_trial){ 0 }, &finding);

	if (finding.works) {
		printf("\nauto takes %s.\n", finding.engine->name);
	} else if (finding.engine) {
		printf("\nauto takes %s, which fails; choose another with --engine.\n",
		       finding.engine->name);
	} else {
		g_autofree char *cause = printable_copy(finding.cause);
		printf("\nauto fails: %s.\n", cause);
	}
}

int command_doctor(const struct invocation *invocation)
{
	if (invocation->count == 2 && g_str_equal(invocation->arguments[1], SELF_TEST_FLAG))
		self_test_run();
	const struct flag_group groups[] = { { 0 } };
	char **operands;
	int status = flags_parse(invocation, &usage, groups, &operands);
	if (status != FLAGS_PARSED)
		return status;
	if (operands[0])
		return usage_error(&usage, "unexpected argument '%s'", operands[0]);

	/* If it was inherited as ignored, no child could be waited for. */
	signal(SIGCHLD, SIG_DFL);
	g_autoptr(GArray) trials = doctor_list_trials();
	bool any_works = false;
	print_row("ENGINE", "WORKS", "", "DETAIL");
	for (guint i = 0; i < trials->len; i++) {
		const struct doctor_trial *trial = &g_array_index(trials, struct doctor_trial, i);
		g_auto(Finding) finding = { 0 };
		trial_run(trial, &finding);
		print_finding(trial, &finding);
		any_works |= finding.works;
	}
	print_automatic_choice();
	return finish_output() && any_works ? 0 : EXIT_FAILED;
}

/* Ends ptflow with an explanation and EXIT_FAILED when memory runs out, in whichever thread. */
#pragma once

/*
 * Call it first. A failed allocation becomes SIGABRT, so a crash handler that is installed later,
 * and then restores this one, can set traced programs free before the exit.
 */
void explain_out_of_memory(void);

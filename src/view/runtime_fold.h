/*
 * Leaves out the calls that the language runtimes make within themselves, and their frames around
 * main and a thread's function. Syscalls and calls back into the program stay.
 */
#pragma once

#include "view/runtime_code.h"

/* Borrows `code`. */
struct runtime_fold *runtime_fold_create(struct runtime_code *code);
void runtime_fold_destroy(struct runtime_fold *fold);
/* Depths become the number of shown frames. */
void runtime_fold_apply(struct runtime_fold *fold, struct flow_batch *batch);

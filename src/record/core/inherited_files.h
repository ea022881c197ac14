/* The descriptors that ptflow has only for the command's sake. Others may await their closing. */
#pragma once

#include "record/core/options.h"

/* Of int. Call it before the recorder opens anything. Without a command it is empty. */
GArray *inherited_files_list(const struct record_options *options);
/* Closes them. Standard input and output become /dev/null. */
void inherited_files_release(const GArray *files);

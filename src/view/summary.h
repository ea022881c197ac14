/* What a recording holds and needs, for `ptflow info`. No trace is decoded for it. */
#pragma once

#include "timeline/first_pass.h"

#include <stdio.h>

/* `first_pass` has been run over the file and the modules. Searches for each mapped binary. */
void summary_print(FILE *out, const struct perfdata_file *file, const struct first_pass *first_pass,
		   const struct modules *modules);

/* What a recording holds and needs, for `ptflow info`. No trace is decoded for it. */
#pragma once

#include "timeline/survey.h"

#include <stdio.h>

/* `survey` has been run over the file and the modules. Searches for each mapped binary. */
void summary_print(FILE *out, struct perfdata_file *file, const struct survey *survey,
		   const struct modules *modules);

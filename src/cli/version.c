#include "cli/version.h"

#include <intel-pt.h>
#include <stdio.h>

void version_print(void)
{
	struct pt_version libipt = pt_library_version();
	printf("ptflow %s\n", PTFLOW_VERSION);
	printf("libipt %u.%u.%u\n", libipt.major, libipt.minor, libipt.patch);
	printf("features: %s\n", PTFLOW_FEATURES);
}

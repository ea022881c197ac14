/* Tasks are read and written through /proc by id, so its ids must be the ones that ptflow uses. */
#pragma once

#include "record/core/error.h"

/* An obstacle if /proc/PID could be another process than PID, here or in a child. */
bool proc_check_namespace(GError **error);

/* Copies of the running kernel's vDSO images. Each gives NULL if there is none to be had. */
#pragma once

#include "perfdata/mmap2_record.h"

#include <glib.h>

GBytes *vdso_copy_64(void);
/* From the process that made `mapping`, or if that has gone, from a short-lived child of ours. */
GBytes *vdso_copy_32(const struct mmap2_record *mapping);

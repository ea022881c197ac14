/* Names the reason when Intel PT is missing or silent. Both set an obstacle and return false. */
#pragma once

#include "record/intake/intake.h"
#include "record/processor.h"

/* The kernel offers no intel_pt PMU. */
bool pt_diagnose_absence(const struct processor *processor, GError **error);
/* The event opened, but gave no usable trace. */
bool pt_diagnose_silence(const struct intake_counts *counts, GError **error);

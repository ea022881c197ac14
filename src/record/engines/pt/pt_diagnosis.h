/* Names the reason when Intel PT is missing or silent. Both set an obstacle and return false. */
#pragma once

#include "record/core/processor.h"
#include "record/sink/sink.h"

/* The kernel offers no intel_pt PMU. */
bool pt_diagnose_absence(const struct processor *processor, GError **error);
/* The event opened, but gave no usable trace. */
bool pt_diagnose_silence(const struct sink_counts *counts, GError **error);

/* Decodes a period with libipt's block decoder, whatever it holds. */
#pragma once

#include "decoder/period.h"
#include "decoder/report.h"

struct reference;

struct reference *reference_create(const struct trace_config *config);
void reference_destroy(struct reference *reference);

/* The period's header must be valid. */
void reference_decode(struct reference *reference, const struct period *period,
		      struct report *report);

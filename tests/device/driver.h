/* The PT driver and the processor behind it: how packets get into an event's AUX ring. */
#pragma once

#include "event.h"
#include "scenario.h"

/* The processor emits one packet. Nothing is written if the event is off or `vmx_on`. */
void driver_emit(const struct scenario *scenario, struct event *event, const uint8_t *packet,
		 size_t size, bool vmx_on);

/* The event is taken off its processor: the head moves and an AUX record says why. */
void driver_stop(struct event *event);

/* Whether the trace so far ends as it would after an interrupt, which is how a disable arrives. */
bool driver_can_be_interrupted(const struct event *event);

void driver_enable(struct event *event);

/* Emits the little that the recorder would trace of itself between an enable and a disable. */
void driver_trace_probe(const struct scenario *scenario, struct event *event);

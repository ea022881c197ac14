/* Gathers the turns of each loop under one node, a NODE_RUN. */
#pragma once

#include "view/browse/outline.h"

/* For a lane that has been loaded, and not yet browsed. False if there is no room. */
bool lane_merge_repeats(struct lane *lane, const struct timeline_facts *facts);

/* The first processor that /proc/cpuinfo lists. What it does not say is empty or zero. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct processor {
	char vendor[16];
	char name[64];
	unsigned family, model, stepping;
	bool has_pt;
	bool is_guest;
};

void processor_read(struct processor *ret);
void processor_parse(FILE *cpuinfo, struct processor *ret);

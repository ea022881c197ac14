/* A recording's times as the time of day, for -tt and -ttt. */
#pragma once

#include <stdint.h>

enum wall_style { WALL_NONE, WALL_DAY, WALL_UNIX };

struct wall_time {
	enum wall_style style;
	/* Added to a time of the recording, modulo 2^64, gives nanoseconds since 1970. */
	uint64_t offset;
};

/* Puts `14:03:59.000250` in the local zone, or `1700000000.000250`: at most 18 bytes. */
char *put_wall_time(char *at, const struct wall_time *wall, uint64_t time);

/* The columns that it takes in this era. */
static inline unsigned wall_time_width(const struct wall_time *wall)
{
	return wall->style == WALL_DAY ? 15 : 17;
}

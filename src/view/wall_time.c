#include "view/wall_time.h"

#include "view/text.h"

#include <time.h>

char *put_wall_time(char *at, const struct wall_time *wall, uint64_t time)
{
	uint64_t since_1970 = time + wall->offset;
	if (wall->style == WALL_UNIX)
		return put_seconds(at, since_1970, 0);
	time_t seconds = (time_t)(since_1970 / 1000000000);
	struct tm local = { 0 };
	localtime_r(&seconds, &local);
	at = put_string(put_padded(at, (uint64_t)local.tm_hour, 2, '0'), ":");
	at = put_string(put_padded(at, (uint64_t)local.tm_min, 2, '0'), ":");
	at = put_string(put_padded(at, (uint64_t)local.tm_sec, 2, '0'), ".");
	return put_padded(at, since_1970 / 1000 % 1000000, 6, '0');
}

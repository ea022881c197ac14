#include "filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel takes a mapping that merely touches the range, which is then empty. */
static bool touches(const struct address_range *range, const char *path, uint64_t offset,
		    uint64_t size)
{
	struct stat status;
	return stat(path, &status) == 0 && status.st_ino == range->inode &&
	       range->offset <= offset + size && range->offset + range->size >= offset;
}

static bool overlaps(const struct address_range *range, uint64_t offset, uint64_t size)
{
	return range->offset < offset + size && range->offset + range->size > offset;
}

static bool first_match_is_code(const struct address_range *range, FILE *maps)
{
	char line[4096];
	rewind(maps);
	while (fgets(line, sizeof(line), maps)) {
		line[strcspn(line, "\n")] = 0;
		char *field;
		uint64_t start = strtoul(line, &field, 16);
		uint64_t size = strtoul(field + 1, &field, 16) - start;
		uint64_t offset = strtoul(field + strlen(" r-xp"), NULL, 16);
		const char *path = strchr(field, '/');
		if (path && touches(range, path, offset, size))
			return field[3] == 'x' && overlaps(range, offset, size);
	}
	return false;
}

void filters_apply_to_task(struct address_filters *filters, int pid)
{
	char name[64];
	(void)snprintf(name, sizeof(name), "/proc/%d/maps", pid);
	FILE *maps = fopen(name, "re");
	if (!maps)
		return;
	for (int i = 0; i < filters->count; i++)
		filters->cover_code |= first_match_is_code(&filters->ranges[i], maps);
	(void)fclose(maps);
}

void filters_note_mapping(struct address_filters *filters, const char *path, uint64_t offset,
			  uint64_t size)
{
	for (int i = 0; i < filters->count; i++)
		filters->cover_code |= touches(&filters->ranges[i], path, offset, size) &&
				       overlaps(&filters->ranges[i], offset, size);
}

bool filters_hide_everything(const struct address_filters *filters)
{
	return filters->count && !filters->cover_code;
}

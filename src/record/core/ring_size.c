#include "record/core/ring_size.h"

#include "record/core/byte_size.h"
#include "record/core/error.h"

#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE (4 * KIB)
#define SIZE_LIMIT (2048 * MIB)
/* The driver wants two pages for a streaming ring. */
#define AUX_MIN (2 * PAGE)
#define SHRUNK_MIN (16 * KIB)

static bool parse_size(const char *text, size_t minimum, size_t *ret)
{
	uint64_t bytes;
	if (!byte_size_parse(text, PAGE, SIZE_LIMIT, &bytes) || !bytes)
		return false;
	*ret = minimum;
	while (*ret < bytes)
		*ret *= 2;
	return true;
}

bool ring_sizes_parse(const char *text, struct ring_sizes *ret, GError **error)
{
	*ret = (struct ring_sizes){ 0 };
	const char *comma = strchr(text, ',');
	g_autofree char *data = g_strndup(text, strcspn(text, ","));
	if (((comma && !*g_strstrip(data)) || parse_size(data, PAGE, &ret->data)) &&
	    (!comma || parse_size(comma + 1, AUX_MIN, &ret->aux)))
		return true;
	return record_reject(
		error,
		"bad ring size '%s'; give DATA, DATA,AUX or ,AUX, each as a number of pages "
		"or a size such as 4M, up to 2G",
		text);
}

/* The largest ring within the bounds that keeps all of them within `budget`. */
static size_t share(size_t budget, unsigned ring_count, size_t minimum, size_t maximum)
{
	size_t size = maximum;
	while (size > minimum && size * ring_count > budget)
		size /= 2;
	return size;
}

struct ring_sizes ring_sizes_choose(struct ring_sizes wish, unsigned ring_count, bool with_aux)
{
	struct ring_sizes sizes = { 0 };
	sizes.data = wish.data ? wish.data : share(128 * MIB, ring_count, 2 * MIB, 16 * MIB);
	if (with_aux)
		sizes.aux = wish.aux ? wish.aux : share(256 * MIB, ring_count, 4 * MIB, 32 * MIB);
	/* Nothing stops root from pinning all memory, and the kernel then kills to find more. */
	size_t ceiling = (size_t)sysconf(_SC_PHYS_PAGES) / 4 * PAGE;
	while ((sizes.data + sizes.aux) * ring_count > ceiling && ring_sizes_shrink(&sizes))
		continue;
	return sizes;
}

struct ring_sizes ring_sizes_for_stacks(struct ring_sizes wish, unsigned ring_count)
{
	if (!wish.data)
		wish.data = share(256 * MIB, ring_count, 4 * MIB, 32 * MIB);
	return ring_sizes_choose(wish, ring_count, false);
}

/*
 * A busy processor fills 4 MiB in about 30 ms, which must outlast a late wake-up of the recorder.
 * But each snapshot saves every ring whole, and the trace is off while it is copied.
 */
struct ring_sizes ring_sizes_for_snapshots(struct ring_sizes wish, unsigned ring_count)
{
	if (!wish.aux)
		wish.aux = share(128 * MIB, ring_count, 4 * MIB, 16 * MIB);
	struct ring_sizes sizes = ring_sizes_choose(wish, ring_count, true);
	sizes.overwrites = true;
	return sizes;
}

struct ring_sizes ring_sizes_for_sideband(struct ring_sizes asked, unsigned ring_count)
{
	struct ring_sizes wish = { .data = share(16 * MIB, ring_count, 512 * KIB, MIB) };
	wish.data = MAX(wish.data, asked.data / SIDEBAND_RING_SHARE);
	return ring_sizes_choose(wish, ring_count, false);
}

bool ring_sizes_shrink(struct ring_sizes *sizes)
{
	/* Trace fills its ring much faster than records do, so it never gets the smaller. */
	bool data_first = sizes->data > SHRUNK_MIN && sizes->data * 2 > sizes->aux;
	size_t *size = data_first ? &sizes->data : &sizes->aux;
	if (*size <= SHRUNK_MIN)
		return false;
	*size /= 2;
	return true;
}

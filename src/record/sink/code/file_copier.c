#include "record/sink/code/file_copier.h"

#include "base/crash_stack.h"
#include "record/core/signals.h"

#include "perfdata/saved_files.h"
#include "record/sink/code/code_files.h"
#include "symbols/debugfile.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

/* Writing this much takes a few milliseconds. */
enum { COLLECT_SIZE = 4 << 20, COMPRESSION_LEVEL = 3 };

struct request {
	struct held_file *file; /* NULL ends the thread */
	unsigned steps;
};

/* An extension record to be written or, without a payload, the end of a request. */
struct result {
	enum extension_kind kind;
	uint32_t key;
	GBytes *payload;
};

struct file_copier {
	struct perfdata_writer *writer;
	GAsyncQueue *requests, *results;
	unsigned unfinished;
	pthread_t thread;
	bool has_thread;
};

/* ThreadSanitizer cannot see a GAsyncQueue's lock, so it is told of each item that passes. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

static void *sent(void *item)
{
	__tsan_release(item);
	return item;
}

static void *received(void *item)
{
	if (item)
		__tsan_acquire(item);
	return item;
}
#else
#define sent(item) (item)
#define received(item) (item)
#endif

/* Read, not mapped: a file may be truncated at any moment. */
bool held_file_read(struct held_file *file)
{
	if (file->contents || file->fd < 0)
		return file->contents;
	size_t size = (size_t)file->status.st_size;
	g_autofree uint8_t *bytes = g_try_malloc(size);
	for (size_t done = 0; bytes && done < size;) {
		ssize_t count = pread(file->fd, bytes + done, size - done, (off_t)done);
		if (count <= 0)
			return false;
		done += (size_t)count;
	}
	struct stat now;
	if (bytes && !fstat(file->fd, &now) && file_is_unchanged(&file->status, &now))
		file->contents = g_bytes_new_take(g_steal_pointer(&bytes), size);
	return file->contents;
}

void held_file_release(struct held_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
	g_clear_pointer(&file->contents, g_bytes_unref);
}

/* Takes `payload`. */
static void deliver(struct file_copier *copier, enum extension_kind kind, uint32_t key,
		    GBytes *payload)
{
	const struct result result = { kind, key, payload };
	g_async_queue_push(copier->results, sent(g_memdup2(&result, sizeof(result))));
}

static void pack(struct file_copier *copier, uint32_t number, enum extension_file_part part,
		 const uint8_t *bytes, size_t size)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	if (!zstd)
		return;
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	struct extension_file_piece piece = { .file_size = size, .part = part };
	size_t room = ZSTD_compressBound(EXTENSION_FILE_PIECE_SIZE);
	g_autofree uint8_t *payload = g_malloc(sizeof(piece) + room);
	for (size_t done = 0; done < size; done += EXTENSION_FILE_PIECE_SIZE, piece.index++) {
		memcpy(payload, &piece, sizeof(piece));
		size_t packed = ZSTD_compress2(zstd, payload + sizeof(piece), room, bytes + done,
					       MIN(size - done, EXTENSION_FILE_PIECE_SIZE));
		if (ZSTD_isError(packed))
			break;
		deliver(copier, EXTENSION_FILE_PIECE, number,
			g_bytes_new(payload, sizeof(piece) + packed));
	}
	ZSTD_freeCCtx(zstd);
}

static struct image *find_debug_file(const struct image *image, const struct request *request)
{
	const struct held_file *file = request->file;
	g_autoptr(Image) installed = debugfile_find(image, NULL, NULL);
	if (installed)
		return request->steps & COPY_ANY_DEBUG_FILE ? g_steal_pointer(&installed) : NULL;
	/* What precedes the process's own path is the path of its root directory. */
	g_autofree char *root = NULL;
	if (g_str_has_suffix(file->opened_path, file->path))
		root = g_strndup(file->opened_path, strlen(file->opened_path) - strlen(file->path));
	return debugfile_find(image, file->path, root && *root ? root : NULL);
}

static void save(struct file_copier *copier, const struct request *request)
{
	const struct held_file *file = request->file;
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(file->contents, &size);
	g_autoptr(Image) image = image_from_bytes(file->path, bytes, size, NULL);
	g_autoptr(Image) debug = image ? find_debug_file(image, request) : NULL;
	pack(copier, file->number, EXTENSION_FILE_CODE, bytes, size);
	if (debug)
		pack(copier, file->number, EXTENSION_FILE_DEBUG, debug->bytes, debug->size);
}

static GBytes *digest_of(GBytes *contents)
{
	if (!contents)
		return g_bytes_new(NULL, 0);
	return saved_files_digest(g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
}

static void serve(struct file_copier *copier, const struct request *request)
{
	struct held_file *file = request->file;
	bool is_read = held_file_read(file);
	if (request->steps & COPY_DIGEST)
		deliver(copier, EXTENSION_FILE_DIGEST, file->number, digest_of(file->contents));
	if (request->steps & COPY_SAVE && is_read) {
		save(copier, request);
	} else if (request->steps & COPY_SAVE) {
		char *note = g_strdup_printf(
			"%s was overwritten or unreadable before it could be saved", file->path);
		deliver(copier, EXTENSION_NOTE, 0, g_bytes_new_take(note, strlen(note)));
	}
	if (request->steps & COPY_RELEASE)
		held_file_release(file);
	else if (!(request->steps & COPY_KEEP) && file->fd >= 0)
		g_clear_pointer(&file->contents, g_bytes_unref);
	deliver(copier, EXTENSION_FILE, 0, NULL);
}

static void *work(void *context)
{
	g_auto(CrashStack) crash_stack;
	crash_stack_init(&crash_stack);
	struct file_copier *copier = context;
	/* The recorder's raised priority is for draining rings. */
	if (getpriority(PRIO_PROCESS, (id_t)gettid()) < 0)
		setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
	for (;;) {
		g_autofree struct request *request = received(g_async_queue_pop(copier->requests));
		if (!request->file)
			return NULL;
		serve(copier, request);
	}
}

static void destroy_result(void *data)
{
	g_bytes_unref(((struct result *)data)->payload);
	g_free(data);
}

struct file_copier *file_copier_create(struct perfdata_writer *writer)
{
	struct file_copier *copier = g_new0(struct file_copier, 1);
	copier->writer = writer;
	copier->requests = g_async_queue_new_full(g_free);
	copier->results = g_async_queue_new_full(destroy_result);
	return copier;
}

void file_copier_destroy(struct file_copier *copier)
{
	if (copier->has_thread) {
		g_async_queue_push_front(copier->requests, sent(g_new0(struct request, 1)));
		pthread_join(copier->thread, NULL);
	}
	g_async_queue_unref(copier->requests);
	g_async_queue_unref(copier->results);
	g_free(copier);
}

/* The thread blocks signals, which the recorder's main thread handles. */
static bool start_thread(struct file_copier *copier)
{
	sigset_t before;
	signals_block_for_thread(&before);
	copier->has_thread = !pthread_create(&copier->thread, NULL, work, copier);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return copier->has_thread;
}

void file_copier_request(struct file_copier *copier, struct held_file *file, unsigned steps)
{
	const struct request request = { file, steps };
	copier->unfinished++;
	if (copier->has_thread || start_thread(copier))
		g_async_queue_push(copier->requests, sent(g_memdup2(&request, sizeof(request))));
	else
		serve(copier, &request);
}

/* Takes `result`, and returns the size of its payload. */
static size_t write_result(struct file_copier *copier, struct result *result)
{
	size_t size = 0;
	if (result->payload) {
		const void *payload = g_bytes_get_data(result->payload, &size);
		perfdata_writer_add_extension(copier->writer, result->kind, result->key,
					      size ? payload : "", size);
	} else {
		copier->unfinished--;
	}
	destroy_result(result);
	return size;
}

bool file_copier_collect(struct file_copier *copier)
{
	for (size_t written = 0; copier->unfinished && written < COLLECT_SIZE;) {
		struct result *result = received(g_async_queue_try_pop(copier->results));
		if (!result)
			break;
		written += write_result(copier, result);
	}
	return !copier->unfinished;
}

void file_copier_finish(struct file_copier *copier)
{
	while (copier->unfinished)
		write_result(copier, received(g_async_queue_pop(copier->results)));
}

#include "symbols/debug_server.h"

#include "symbols/trusted_path.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"
#define FUNCTION(library, name) ((typeof(&(name)))dlsym(library, #name))

/* The library is loaded only now, since it brings curl and some thirty others with it. */
static char *fetch(GBytes *build_id, GError **error)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
	if (!library) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "DEBUGINFOD_URLS is set, but " LIBRARY " is not installed");
		return NULL;
	}
	char *path = NULL;
	int result = -ENOMEM;
	debuginfod_client *client = FUNCTION(library, debuginfod_begin)();
	if (client) {
		size_t size;
		const uint8_t *id = g_bytes_get_data(build_id, &size);
		result = FUNCTION(library, debuginfod_find_debuginfo)(client, id, (int)size, &path);
		FUNCTION(library, debuginfod_end)(client);
	}
	dlclose(library);
	if (result >= 0) {
		close(result);
		return path;
	}
	if (result != -ENOENT)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(-result),
			    "debuginfod failed: %s; check or unset DEBUGINFOD_URLS",
			    g_strerror(-result));
	return NULL;
}

#else

static char *fetch(G_GNUC_UNUSED GBytes *build_id, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(ENOSYS),
		    "DEBUGINFOD_URLS is set, but ptflow was built without libdebuginfod");
	return NULL;
}

#endif

/* Where libdebuginfod will keep its files, by its own rules. */
static char *find_cache(void)
{
	const char *chosen = g_getenv("DEBUGINFOD_CACHE_PATH");
	if (chosen)
		return g_strdup(chosen);
	const char *home = g_getenv("HOME") ? g_getenv("HOME") : "/";
	g_autofree char *old = g_build_filename(home, ".debuginfod_client_cache", NULL);
	if (g_file_test(old, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&old);
	const char *caches = g_getenv("XDG_CACHE_HOME");
	return caches && *caches ? g_build_filename(caches, "debuginfod_client", NULL)
				 : g_build_filename(home, ".cache", "debuginfod_client", NULL);
}

static bool check_cache(const char *path, GError **error)
{
	if (trusted_path_check_cache(path, error))
		return true;
	g_prefix_error(error,
		       "debuginfod's cache %s is not used (set DEBUGINFOD_CACHE_PATH): ", path);
	return false;
}

char *debug_server_fetch(struct debug_server *server, GBytes *build_id, GError **error)
{
	const char *urls = g_getenv("DEBUGINFOD_URLS");
	if (!urls || !urls[strspn(urls, " ")] || server->has_failed)
		return NULL;
	g_autoptr(GError) failure = NULL;
	/* Checked beforehand too, since the library writes and deletes there. */
	g_autofree char *cache = find_cache();
	char *path = check_cache(cache, &failure) ? fetch(build_id, &failure) : NULL;
	if (path && !check_cache(path, &failure))
		g_clear_pointer(&path, g_free);
	if (failure && !atomic_exchange(&server->has_failed, true))
		g_propagate_error(error, g_steal_pointer(&failure));
	return path;
}

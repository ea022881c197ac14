/* A temporary folder for one test, as cmocka's set-up and tear-down. The state is its path. */
#pragma once

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

static inline int scratch_create(void **state)
{
	*state = g_dir_make_tmp("ptflow-test-XXXXXX", NULL);
	return *state ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
				       G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline int scratch_destroy(void **state)
{
	g_autofree char *folder = *state;
	return nftw(folder, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline gboolean scratch_write(const char *folder, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	return g_mkdir_with_parents(parent, 0700) == 0 &&
	       g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

/* Keeps the table of sites in each translated process up with the code that it has mapped. */
#pragma once

#include "record/breakpoints/sites.h"
#include "runtime/protocol.h"

/* One of those who want to see threads arrive somewhere. */
struct site_user {
	/* At most SITES_MAX_LOOKUPS. They are borrowed. */
	struct lookup *const *lookups;
	unsigned lookup_count;
	/*
	 * Sets its members of the tag of a site in the process of `thread`. `kinds` tells which
	 * lookups found it, as for sites_at. It is asked again whenever the mappings have changed.
	 */
	void (*tag)(void *context, const struct perfdata_writer_trailer *thread, uint64_t address,
		    unsigned kinds, struct site_tag *tag);
	void *context;
	/* Optional, and called once: the first program has the libraries that it starts with. */
	void (*check_names)(void *context);
};

/* Borrows `sink`. */
struct watched_sites *watched_sites_create(struct sink *sink);
void watched_sites_destroy(struct watched_sites *watched);
/* Before any thread runs translated. */
void watched_sites_add_user(struct watched_sites *watched, const struct site_user *user);

/* These two are for a thread that waits with the lock: for REQUEST_REGION, and REQUEST_CHOICE. */
void watched_sites_refresh(struct watched_sites *watched,
			   const struct perfdata_writer_trailer *thread, struct code_region region);
void watched_sites_resolve(struct watched_sites *watched,
			   const struct perfdata_writer_trailer *thread, uint64_t resolver,
			   uint64_t function);
/* Searches a process that was attached to, which may stay blocked and ask for nothing. */
void watched_sites_survey(struct watched_sites *watched, pid_t pid, pid_t tid);
void watched_sites_fork(struct watched_sites *watched, pid_t parent, pid_t child);
/* The process has made an exec, or ended. */
void watched_sites_forget(struct watched_sites *watched, pid_t pid);

#include "record/engines/translate/watched_sites.h"

#include "record/ptrace/memory.h"

#include <elf.h>
#include <errno.h>

struct searcher {
	struct site_user setup;
	struct site_files *files;
};

struct watched_process {
	/* Of struct sites: one for each user. */
	GPtrArray *found;
	/* Of struct site, as the process has them. */
	GArray *table;
	bool is_outdated;
};

struct watched_sites {
	struct sink *sink;
	/* Of struct searcher. */
	GArray *users;
	/* struct watched_process, by pid. */
	GHashTable *processes;
	bool has_told_of_failure, has_checked_names;
};

static void destroy_process(void *pointer)
{
	struct watched_process *process = pointer;
	g_ptr_array_unref(process->found);
	g_array_unref(process->table);
	g_free(process);
}

struct watched_sites *watched_sites_create(struct sink *sink)
{
	struct watched_sites *watched = g_new(struct watched_sites, 1);
	*watched = (struct watched_sites){
		.sink = sink,
		.users = g_array_new(false, false, sizeof(struct searcher)),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, destroy_process),
	};
	return watched;
}

static struct searcher *user_at(const struct watched_sites *watched, unsigned index)
{
	return &g_array_index(watched->users, struct searcher, index);
}

void watched_sites_destroy(struct watched_sites *watched)
{
	g_hash_table_unref(watched->processes);
	for (unsigned i = 0; i < watched->users->len; i++)
		site_files_destroy(user_at(watched, i)->files);
	g_array_unref(watched->users);
	g_free(watched);
}

void watched_sites_add_user(struct watched_sites *watched, const struct site_user *user)
{
	struct searcher added = { *user, site_files_create(user->lookups, user->lookup_count,
							   watched->sink) };
	g_array_append_val(watched->users, added);
}

static struct watched_process *add_process(struct watched_sites *watched, pid_t pid,
					   const struct watched_process *parent)
{
	struct watched_process *process = g_new(struct watched_process, 1);
	process->is_outdated = parent && parent->is_outdated;
	process->found = g_ptr_array_new_with_free_func((GDestroyNotify)sites_destroy);
	process->table = parent ? g_array_copy(parent->table)
				: g_array_new(false, false, sizeof(struct site));
	for (unsigned i = 0; i < watched->users->len; i++)
		g_ptr_array_add(process->found,
				sites_create(user_at(watched, i)->files,
					     parent ? parent->found->pdata[i] : NULL));
	g_hash_table_insert(watched->processes, GINT_TO_POINTER(pid), process);
	return process;
}

static struct watched_process *process_of(struct watched_sites *watched, pid_t pid)
{
	struct watched_process *known =
		g_hash_table_lookup(watched->processes, GINT_TO_POINTER(pid));
	return known ?: add_process(watched, pid, NULL);
}

static int compare_sites(const void *first, const void *second)
{
	uint64_t a = ((const struct site *)first)->pc, b = ((const struct site *)second)->pc;
	return (a > b) - (a < b);
}

/* One entry for each user of each site. */
static GArray *list_sites(const struct watched_sites *watched,
			  const struct watched_process *process,
			  const struct perfdata_writer_trailer *thread)
{
	GArray *all = g_array_new(false, false, sizeof(struct site));
	for (unsigned i = 0; i < watched->users->len; i++) {
		const struct site_user *user = &user_at(watched, i)->setup;
		g_autoptr(GArray) addresses = sites_addresses(process->found->pdata[i]);
		for (unsigned j = 0; j < addresses->len; j++) {
			uint64_t pc = g_array_index(addresses, uint64_t, j);
			unsigned kinds = sites_at(process->found->pdata[i], pc);
			union site_word wanted = { { .is_resolver = !!(kinds & SITE_RESOLVER) } };
			if (kinds & SITE_ENTRY)
				user->tag(user->context, thread, pc, kinds, &wanted.tag);
			if (wanted.bits)
				g_array_append_val(all, ((struct site){ pc, wanted }));
		}
	}
	return all;
}

static void merge_sites(GArray *all)
{
	g_array_sort(all, compare_sites);
	struct site *sites = (struct site *)all->data;
	unsigned count = 0;
	for (unsigned i = 0; i < all->len; i++) {
		if (count && sites[count - 1].pc == sites[i].pc)
			sites[count - 1].wanted.bits |= sites[i].wanted.bits;
		else
			sites[count++] = sites[i];
	}
	g_array_set_size(all, count);
}

/* A resolver that has done its job may stay in the cache, since it does no harm. */
static bool has_lost_sites(const GArray *before, GArray *after)
{
	for (unsigned i = 0; i < before->len; i++) {
		const struct site *old = &g_array_index(before, struct site, i);
		unsigned index = 0;
		if (!old->wanted.tag.is_resolver &&
		    (!g_array_binary_search(after, old, compare_sites, &index) ||
		     g_array_index(after, struct site, index).wanted.bits != old->wanted.bits))
			return true;
	}
	return false;
}

static void write_table(struct watched_sites *watched, struct watched_process *process,
			const struct perfdata_writer_trailer *thread)
{
	g_autoptr(GArray) before = process->table;
	GArray *table = process->table = list_sites(watched, process, thread);
	merge_sites(table);
	process->is_outdated = false;
	if (!before->len && !table->len)
		return;
	const struct site_table header = { MIN(table->len, SITES_MAX),
					   has_lost_sites(before, table) };
	pid_t tid = (pid_t)thread->tid;
	/* The flag is left alone unless it is to be set, since the runtime may not have seen it. */
	bool is_written =
		tracee_memory_write(tid, RUNTIME_SITES + sizeof(header), table->data,
				    header.count * sizeof(struct site)) &&
		tracee_memory_write(tid, RUNTIME_SITES, &header,
				    header.outdates_cache ? sizeof(header) : sizeof(header.count));
	if ((is_written ? table->len <= SITES_MAX : errno == ESRCH) || watched->has_told_of_failure)
		return;
	watched->has_told_of_failure = true;
	messages_note(watched->sink->messages,
		      "not all of the %u functions that match can be watched in process %u: %s",
		      table->len, thread->pid,
		      is_written ? "use a narrower name" : g_strerror(errno));
}

static struct watched_process *search(struct watched_sites *watched,
				      const struct perfdata_writer_trailer *thread)
{
	struct watched_process *process = process_of(watched, (pid_t)thread->pid);
	for (unsigned i = 0; i < process->found->len; i++)
		process->is_outdated |= sites_refresh(process->found->pdata[i], thread, false);
	return process;
}

static void check_names(struct watched_sites *watched)
{
	for (unsigned i = 0; !watched->has_checked_names && i < watched->users->len; i++) {
		const struct site_user *user = &user_at(watched, i)->setup;
		if (user->check_names)
			user->check_names(user->context);
	}
	watched->has_checked_names = true;
}

static uint64_t read_entry_point(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", (int)pid);
	g_autofree Elf64_auxv_t *entries = NULL;
	size_t size = 0;
	g_file_get_contents(path, (char **)&entries, &size, NULL);
	for (size_t i = 0; i < size / sizeof(*entries); i++)
		if (entries[i].a_type == AT_ENTRY)
			return entries[i].a_un.a_val;
	return 0;
}

void watched_sites_refresh(struct watched_sites *watched,
			   const struct perfdata_writer_trailer *thread, struct code_region region)
{
	if (!watched->users->len)
		return;
	struct watched_process *process = search(watched, thread);
	if (process->is_outdated)
		write_table(watched, process, thread);
	/* A program's own code first runs when the libraries that it names have been loaded. */
	if (!watched->has_checked_names &&
	    read_entry_point((pid_t)thread->tid) - region.start < region.end - region.start)
		check_names(watched);
}

void watched_sites_survey(struct watched_sites *watched, pid_t pid, pid_t tid)
{
	if (!watched->users->len)
		return;
	search(watched, &(struct perfdata_writer_trailer){ (uint32_t)pid, (uint32_t)tid });
	check_names(watched);
}

void watched_sites_resolve(struct watched_sites *watched,
			   const struct perfdata_writer_trailer *thread, uint64_t resolver,
			   uint64_t function)
{
	struct watched_process *process = process_of(watched, (pid_t)thread->pid);
	bool has_changed = false;
	for (unsigned i = 0; i < process->found->len; i++) {
		if (!(sites_at(process->found->pdata[i], resolver) & SITE_RESOLVER))
			continue;
		sites_resolve(process->found->pdata[i], resolver, function);
		has_changed = true;
	}
	if (has_changed)
		write_table(watched, process, thread);
}

void watched_sites_fork(struct watched_sites *watched, pid_t parent, pid_t child)
{
	if (watched->users->len)
		add_process(watched, child, process_of(watched, parent));
}

void watched_sites_forget(struct watched_sites *watched, pid_t pid)
{
	g_hash_table_remove(watched->processes, GINT_TO_POINTER(pid));
}

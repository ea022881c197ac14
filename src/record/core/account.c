#include "record/core/account.h"

#include "record/core/error.h"

#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* The highest number means "no change" to the kernel. */
static bool parse_id(const char *text, uint32_t *ret)
{
	guint64 number = 0;
	bool ok = g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL);
	*ret = (uint32_t)number;
	return ok;
}

static struct account *account_of(const struct passwd *user)
{
	struct account *account = NULL;
	int count = 1;
	do
		account = g_realloc(account, sizeof(*account) + (size_t)count * sizeof(gid_t));
	while (getgrouplist(user->pw_name, user->pw_gid, account->groups, &count) < 0);
	account->uid = user->pw_uid;
	account->gid = user->pw_gid;
	account->group_count = count;
	return account;
}

struct account *account_find(const char *text, GError **error)
{
	struct account ids = { 0 };
	g_auto(GStrv) parts = g_strsplit(text, ":", 2);
	if (g_strv_length(parts) == 2 && parse_id(parts[0], &ids.uid) &&
	    parse_id(parts[1], &ids.gid))
		return g_memdup2(&ids, sizeof(ids));
	const struct passwd *user = getpwnam(text);
	if (!user && parse_id(text, &ids.uid))
		user = getpwuid(ids.uid);
	if (user)
		return account_of(user);
	record_reject(error, "there is no user '%s'; give a name that `id` knows, or UID:GID",
		      text);
	return NULL;
}

bool account_become(const struct account *account)
{
	return setgroups((size_t)account->group_count, account->groups) == 0 &&
	       setresgid(account->gid, account->gid, account->gid) == 0 &&
	       setresuid(account->uid, account->uid, account->uid) == 0;
}

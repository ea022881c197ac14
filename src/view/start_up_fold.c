#include "view/start_up_fold.h"

#include "syscalls/describe.h"
#include "view/fold_events.h"

/* A start-up that needs more events than this is the program's real work. */
enum { MAX_HELD_EVENTS = 16384 };

/* A thread that is starting up, or in a search for a locale. */
struct hold {
	/* The exec, or the search's call. */
	struct flow_event opening;
	/* Syscalls, the frames around them, and the open frames. */
	struct flow_batch events;
	uint64_t syscalls;
	bool has_last_failed;
};

struct start_up_fold {
	struct runtime_code *code;
	GHashTable *holds; /* by thread_key() */
	struct flow_batch out;
};

static void destroy_hold(void *hold)
{
	flow_batch_deinit(&((struct hold *)hold)->events);
	g_free(hold);
}

struct start_up_fold *start_up_fold_create(struct runtime_code *code)
{
	struct start_up_fold *fold = g_new(struct start_up_fold, 1);
	*fold = (struct start_up_fold){ code,
					g_hash_table_new_full(NULL, NULL, NULL, destroy_hold) };
	return fold;
}

void start_up_fold_destroy(struct start_up_fold *fold)
{
	if (!fold)
		return;
	g_hash_table_unref(fold->holds);
	flow_batch_deinit(&fold->out);
	g_free(fold);
}

static inline bool opens_hold(struct start_up_fold *fold, const struct flow_event *event)
{
	if (event->type != FLOW_CALL)
		return event->type == FLOW_EXEC;
	const struct function *function = event->function;
	return function && function->name_length == strlen("setlocale") &&
	       (!memcmp(function->name, "setlocale", strlen("setlocale")) ||
		!memcmp(function->name, "newlocale", strlen("newlocale"))) &&
	       runtime_code_class(fold->code, function) != CODE_WANTED;
}

static void keep(struct hold *hold, const struct flow_event *event)
{
	struct flow_batch *held = &hold->events;
	if (event->type == FLOW_RETURN && held->count &&
	    held->events[held->count - 1].type == FLOW_CALL) {
		held->count--;
		return;
	}
	*flow_batch_add(held) = *event;
	flow_batch_keep_values(held, event);
	if (event->type != FLOW_SYSCALL)
		return;
	hold->syscalls++;
	if (event->syscall) {
		flow_batch_keep_syscall(held, event->syscall);
		hold->has_last_failed = syscall_error(&event->syscall->call);
	}
}

/* `owner` is the batch that the events will end up in. */
static void release(struct start_up_fold *fold, const struct hold *hold, struct flow_batch *owner)
{
	for (size_t i = 0; i < hold->events.count; i++) {
		const struct flow_event *event = &hold->events.events[i];
		*flow_batch_add(&fold->out) = *event;
		flow_batch_keep_values(owner, event);
		if (event->type == FLOW_SYSCALL && event->syscall)
			flow_batch_keep_syscall(owner, event->syscall);
	}
}

/* Whether a reader would miss the event, since it is not part of a quiet start. */
static bool is_noteworthy(const struct flow_event *event)
{
	static const char *const names[] = { "write",  "writev",  "exit", "exit_group", "execve",
					     "clone",  "clone3",  "fork", "vfork",	"kill",
					     "tgkill", "connect", NULL };
	if (event->type != FLOW_SYSCALL)
		return (event->type > FLOW_RETURN && event->type != FLOW_OFF_CPU) ||
		       event->kind == FRAME_SIGNAL;
	if (!event->syscall)
		return false;
	const char *name = syscall_name(event->syscall->call.abi, event->syscall->call.nr);
	return event->syscall->is_blocked || (name && g_strv_contains(names, name));
}

/* The held call whose frame is open at `depth`, or NULL. */
static const struct flow_event *open_call(const struct hold *hold, uint32_t depth)
{
	for (size_t left = hold->events.count; left--;) {
		const struct flow_event *event = &hold->events.events[left];
		if (event->depth <= depth)
			return event->depth == depth && event->type == FLOW_CALL ? event : NULL;
	}
	return NULL;
}

static bool ends_start_up(struct start_up_fold *fold, const struct hold *hold,
			  const struct flow_event *event, const struct flow_event *end)
{
	if (event->type != FLOW_CALL)
		return event->type == FLOW_SYSCALL && !event->depth;
	const struct function *function = event->function;
	enum code_class class = runtime_code_class(fold->code, function);
	if (function && (g_str_equal(function->name, "main") ||
			 g_str_equal(function->name, "__libc_start_call_main")))
		return true;
	/* A program without a C library has begun once the loader has ended. */
	if (!event->depth)
		return class == CODE_PROGRAM && !runtime_code_is_entry(fold->code, event, end);
	/* In a C library without local symbols, main's caller has no name. */
	if (!function || class != CODE_RUNTIME || function->has_symbol || event->depth > 2 ||
	    event->kind == FRAME_TAIL)
		return false;
	const struct flow_event *caller = open_call(hold, event->depth - 1);
	return caller && runtime_code_class(fold->code, caller->function) == CODE_LIBC_START;
}

static void summarise(struct start_up_fold *fold, const struct hold *hold, uint64_t duration)
{
	struct flow_event *summary = flow_batch_add(&fold->out);
	*summary = hold->opening;
	summary->function = summary->type == FLOW_CALL ? summary->function : NULL;
	summary->type = FOLD_SUMMARY;
	summary->has_values = false;
	summary->from = hold->syscalls;
	summary->duration = duration;
}

static void summarise_start_up(struct start_up_fold *fold, const struct hold *hold,
			       const struct flow_event *next, struct flow_batch *owner)
{
	if (hold->syscalls)
		summarise(fold, hold,
			  flow_event_clock(next) -
				  MIN(flow_event_clock(&hold->opening), flow_event_clock(next)));
	for (uint32_t depth = 0; depth < next->depth; depth++) {
		const struct flow_event *call = open_call(hold, depth);
		if (call) {
			*flow_batch_add(&fold->out) = *call;
			flow_batch_keep_values(owner, call);
		}
	}
}

/* False if the hold is over. */
static bool continue_hold(struct start_up_fold *fold, struct hold *hold,
			  const struct flow_event *event, struct flow_batch *batch)
{
	bool is_search = hold->opening.type == FLOW_CALL;
	bool ends_search =
		is_search && event->type == FLOW_RETURN && event->depth <= hold->opening.depth;
	if (ends_search && hold->syscalls && !hold->has_last_failed) {
		summarise(fold, hold, event->duration);
		return false;
	}
	bool is_wanted =
		event->type == FLOW_CALL && name_set_has(fold->code->from, event->function);
	if (!is_search &&
	    (is_wanted || ends_start_up(fold, hold, event, batch->events + batch->count))) {
		summarise_start_up(fold, hold, event, batch);
	} else if (ends_search || is_wanted || is_noteworthy(event) ||
		   hold->events.count >= MAX_HELD_EVENTS) {
		release(fold, hold, batch);
	} else {
		keep(hold, event);
		return true;
	}
	*flow_batch_add(&fold->out) = *event;
	return false;
}

static void take(struct start_up_fold *fold, const struct flow_event *event,
		 struct flow_batch *batch)
{
	void *key = thread_key(event->thread);
	struct hold *hold =
		g_hash_table_size(fold->holds) ? g_hash_table_lookup(fold->holds, key) : NULL;
	if (hold) {
		if (continue_hold(fold, hold, event, batch))
			return;
		g_hash_table_remove(fold->holds, key);
		if (event->type != FLOW_EXEC)
			return;
	} else if (event->type != FLOW_CALL || !opens_hold(fold, event)) {
		*flow_batch_add(&fold->out) = *event;
	}
	if (!opens_hold(fold, event))
		return;
	hold = g_new0(struct hold, 1);
	hold->opening = *event;
	if (event->type == FLOW_CALL)
		keep(hold, event);
	g_hash_table_insert(fold->holds, key, hold);
}

static int compare_holds(const void *a, const void *b)
{
	uint64_t first = ((const struct hold *)a)->opening.time;
	uint64_t second = ((const struct hold *)b)->opening.time;
	return (first > second) - (first < second);
}

static void release_all(struct start_up_fold *fold, struct flow_batch *owner)
{
	g_autoptr(GList) holds = g_list_sort(g_hash_table_get_values(fold->holds), compare_holds);
	for (const GList *link = holds; link; link = link->next)
		release(fold, link->data, owner);
	g_hash_table_remove_all(fold->holds);
}

static bool has_work(struct start_up_fold *fold, const struct flow_batch *batch)
{
	bool is_found = g_hash_table_size(fold->holds);
	for (size_t i = 0; i < batch->count && !is_found; i++)
		is_found = opens_hold(fold, &batch->events[i]);
	return is_found;
}

void start_up_fold_apply(struct start_up_fold *fold, struct flow_batch *batch, bool is_last)
{
	if (!has_work(fold, batch))
		return;
	fold->out.count = 0;
	for (size_t i = 0; i < batch->count; i++)
		take(fold, &batch->events[i], batch);
	if (is_last)
		release_all(fold, batch);
	flow_batch_swap_events(batch, &fold->out);
}

#include "view/diff/run_reader.h"

#include "base/hash.h"
#include "syscalls/describe.h"
#include "values/text.h"
#include "view/diff/syscall_key.h"
#include "view/event_words.h"
#include "view/runtime_code.h"
#include "view/signal_words.h"

#include <signal.h>

enum { RECENT_BITS = 12, KEPT_MOMENTS = 4 };

enum treatment {
	TREAT_PLAINLY,
	/* Left out when the runtime itself calls it. */
	TREAT_AS_RUNTIME,
	/* Left out with all that it calls, but for syscalls that fail. */
	TREAT_AS_NOISE,
};

struct known_function {
	const struct function *function;
	uint32_t label;
	enum treatment treatment;
};

struct frame {
	const struct source_place *site;
	char *entry; /* the call with its arguments, if they were recorded */
	uint32_t label, node;
	uint8_t treatment;
	/* It has no node of its own, and shares its caller's. */
	bool is_left_out;
	/* A signal may come anywhere, so its handler goes under the root. */
	bool is_handler;
};

struct lane {
	const struct thread_identity *identity;
	uint32_t heading;
	/* Element 0 is the root. Those up to `placed` have their nodes. */
	struct frame *frames;
	uint32_t depth, placed, capacity;
	/* A ring of the latest moments, of which the last `unsaved` are not yet in the tree. */
	GString *moments[KEPT_MOMENTS];
	unsigned moment_count, unsaved;
	uint32_t last_saved;
};

struct reader {
	struct joint_tree *tree;
	enum run run;
	struct common_ground common;
	struct runtime_code code;
	struct syscall_key key;
	GString *scratch;
	GHashTable *lanes; /* by thread_key() */
	int32_t first_pid;
	GHashTable *functions;
	struct known_function recent[1 << RECENT_BITS];
};

static bool is_noise(const struct function *function)
{
	static const char *const names[] = {
		"malloc",	 "calloc",	   "realloc",  "reallocarray", "free", "cfree",
		"aligned_alloc", "posix_memalign", "memalign", "sched_yield",  NULL,
	};
	static const char *const prefixes[] = {
		"operator new",
		"operator delete",
		"je_",
		"tcmalloc::",
		"_mi_",
		"rust_alloc",
		"rust_dealloc",
		"rust_realloc",
		"PyObject_Malloc",
		"PyObject_Free",
		"PyObject_Realloc",
		"PyMem_",
		"runtime.mallocgc",
		"pthread_mutex_",
		"pthread_cond_",
		"pthread_rwlock_",
		"pthread_spin_",
		"lll_lock_",
		"dl_runtime_resolve",
	};
	const char *name = function->short_name + strspn(function->short_name, "_");
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]) ||
		    g_str_has_prefix(function->short_name, prefixes[i]))
			return true;
	}
	return function->role == FUNCTION_BINDER || g_strv_contains(names, name);
}

static struct known_function describe(struct reader *reader, const struct function *function)
{
	const char *name = function ? function->short_name : "?";
	/* Clones such as `parse.isra.0` come and go between builds. */
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".part.",
						".cold",  ".lto_priv.",	 ".llvm." };
	g_autofree char *key = g_strdup(name);
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *suffix = strstr(key, suffixes[i]);
		if (suffix)
			*suffix = '\0';
	}
	struct known_function known = { function, joint_tree_label(reader->tree, LABEL_CALL, key) };
	struct label *label = label_at(reader->tree, known.label);
	if (!label->name)
		label->name = joint_tree_keep(reader->tree, key);
	enum code_class class = runtime_code_class(&reader->code, function);
	if (function && class != CODE_WANTED && is_noise(function))
		known.treatment = TREAT_AS_NOISE;
	else if (class == CODE_PROGRAM ? function && function->role == FUNCTION_STUB
				       : class != CODE_WANTED)
		known.treatment = TREAT_AS_RUNTIME;
	return known;
}

static struct known_function look_up(struct reader *reader, const struct function *function)
{
	struct known_function *known = g_hash_table_lookup(reader->functions, function);
	if (!known) {
		known = g_new(struct known_function, 1);
		*known = describe(reader, function);
		g_hash_table_insert(reader->functions, (void *)function, known);
	}
	return *known;
}

/* Returns the new moment's text, for the caller to fill. */
static GString *begin_moment(struct lane *lane)
{
	GString **text = &lane->moments[lane->moment_count++ % KEPT_MOMENTS];
	if (lane->unsaved == KEPT_MOMENTS)
		lane->last_saved = 0;
	else
		lane->unsaved++;
	return *text = *text ? g_string_truncate(*text, 0) : g_string_new(NULL);
}

static uint32_t save_moments(struct joint_tree *tree, struct lane *lane)
{
	for (; lane->unsaved; lane->unsaved--) {
		GString *text = lane->moments[(lane->moment_count - lane->unsaved) % KEPT_MOMENTS];
		const struct moment moment = { joint_tree_keep(tree, text->str), lane->last_saved };
		lane->last_saved = tree->moments->len;
		g_array_append_val(tree->moments, moment);
	}
	return lane->last_saved;
}

static void visit_first(struct reader *reader, struct lane *lane, uint32_t index,
			const struct source_place *site)
{
	struct joint_tree *tree = reader->tree;
	if (!lane->heading) {
		thread_append_heading(lane->identity, g_string_truncate(reader->scratch, 0));
		lane->heading = tree->threads->len;
		g_ptr_array_add(tree->threads, (char *)joint_tree_keep(tree, reader->scratch->str));
	}
	struct node *node = &tree->nodes[index];
	node->visits[reader->run] = (struct visit){ 1, tree->visited[reader->run]->len,
						    save_moments(tree, lane), lane->heading, site };
	g_array_append_val(tree->visited[reader->run], index);
	struct label *label = label_at(tree, node->label);
	label->is_seen[reader->run] = label_at(tree, label->shape)->is_seen[reader->run] = true;
}

static inline uint32_t visit(struct reader *reader, struct lane *lane, uint32_t parent,
			     uint32_t label, const struct source_place *site)
{
	uint32_t index = joint_tree_child(reader->tree, parent, label);
	uint32_t *count = &reader->tree->nodes[index].visits[reader->run].count;
	if (G_UNLIKELY(!*count))
		visit_first(reader, lane, index, site);
	else
		*count += *count < UINT32_MAX;
	return index;
}

/* Returns the innermost frame's node. */
static inline uint32_t place_frames(struct reader *reader, struct lane *lane)
{
	while (lane->placed < lane->depth) {
		struct frame *frame = &lane->frames[++lane->placed];
		uint32_t parent = frame->is_handler ? 0 : frame[-1].node;
		frame->node = frame->is_left_out
				      ? parent
				      : visit(reader, lane, parent, frame->label, frame->site);
	}
	return lane->frames[lane->depth].node;
}

static void visit_data(struct reader *reader, struct lane *lane, uint32_t parent,
		       enum label_kind kind, const char *data, const char *shape)
{
	struct joint_tree *tree = reader->tree;
	if (tree->is_full)
		return;
	uint32_t owner = tree->nodes[parent].label;
	g_string_printf(reader->scratch, "\tn%u %d %s", owner, kind, shape);
	uint32_t shape_label = joint_tree_label(tree, kind, reader->scratch->str);
	g_string_printf(reader->scratch, "\td%u %d %s", owner, kind, data);
	uint32_t label = joint_tree_label(tree, kind, reader->scratch->str);
	label_at(tree, label)->shape = shape_label;
	visit(reader, lane, parent, label, NULL);
}

static inline void take_call(struct reader *reader, struct lane *lane,
			     const struct flow_event *event)
{
	struct known_function *known =
		&reader->recent[hash_slot((uintptr_t)event->function, RECENT_BITS)];
	if (G_UNLIKELY(known->function != event->function || !known->label))
		*known = look_up(reader, event->function);
	if (G_UNLIKELY(++lane->depth == lane->capacity)) {
		lane->capacity *= 2;
		lane->frames = g_renew(struct frame, lane->frames, lane->capacity);
	}
	struct frame *frame = &lane->frames[lane->depth];
	*frame = (struct frame){ .site = event->site,
				 .label = known->label,
				 .treatment = (uint8_t)known->treatment,
				 .is_handler = event->kind == FRAME_SIGNAL };
	if (G_LIKELY(!frame->is_handler)) {
		if (frame[-1].treatment == TREAT_AS_NOISE)
			frame->treatment = TREAT_AS_NOISE;
		/* Recursion is one more kind of loop. */
		frame->is_left_out = frame->treatment == TREAT_AS_NOISE ||
				     (frame->treatment && frame[-1].treatment) ||
				     frame->label == frame[-1].label;
	}
	if (!reader->common.has_calls)
		return;
	place_frames(reader, lane);
	const struct call_values *values = flow_event_values(event);
	if (G_UNLIKELY(values)) {
		call_append_with_arguments(event->function, values,
					   g_string_truncate(reader->scratch, 0));
		frame->entry = g_strdup(reader->scratch->str);
	}
}

static void take_values(struct reader *reader, struct lane *lane, const struct flow_event *event)
{
	struct frame *frame = &lane->frames[lane->depth];
	g_autofree char *entry = g_steal_pointer(&frame->entry);
	GString *text = g_string_append(begin_moment(lane), entry);
	const struct call_values *result = flow_event_values(event);
	if (result && !call_values_are_void(result))
		call_values_append(result, g_string_append(text, " = "));
	g_autoptr(GString) shape = g_string_new(NULL);
	append_without_numbers(text->str, text->len, shape);
	/* An address is no data. */
	g_autoptr(GString) data = g_string_new(NULL);
	for (const char *at = text->str; *at; at++) {
		g_string_append_c(data, *at);
		if (g_str_has_prefix(at, "0x"))
			at += 1 + strspn(at + 2, "0123456789abcdef");
	}
	visit_data(reader, lane, frame->node, LABEL_RESULT, data->str, shape->str);
}

static inline void take_return(struct reader *reader, struct lane *lane,
			       const struct flow_event *event)
{
	if (G_UNLIKELY(!lane->depth))
		return;
	if (G_UNLIKELY(lane->frames[lane->depth].entry))
		take_values(reader, lane, event);
	lane->depth--;
	lane->placed = MIN(lane->placed, lane->depth);
}

static void take_syscall(struct reader *reader, struct lane *lane,
			 const struct syscall_record *syscall)
{
	struct syscall_key *key = &reader->key;
	bool is_in_noise = lane->frames[lane->depth].treatment == TREAT_AS_NOISE;
	if ((is_in_noise && !syscall_error(&syscall->call)) || reader->tree->is_full ||
	    !syscall_key_fill(key, &syscall->call))
		return;
	uint32_t parent = place_frames(reader, lane);
	syscall_append_text(syscall, NULL, begin_moment(lane));
	uint32_t label = joint_tree_label(reader->tree, LABEL_SYSCALL, key->action->str);
	uint32_t node = visit(reader, lane, parent, label, NULL);
	if (key->data->len)
		visit_data(reader, lane, node, key->is_result ? LABEL_RESULT : LABEL_DATA,
			   key->data->str, key->shape->str);
}

static void take_signal(struct reader *reader, struct lane *lane,
			const struct signal_delivery *signal)
{
	int number = signal->number;
	if (number == SIGCHLD || number == SIGURG || number == SIGPROF || number == SIGVTALRM)
		return;
	uint32_t parent = place_frames(reader, lane);
	signal_append_description(signal, begin_moment(lane));
	g_string_printf(reader->scratch, "\tk%d", number);
	visit(reader, lane, parent,
	      joint_tree_label(reader->tree, LABEL_SIGNAL, reader->scratch->str), NULL);
}

static void take_exit(struct reader *reader, struct lane *lane, const struct flow_event *event)
{
	if (event->thread->tid != event->thread->pid || event->wait_status < 0)
		return;
	GString *text = begin_moment(lane);
	wait_status_append_description(event->wait_status, text);
	bool is_first = event->thread->pid == reader->first_pid && !event->thread->pid_reuses;
	if (is_first)
		reader->tree->endings[reader->run] = joint_tree_keep(reader->tree, text->str);
	g_string_printf(reader->scratch, "\te%d %d", is_first, event->wait_status);
	visit(reader, lane, 0, joint_tree_label(reader->tree, LABEL_EXIT, reader->scratch->str),
	      NULL);
}

static void destroy_lane(void *data)
{
	struct lane *lane = data;
	for (uint32_t i = 1; i <= lane->depth; i++)
		g_free(lane->frames[i].entry);
	for (size_t i = 0; i < KEPT_MOMENTS && lane->moments[i]; i++)
		g_string_free(lane->moments[i], true);
	g_free(lane->frames);
	g_free(lane);
}

static struct lane *find_lane(struct reader *reader, const struct thread_identity *identity)
{
	struct lane *lane = g_hash_table_lookup(reader->lanes, thread_key(identity));
	if (!lane) {
		if (!reader->first_pid)
			reader->first_pid = identity->pid;
		lane = g_new(struct lane, 1);
		*lane = (struct lane){ .frames = g_new0(struct frame, 1), .capacity = 1 };
		g_hash_table_insert(reader->lanes, thread_key(identity), lane);
	}
	if (lane->identity != identity) {
		lane->identity = identity;
		lane->heading = 0;
	}
	return lane;
}

static void take_batch(struct reader *reader, const struct flow_batch *batch)
{
	struct lane *lane = NULL;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (G_UNLIKELY(!lane || lane->identity != event->thread))
			lane = find_lane(reader, event->thread);
		if (event->type == FLOW_CALL)
			take_call(reader, lane, event);
		else if (event->type == FLOW_RETURN)
			take_return(reader, lane, event);
		else if (event->type == FLOW_SYSCALL && event->syscall &&
			 reader->common.has_syscalls)
			take_syscall(reader, lane, event->syscall);
		else if (event->type == FLOW_SIGNAL)
			take_signal(reader, lane, event->signal);
		else if (event->type == FLOW_EXIT)
			take_exit(reader, lane, event);
	}
}

void joint_tree_read_run(struct joint_tree *tree, enum run run, struct flow *flow, char **from,
			 struct common_ground common)
{
	g_autoptr(GString) scratch = g_string_new(NULL);
	g_autoptr(GHashTable) lanes = g_hash_table_new_full(NULL, NULL, NULL, destroy_lane);
	g_autoptr(GHashTable) functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autofree struct reader *reader = g_new(struct reader, 1);
	*reader = (struct reader){ tree,	   run,
				   common,	   .scratch = scratch,
				   .lanes = lanes, .functions = functions };
	runtime_code_init(&reader->code, from);
	syscall_key_init(&reader->key);
	struct flow_batch batch = { 0 };
	while (flow_next(flow, &batch))
		take_batch(reader, &batch);
	flow_batch_deinit(&batch);
	for (size_t i = 0; i < GAP_REASONS; i++)
		tree->gaps[run] += flow_gap_totals(flow)->counts[i];
	syscall_key_deinit(&reader->key);
	runtime_code_deinit(&reader->code);
}

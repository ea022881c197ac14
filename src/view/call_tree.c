#include "view/call_tree.h"

#include "base/hash.h"

enum { SHORTCUT_BITS = 15 };

struct open_frame {
	const struct label *label;
	struct call_node *node; /* NULL if there was no room for it */
	uint64_t start, inner;	/* when it opened, and the weight of what it has called */
	/* Of callees for which there was no room. */
	uint64_t syscalls;
	bool is_inferred, is_resumed, is_partial;
};

struct thread_path {
	const struct thread_identity *thread;
	const struct label *name;
	struct open_frame *frames;
	uint32_t depth, capacity;
	uint64_t clock;	  /* by flow_event_clock(), and past the last syscall */
	uint64_t elapsed; /* the same, less the gaps that are skipped */
	bool is_in_gap;
};

/* Spares most calls the search for their label and for their node. */
struct shortcut {
	const struct call_node *parent;
	const struct function *function;
	const struct source_place *site;
	struct call_node *node;
};

struct call_tree_builder {
	GHashTable *nodes, *threads;
	struct thread_path *path; /* of the event at hand */
	struct shortcut shortcuts[1 << SHORTCUT_BITS];
};

const char *weight_name(enum weight weight)
{
	static const char *const names[] = {
		[WEIGHT_TIME] = "elapsed time",
		[WEIGHT_SYSCALL_TIME] = "time in syscalls",
		[WEIGHT_INSTRUCTIONS] = "instructions",
		[WEIGHT_CALLS] = "calls",
	};
	return names[weight];
}

enum weight weight_of(const struct timeline_facts *facts)
{
	if (facts->counts_instructions)
		return WEIGHT_INSTRUCTIONS;
	if (!facts->is_timed)
		return WEIGHT_CALLS;
	return facts->has_branches ? WEIGHT_TIME : WEIGHT_SYSCALL_TIME;
}

static guint hash_node(const void *key)
{
	const struct call_node *node = key;
	return (guint)(GPOINTER_TO_SIZE(node->parent) >> 4) + node->label->id * 0x9e3779b1U;
}

static gboolean is_same_path(const void *first, const void *second)
{
	const struct call_node *a = first, *b = second;
	return a->parent == b->parent && a->label == b->label;
}

/* NULL if the path is new and there is no room for it. */
static struct call_node *child_of(struct call_tree *tree, struct call_node *parent,
				  const struct label *label)
{
	if (!parent)
		return NULL;
	const struct call_node key = { .label = label,
				       .parent = parent,
				       .depth = parent->depth + 1 };
	struct call_node *node = g_hash_table_lookup(tree->builder->nodes, &key);
	if (node)
		return node;
	/* An outermost frame always has room, so that no weight is lost. */
	if (tree->nodes->len >= CALL_TREE_MAX_PATHS &&
	    parent->depth > (uint32_t)tree->options.names_threads) {
		tree->is_full = true;
		return NULL;
	}
	node = g_memdup2(&key, sizeof(key));
	g_hash_table_add(tree->builder->nodes, node);
	g_ptr_array_add(tree->nodes, node);
	return node;
}

static struct call_node *thread_node(struct call_tree *tree, const struct thread_path *path)
{
	return path->name ? child_of(tree, &tree->root, path->name) : &tree->root;
}

static struct call_node *innermost_node(struct call_tree *tree, const struct thread_path *path)
{
	return path->depth ? path->frames[path->depth - 1].node : thread_node(tree, path);
}

static struct open_frame *push(struct thread_path *path, const struct label *label,
			       struct call_node *node)
{
	if (G_UNLIKELY(path->depth == path->capacity)) {
		path->capacity = 2 * path->capacity + 1;
		path->frames = g_renew(struct open_frame, path->frames, path->capacity);
	}
	struct open_frame *frame = &path->frames[path->depth++];
	*frame = (struct open_frame){ label, node, path->elapsed };
	return frame;
}

/* `weight` includes the frame's callees. */
static void pop(struct thread_path *path, uint64_t weight, bool is_call)
{
	const struct open_frame *frame = &path->frames[--path->depth];
	weight = MAX(weight, frame->inner);
	if (frame->node) {
		frame->node->self += weight - frame->inner;
		frame->node->calls += is_call;
		frame->node->syscalls += frame->syscalls;
		frame->node->is_partial |= frame->is_partial;
	}
	if (!path->depth)
		return;
	struct open_frame *caller = &path->frames[path->depth - 1];
	caller->inner += weight;
	if (frame->node)
		return;
	caller->syscalls += frame->syscalls;
	caller->is_partial |= frame->is_partial;
	if (caller->node)
		caller->node->self += weight;
}

static void add_call(struct call_tree *tree, struct thread_path *path,
		     const struct flow_event *event)
{
	struct call_node *parent = innermost_node(tree, path);
	const struct source_place *site = tree->options.separates_sites ? event->site : NULL;
	uint64_t hash =
		hash_mix((uintptr_t)parent * 31 + (uintptr_t)event->function + (uintptr_t)site);
	struct shortcut *known = &tree->builder->shortcuts[hash >> (64 - SHORTCUT_BITS)];
	const struct label *label;
	if (known->node && known->parent == parent && known->function == event->function &&
	    known->site == site) {
		label = known->node->label;
	} else {
		label = label_of_call(tree->labels, event->function, site);
		*known = (struct shortcut){ parent, event->function, site,
					    child_of(tree, parent, label) };
	}
	struct open_frame *frame = push(path, label, known->node);
	frame->is_inferred = flow_event_is_inferred(event);
	frame->is_resumed = event->kind == FRAME_FIBER && !event->to;
}

static void add_return(enum weight weight, struct thread_path *path, const struct flow_event *event)
{
	struct open_frame *frame = &path->frames[path->depth - 1];
	bool is_call = !frame->is_inferred && !frame->is_resumed;
	uint64_t amount = 0;
	if (weight == WEIGHT_TIME) {
		amount = path->elapsed - frame->start;
	} else if (weight == WEIGHT_CALLS) {
		amount = frame->inner + is_call;
	} else if (weight == WEIGHT_INSTRUCTIONS && event->duration == FLOW_NO_DURATION) {
		frame->is_partial = true;
	} else if (weight == WEIGHT_INSTRUCTIONS) {
		amount = event->duration;
		/* Stepping began at its first instruction, so it was seen to be entered. */
		is_call |= frame->is_inferred;
	}
	pop(path, amount, is_call);
}

static void advance(struct thread_path *path, uint64_t clock)
{
	if (clock > path->clock) {
		path->elapsed += path->is_in_gap ? 0 : clock - path->clock;
		path->clock = clock;
	}
	path->is_in_gap = false;
}

static void add_syscall(struct call_tree *tree, struct thread_path *path,
			const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	enum weight weight = tree->options.weight;
	uint64_t amount = weight == WEIGHT_CALLS, duration;
	bool wants_time = weight == WEIGHT_TIME || weight == WEIGHT_SYSCALL_TIME;
	if (wants_time && syscall && syscall_record_least_duration(syscall, &duration)) {
		amount = duration;
		uint64_t end = MAX(syscall->exit_time, syscall->open_until);
		advance(path, end - MIN(event->overhead, end));
	}
	const struct label *label = label_of_syscall(tree->labels, syscall);
	struct open_frame *frame =
		push(path, label, child_of(tree, innermost_node(tree, path), label));
	frame->syscalls = 1;
	frame->is_partial = wants_time && syscall && syscall_record_is_partial(syscall);
	pop(path, amount, true);
}

static void destroy_path(void *path)
{
	g_free(((struct thread_path *)path)->frames);
	g_free(path);
}

/* The open frames move to the new name; the weight of their finished callees does not. */
static void rename_path(struct call_tree *tree, struct thread_path *path, const struct label *name)
{
	path->name = name;
	struct call_node *node = path->depth ? thread_node(tree, path) : NULL;
	for (uint32_t i = 0; i < path->depth; i++)
		path->frames[i].node = node = child_of(tree, node, path->frames[i].label);
}

static struct thread_path *choose_thread(struct call_tree *tree,
					 const struct thread_identity *thread)
{
	struct thread_path *path = g_hash_table_lookup(tree->builder->threads, thread_key(thread));
	if (!path) {
		path = g_new0(struct thread_path, 1);
		g_hash_table_insert(tree->builder->threads, thread_key(thread), path);
	}
	if (thread != path->thread && tree->options.names_threads) {
		const struct label *name = label_of_thread(tree->labels, thread);
		if (name != path->name)
			rename_path(tree, path, name);
	}
	path->thread = thread;
	return tree->builder->path = path;
}

static void add_event(struct call_tree *tree, const struct flow_event *event)
{
	struct thread_path *path = tree->builder->path;
	if (G_UNLIKELY(!path || event->thread != path->thread))
		path = choose_thread(tree, event->thread);
	if (event->type == FLOW_CALL) {
		advance(path, flow_event_clock(event));
		add_call(tree, path, event);
	} else if (event->type == FLOW_RETURN && path->depth) {
		advance(path, flow_event_clock(event));
		add_return(tree->options.weight, path, event);
	} else if (event->type == FLOW_SYSCALL) {
		advance(path, flow_event_clock(event));
		add_syscall(tree, path, event);
	} else if (event->type == FLOW_GAP) {
		tree->gaps++;
		path->is_in_gap |= tree->options.skips_gaps && event->gap->extent == GAP_IN_TRACE;
	}
}

void call_tree_add(struct call_tree *tree, const struct flow_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_event(tree, &events[i]);
}

static struct call_tree *create_without_labels(const struct call_tree_options *options)
{
	struct call_tree *tree = g_new(struct call_tree, 1);
	*tree = (struct call_tree){
		.options = *options,
		.nodes = g_ptr_array_new_with_free_func(g_free),
		.builder = g_new0(struct call_tree_builder, 1),
	};
	tree->builder->nodes = g_hash_table_new(hash_node, is_same_path);
	tree->builder->threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_path);
	return tree;
}

struct call_tree *call_tree_create(const struct call_tree_options *options)
{
	struct call_tree *tree = create_without_labels(options);
	tree->labels = labels_create();
	if (options->separates_overloads)
		labels_separate_overloads(tree->labels);
	return tree;
}

static void destroy_builder(struct call_tree_builder *builder)
{
	g_hash_table_unref(builder->nodes);
	g_hash_table_unref(builder->threads);
	g_free(builder);
}

void call_tree_destroy(struct call_tree *tree)
{
	g_clear_pointer(&tree->builder, destroy_builder);
	g_clear_pointer(&tree->labels, labels_destroy);
	g_ptr_array_unref(tree->nodes);
	g_free(tree);
}

static int compare_nodes(const void *first, const void *second, void *data)
{
	const struct call_node *a = *(struct call_node *const *)first;
	const struct call_node *b = *(struct call_node *const *)second;
	enum call_order order = *(enum call_order *)data;
	if (order == ORDER_BY_TOTAL && a->total != b->total)
		return a->total > b->total ? -1 : 1;
	if (order != ORDER_BY_NAME && a->calls != b->calls)
		return a->calls > b->calls ? -1 : 1;
	if (order != ORDER_BY_NAME && a->syscalls != b->syscalls)
		return a->syscalls > b->syscalls ? -1 : 1;
	return a->label == b->label ? 0 : strcmp(a->label->text, b->label->text);
}

static void link_nodes(struct call_tree *tree, enum call_order order)
{
	g_clear_pointer(&tree->builder, destroy_builder);
	g_ptr_array_sort_with_data(tree->nodes, compare_nodes, &order);
	for (guint i = tree->nodes->len; i--;) {
		struct call_node *node = tree->nodes->pdata[i];
		node->sibling = node->parent->child;
		node->parent->child = node;
	}
}

void call_tree_finish(struct call_tree *tree, enum call_order order)
{
	/* A node is created after its parent. */
	for (guint i = tree->nodes->len; i--;) {
		struct call_node *node = tree->nodes->pdata[i];
		node->total += node->self;
		node->parent->total += node->total;
		node->parent->syscalls += node->syscalls;
		node->parent->is_partial |= node->is_partial;
	}
	link_nodes(tree, order);
}

/* `share` is a copy of a matching node, less the matches inside it. */
static void credit_callers(struct call_tree *callers, const struct call_node *share)
{
	struct call_node *node = &callers->root;
	for (const struct call_node *frame = share; node; frame = frame->parent) {
		node->self += share->self;
		node->total += share->total;
		node->calls += share->calls;
		node->syscalls += share->syscalls;
		node->is_partial |= share->is_partial;
		if (!frame->label)
			return;
		node = node->depth > CALL_TREE_MAX_CALLERS ? NULL
							   : child_of(callers, node, frame->label);
	}
	callers->is_full = true;
}

struct call_tree *call_tree_callers(const struct call_tree *tree,
				    bool (*matches)(const struct label *label, const void *context),
				    const void *context, enum call_order order)
{
	struct call_tree *callers = create_without_labels(&tree->options);
	callers->gaps = tree->gaps;
	callers->is_full = tree->is_full;
	/* The matches around the node at hand. */
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct call_node));
	for (const struct call_node *node = tree->root.child;; node = call_node_next(node)) {
		struct call_node *outer = NULL;
		for (; open->len; g_array_set_size(open, open->len - 1), outer = NULL) {
			outer = &g_array_index(open, struct call_node, open->len - 1);
			if (node && outer->depth < node->depth)
				break;
			credit_callers(callers, outer);
		}
		if (!node)
			break;
		if (!matches(node->label, context))
			continue;
		if (outer) {
			outer->total -= node->total;
			outer->syscalls -= node->syscalls;
		}
		g_array_append_vals(open, node, 1);
	}
	link_nodes(callers, order);
	return callers;
}

const struct call_node *call_node_skip(const struct call_node *node)
{
	while (node && !node->sibling)
		node = node->parent;
	return node ? node->sibling : NULL;
}

const struct call_node *call_node_next(const struct call_node *node)
{
	return node->child ? node->child : call_node_skip(node);
}

#include "view/export/profile.h"

/* About 100 bytes each. */
enum { MAX_PATHS = 2000000 };

struct open_frame {
	const struct label *label;
	struct profile_node *node;
	uint64_t start, inner; /* when it opened, and the weight of what it has called */
};

struct thread_path {
	const struct thread_identity *thread;
	const struct label *name;
	GArray *frames;
	uint64_t clock; /* by flow_event_clock(), and past the last syscall */
};

struct builder {
	struct profile *profile;
	GHashTable *nodes, *threads;
	struct thread_path *path; /* of the event at hand */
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

static enum weight weight_of(const struct timeline_facts *facts)
{
	if (facts->counts_instructions)
		return WEIGHT_INSTRUCTIONS;
	if (!facts->is_timed)
		return WEIGHT_CALLS;
	return facts->has_branches ? WEIGHT_TIME : WEIGHT_SYSCALL_TIME;
}

static guint hash_node(const void *key)
{
	const struct profile_node *node = key;
	return (guint)(GPOINTER_TO_SIZE(node->parent) >> 4) + node->label->id * 0x9e3779b1U;
}

static gboolean is_same_path(const void *first, const void *second)
{
	const struct profile_node *a = first, *b = second;
	return a->parent == b->parent && a->label == b->label;
}

/* NULL if the path is new and there is no room for it. */
static struct profile_node *child_of(struct builder *builder, struct profile_node *parent,
				     const struct label *label)
{
	if (!parent)
		return NULL;
	const struct profile_node key = { .label = label,
					  .parent = parent,
					  .depth = parent->depth + 1 };
	struct profile_node *node = g_hash_table_lookup(builder->nodes, &key);
	if (node)
		return node;
	/* An outermost frame always has room, so that no weight is lost. */
	if (builder->profile->nodes->len >= MAX_PATHS && parent->depth > 1) {
		builder->profile->is_full = true;
		return NULL;
	}
	node = g_memdup2(&key, sizeof(key));
	g_hash_table_add(builder->nodes, node);
	g_ptr_array_add(builder->profile->nodes, node);
	return node;
}

static struct open_frame *top_frame(const struct thread_path *path)
{
	GArray *frames = path->frames;
	return frames->len ? &g_array_index(frames, struct open_frame, frames->len - 1) : NULL;
}

static void enter(struct builder *builder, const struct label *label)
{
	const struct open_frame *top = top_frame(builder->path);
	struct profile_node *parent =
		top ? top->node : child_of(builder, &builder->profile->root, builder->path->name);
	struct open_frame frame = { label, child_of(builder, parent, label), builder->path->clock };
	g_array_append_val(builder->path->frames, frame);
}

/* `weight` includes the frame's callees. */
static void leave(struct thread_path *path, uint64_t weight)
{
	const struct open_frame frame = *top_frame(path);
	g_array_set_size(path->frames, path->frames->len - 1);
	weight = MAX(weight, frame.inner);
	if (frame.node) {
		frame.node->self += weight - frame.inner;
		frame.node->calls++;
	}
	struct open_frame *caller = top_frame(path);
	if (!caller)
		return;
	caller->inner += weight;
	if (caller->node && !frame.node)
		caller->node->self += weight;
}

static uint64_t weigh_frame(const struct builder *builder, const struct flow_event *event)
{
	const struct open_frame *frame = top_frame(builder->path);
	switch (builder->profile->weight) {
	case WEIGHT_TIME:
		return builder->path->clock - frame->start;
	case WEIGHT_INSTRUCTIONS:
		return event->duration == FLOW_NO_DURATION ? 0 : event->duration;
	case WEIGHT_CALLS:
		return frame->inner + 1;
	default:
		return 0;
	}
}

static void add_syscall(struct builder *builder, const struct flow_event *event)
{
	const struct syscall_record *syscall = event->syscall;
	enum weight weight = builder->profile->weight;
	uint64_t amount = weight == WEIGHT_CALLS, duration;
	bool wants_time = weight == WEIGHT_TIME || weight == WEIGHT_SYSCALL_TIME;
	if (wants_time && syscall && syscall_record_least_duration(syscall, &duration)) {
		amount = duration;
		builder->path->clock =
			MAX(builder->path->clock,
			    syscall->exit_time - MIN(event->overhead, syscall->exit_time));
	}
	enter(builder, label_of_syscall(builder->profile->labels, syscall));
	leave(builder->path, amount);
}

static void destroy_path(void *path)
{
	g_array_unref(((struct thread_path *)path)->frames);
	g_free(path);
}

/* The open frames move to the new name; the weight of their finished callees does not. */
static void rename_path(struct builder *builder, const struct label *name)
{
	GArray *frames = builder->path->frames;
	struct profile_node *node = &builder->profile->root;

	builder->path->name = name;
	if (frames->len)
		node = child_of(builder, node, name);
	for (guint i = 0; i < frames->len; i++) {
		struct open_frame *frame = &g_array_index(frames, struct open_frame, i);
		frame->node = node = child_of(builder, node, frame->label);
	}
}

static void choose_thread(struct builder *builder, const struct thread_identity *thread)
{
	builder->path = g_hash_table_lookup(builder->threads, thread_key(thread));
	if (!builder->path) {
		builder->path = g_new0(struct thread_path, 1);
		builder->path->frames = g_array_new(false, false, sizeof(struct open_frame));
		g_hash_table_insert(builder->threads, thread_key(thread), builder->path);
	}
	if (thread == builder->path->thread)
		return;
	builder->path->thread = thread;
	const struct label *name = label_of_thread(builder->profile->labels, thread);
	if (name != builder->path->name)
		rename_path(builder, name);
}

static void add_event(struct builder *builder, const struct flow_event *event)
{
	if (!builder->path || event->thread != builder->path->thread)
		choose_thread(builder, event->thread);
	builder->path->clock = MAX(builder->path->clock, flow_event_clock(event));
	if (event->type == FLOW_CALL)
		enter(builder, label_of_function(builder->profile->labels, event->function));
	else if (event->type == FLOW_RETURN && builder->path->frames->len)
		leave(builder->path, weigh_frame(builder, event));
	else if (event->type == FLOW_SYSCALL)
		add_syscall(builder, event);
	else if (event->type == FLOW_GAP)
		builder->profile->gaps++;
}

static int compare_labels(const void *first, const void *second)
{
	const struct label *a = (*(struct profile_node *const *)first)->label;
	const struct label *b = (*(struct profile_node *const *)second)->label;
	return a == b ? 0 : strcmp(a->text, b->text);
}

static void link_nodes(GPtrArray *nodes)
{
	/* A node is created after its parent. */
	for (guint i = nodes->len; i--;) {
		struct profile_node *node = nodes->pdata[i];
		node->total += node->self;
		node->parent->total += node->total;
	}
	g_ptr_array_sort(nodes, compare_labels);
	for (guint i = nodes->len; i--;) {
		struct profile_node *node = nodes->pdata[i];
		node->sibling = node->parent->child;
		node->parent->child = node;
	}
}

static void add_notes(const struct profile *profile, GPtrArray *notes)
{
	bool is_time = profile->weight == WEIGHT_TIME || profile->weight == WEIGHT_SYSCALL_TIME;
	g_ptr_array_add(notes, g_strdup_printf("the weight is %s%s", weight_name(profile->weight),
					       is_time ? ", in nanoseconds" : ""));
	if (!profile->root.total)
		g_ptr_array_add(notes, g_strdup("nothing that was selected has any weight"));
	if (profile->is_full)
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"call paths beyond the first %d count towards their callers; "
				"--from or --depth would leave fewer",
				MAX_PATHS));
}

struct profile *profile_create(const struct export_job *job)
{
	struct profile *profile = g_new(struct profile, 1);
	*profile = (struct profile){
		.weight = weight_of(job->facts),
		.nodes = g_ptr_array_new_with_free_func(g_free),
		.labels = labels_create(),
	};
	g_autoptr(GHashTable) nodes = g_hash_table_new(hash_node, is_same_path);
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_path);
	struct builder builder = { profile, nodes, threads };
	struct flow_batch batch = { 0 };
	while (flow_next(job->flow, &batch)) {
		for (size_t i = 0; i < batch.count; i++)
			add_event(&builder, &batch.events[i]);
	}
	flow_batch_deinit(&batch);
	link_nodes(profile->nodes);
	add_notes(profile, job->notes);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	g_ptr_array_unref(profile->nodes);
	labels_destroy(profile->labels);
	g_free(profile);
}

const struct profile_node *profile_next(const struct profile_node *node)
{
	if (node->child)
		return node->child;
	while (node && !node->sibling)
		node = node->parent;
	return node ? node->sibling : NULL;
}

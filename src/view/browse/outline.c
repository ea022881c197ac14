#include "view/browse/outline.h"

#include "syscalls/describe.h"
#include "values/text.h"
#include "view/browse/runs.h"
#include "view/event_words.h"

G_STATIC_ASSERT(sizeof(struct node) == 32);

enum { FIRST_CAPACITY = 64, TEXT_BLOCK_SIZE = 1 << 16 };

#define MAX_CAPACITY (UINT32_C(1) << 31)

struct loader {
	struct outline *outline;
	GHashTable *lanes_by_thread;
	struct lane *latest;
	uint64_t start_time;
	GString *text;
};

static struct lane *lane_of(struct loader *loader, const struct flow_event *event)
{
	struct lane *lane = loader->latest;
	if (G_LIKELY(lane && lane->thread == event->thread))
		return lane;
	void *key = thread_key(event->thread);
	lane = g_hash_table_lookup(loader->lanes_by_thread, key);
	if (!lane) {
		if (event->type == FLOW_RETURN)
			return NULL;
		lane = g_new0(struct lane, 1);
		lane->open = NO_NODE;
		g_ptr_array_add(loader->outline->lanes, lane);
		g_hash_table_insert(loader->lanes_by_thread, key, lane);
	}
	lane->thread = event->thread;
	return loader->latest = lane;
}

static bool resize_sites(struct lane *lane, uint32_t capacity)
{
	const struct source_place **sites =
		g_try_renew(const struct source_place *, lane->sites, capacity);
	if (!sites)
		return false;
	for (uint32_t i = lane->sites ? lane->capacity : 0; i < capacity; i++)
		sites[i] = NULL;
	lane->sites = sites;
	return true;
}

bool lane_reserve(struct lane *lane, uint32_t capacity)
{
	if (capacity <= lane->capacity)
		return true;
	if (capacity > MAX_CAPACITY)
		return false;
	struct node *nodes = g_try_renew(struct node, lane->nodes, capacity);
	if (!nodes)
		return false;
	lane->nodes = nodes;
	if (lane->sites && !resize_sites(lane, capacity))
		return false;
	lane->capacity = capacity;
	return true;
}

static bool grow(struct lane *lane)
{
	return lane->capacity < MAX_CAPACITY &&
	       lane_reserve(lane, MAX(2 * lane->capacity, FIRST_CAPACITY));
}

static void add_to_parent(const struct outline *outline, struct lane *lane, const struct node *node)
{
	if (node->parent == NO_NODE)
		return;
	struct node *parent = &lane->nodes[node->parent];
	parent->duration = node_fit_time(parent->duration + node_cost(node, outline->facts));
	parent->holds_gap |= node->holds_gap;
}

static void close_frame(const struct outline *outline, struct lane *lane,
			const struct flow_event *event)
{
	struct node *node = &lane->nodes[lane->open];
	node->end = lane->count;
	node->end_kind = event->kind;
	node->is_uncertain |= event->is_uncertain;
	node->is_measured = event->duration != FLOW_NO_DURATION;
	if (node->is_measured)
		node->duration = node_fit_time(event->duration);
	lane->open = node->parent;
	add_to_parent(outline, lane, node);
}

static inline void fill_call(struct node *node, const struct flow_event *event)
{
	node->kind = event->kind;
	node->is_inferred = flow_event_is_inferred(event);
	node->is_uncertain = event->is_uncertain;
	node->is_new_fiber = event->kind == FRAME_FIBER && event->to;
	node->has_function = event->function != NULL;
	if (event->function)
		node->function = event->function;
	else
		node->address = event->to;
}

static void fill_other(struct loader *loader, struct node *node, const struct flow_event *event)
{
	event_append_description(event, g_string_truncate(loader->text, 0));
	node->text = g_string_chunk_insert(loader->outline->texts, loader->text->str);
	if (event->type == FLOW_GAP) {
		node->type = NODE_GAP;
		node->holds_gap = true;
		loader->outline->gap_count++;
	} else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) {
		uint64_t duration;
		node->type = NODE_SYSCALL;
		node->has_failed = event->syscall && syscall_error(&event->syscall->call);
		if (event->syscall && syscall_record_duration(event->syscall, &duration)) {
			node->is_measured = true;
			node->duration = node_fit_time(duration);
		}
	} else {
		node->type = NODE_REMARK;
	}
}

/* For the call or the return of the lane's open frame. */
static void add_values(struct loader *loader, struct lane *lane, const struct flow_event *event)
{
	const struct call_values *values = flow_event_values(event);
	if (!values || (event->type == FLOW_RETURN && call_values_are_void(values)))
		return;
	if (!lane->valued_calls)
		lane->valued_calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	void *key = GUINT_TO_POINTER(lane->open);
	GString *text = g_string_truncate(loader->text, 0);
	if (event->type == FLOW_CALL) {
		call_append_with_arguments(event->function, values, text);
	} else {
		const char *call = g_hash_table_lookup(lane->valued_calls, key);
		g_string_printf(text, "%s%s = ", call ?: event->function->short_name,
				call ? "" : "()");
		call_values_append(values, text);
	}
	g_hash_table_insert(lane->valued_calls, key, g_strdup(text->str));
}

/* False if there is no room. */
static inline bool add_event(struct loader *loader, const struct flow_event *event)
{
	struct lane *lane = lane_of(loader, event);
	if (event->type == FLOW_RETURN) {
		if (!lane || lane->open == NO_NODE)
			return true;
		if (event->has_values)
			add_values(loader, lane, event);
		close_frame(loader->outline, lane, event);
		return true;
	}
	if (lane->count == lane->capacity && !grow(lane))
		return false;
	uint32_t index = lane->count++;
	struct node *node = &lane->nodes[index];
	uint64_t elapsed = event->time - MIN(event->time, loader->start_time);
	*node = (struct node){ .time = node_fit_time(elapsed),
			       .parent = lane->open,
			       .end = index + 1 };
	if (event->type != FLOW_CALL) {
		fill_other(loader, node, event);
		add_to_parent(loader->outline, lane, node);
		return true;
	}
	fill_call(node, event);
	lane->open = index;
	if (event->has_values)
		add_values(loader, lane, event);
	if (event->site) {
		if (!lane->sites && !resize_sites(lane, lane->capacity))
			return false;
		lane->sites[index] = event->site;
	}
	return true;
}

bool outline_node_has_label(const struct outline *outline, const struct node *node,
			    const struct label *label)
{
	if (node->type == NODE_SYSCALL)
		return label->kind == LABEL_SYSCALL &&
		       node_syscall_name_length(node) == label->length &&
		       !strncmp(node->text, label->text, label->length);
	return node->type == NODE_CALL &&
	       label == label_of_function(outline->merged->labels,
					  node->has_function ? node->function : NULL);
}

const struct label *outline_label_of(const struct outline *outline, const struct node *node)
{
	while (node->type == NODE_RUN && node->run.period == 1)
		node++;
	const GPtrArray *paths = outline->merged->nodes;
	if (node->type == NODE_CALL)
		return label_of_function(outline->merged->labels,
					 node->has_function ? node->function : NULL);
	for (guint i = 0; node->type == NODE_SYSCALL && i < paths->len; i++) {
		const struct label *label = ((const struct call_node *)paths->pdata[i])->label;
		if (outline_node_has_label(outline, node, label))
			return label;
	}
	return NULL;
}

static void destroy_lane(void *data)
{
	struct lane *lane = data;
	g_free(lane->nodes);
	g_free((void *)lane->sites);
	g_clear_pointer(&lane->valued_calls, g_hash_table_unref);
	g_free(lane);
}

struct outline *outline_load(struct flow *flow, const struct timeline_facts *facts, GError **error)
{
	g_autoptr(Outline) outline = g_new0(struct outline, 1);
	outline->facts = facts;
	outline->lanes = g_ptr_array_new_with_free_func(destroy_lane);
	outline->texts = g_string_chunk_new(TEXT_BLOCK_SIZE);
	outline->merged = call_tree_create(&(struct call_tree_options){
		.weight = weight_of(facts), .skips_gaps = true, .separates_overloads = true });
	g_autoptr(GHashTable) lanes_by_thread = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	struct loader loader = { .outline = outline,
				 .lanes_by_thread = lanes_by_thread,
				 .text = text };

	struct flow_batch batch = { 0 };
	bool fits = true;
	while (fits && flow_next(flow, &batch)) {
		loader.start_time = flow_start_time(flow);
		for (size_t i = 0; fits && i < batch.count; i++)
			fits = add_event(&loader, &batch.events[i]);
		call_tree_add(outline->merged, batch.events, batch.count);
	}
	flow_batch_deinit(&batch);
	call_tree_finish(outline->merged, ORDER_BY_TOTAL);
	for (guint i = 0; fits && i < outline->lanes->len; i++)
		fits = lane_merge_repeats(outline->lanes->pdata[i], facts);
	if (fits)
		return g_steal_pointer(&outline);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
		    "the recording's calls do not fit in memory; choose some with --time, --from, "
		    "--depth or --tid");
	return NULL;
}

void outline_destroy(struct outline *outline)
{
	g_ptr_array_unref(outline->lanes);
	g_string_chunk_free(outline->texts);
	call_tree_destroy(outline->merged);
	g_free(outline);
}

#include "script.h"

#include "flow/code_site.h"
#include "syscalls/describe.h"

#include <stdio.h>

#define FAKE(name) __typeof__(name) __wrap_##name
FAKE(timeline_create_again);
FAKE(timeline_destroy);
FAKE(timeline_facts);
FAKE(timeline_is_ending);
FAKE(timeline_next);
FAKE(code_site_find);
FAKE(binary_is_landing_pad);
FAKE(binary_landing_pad);
FAKE(binary_name);

enum { FUNCTION_SIZE = 0x1000, SITE_SIZE = 0x100, CALL_SIZE = 5, TRY_SITE = 8, CATCH_SITE = 9 };
enum { MAX_STEPS = 64, MAX_THREADS = 4, START_TIME = 1000000 };

struct script {
	struct timeline_item items[MAX_STEPS];
	struct branch branches[MAX_STEPS];
	struct function functions[MAX_STEPS];
	size_t count;
	struct thread_identity identities[MAX_THREADS];
	struct process processes[MAX_THREADS];
	struct recorded_thread threads[MAX_THREADS];
	const struct function *running[MAX_THREADS];
	unsigned tid;
	uint64_t time;
};

struct timeline {
	const struct script *script;
	size_t next;
};

struct timeline *__wrap_timeline_create_again(const struct timeline *first)
{
	return g_memdup2(&(struct timeline){ first->script }, sizeof(*first));
}

void __wrap_timeline_destroy(struct timeline *timeline)
{
	g_free(timeline);
}

const struct timeline_facts *__wrap_timeline_facts(G_GNUC_UNUSED const struct timeline *timeline)
{
	static const struct timeline_facts facts = { .has_branches = true, .is_timed = true };
	return &facts;
}

bool __wrap_timeline_is_ending(G_GNUC_UNUSED const struct timeline *timeline)
{
	return false;
}

bool __wrap_timeline_next(struct timeline *timeline, struct timeline_item *ret)
{
	if (timeline->next == timeline->script->count)
		return false;
	*ret = timeline->script->items[timeline->next++];
	return true;
}

/* A binary is only its name. */
static struct binary *binary_named(const char *name)
{
	return (struct binary *)g_intern_string(name);
}

const char *__wrap_binary_name(const struct binary *binary)
{
	return (const char *)binary;
}

static uint64_t after_site(uint64_t function, unsigned site)
{
	return function + site * SITE_SIZE;
}

bool __wrap_binary_is_landing_pad(G_GNUC_UNUSED struct binary *binary, uint64_t offset)
{
	return offset % FUNCTION_SIZE == after_site(0, CATCH_SITE);
}

uint64_t __wrap_binary_landing_pad(G_GNUC_UNUSED struct binary *binary, uint64_t offset)
{
	uint64_t function = offset - offset % FUNCTION_SIZE;
	return offset + 1 == after_site(function, TRY_SITE) ? after_site(function, CATCH_SITE) : 0;
}

/* Only landing pads have code on record. */
struct code_site __wrap_code_site_find(G_GNUC_UNUSED const struct recorded_thread *thread,
				       uint64_t address)
{
	bool is_pad = __wrap_binary_is_landing_pad(NULL, address);
	return (struct code_site){ is_pad ? binary_named("app") : NULL, .offset = address };
}

static const struct function *function_named(struct script *script, const char *name)
{
	struct function *function = script->functions;
	while (function->name && !g_str_equal(function->name, name))
		function++;
	*function = (struct function){
		.name = g_intern_string(name),
		.short_name = g_intern_string(name),
		.role = strstr(name, "@plt")	      ? FUNCTION_STUB
			: strstr(name, ".cold")	      ? FUNCTION_FRAGMENT
			: g_str_equal(name, "binder") ? FUNCTION_BINDER
						      : FUNCTION_PLAIN,
		.stack_use = g_str_equal(name, "setjmp")	? STACK_MARKS
			     : g_str_equal(name, "longjmp")	? STACK_LOADS
			     : g_str_equal(name, "swapcontext") ? STACK_SWAPS
								: STACK_ORDINARY,
		.start = (uint64_t)(function - script->functions + 1) * FUNCTION_SIZE,
		.binary = binary_named(g_str_has_prefix(name, "libc_") ? "libc.so.6" : "app"),
	};
	return function;
}

static struct timeline_item *add_item(struct script *script, enum timeline_item_type type)
{
	assert_true(script->count < MAX_STEPS);
	struct timeline_item *item = &script->items[script->count++];
	*item = (struct timeline_item){ type, .thread = &script->threads[script->tid],
					.time = script->time++ };
	return item;
}

static void add_branch(struct script *script, const char *verb, const char *name, unsigned site)
{
	static const struct {
		const char *verb;
		uint8_t kind, flags, size;
	} shapes[] = {
		{ "start", BRANCH_ENABLE, BRANCH_TO_ENTRY },
		{ "call", BRANCH_CALL, BRANCH_TO_ENTRY, CALL_SIZE },
		{ "ret", BRANCH_RETURN },
		{ "jump", BRANCH_JUMP, BRANCH_TO_ENTRY },
		{ "goto", BRANCH_JUMP, BRANCH_INDIRECT },
		{ "interrupt", BRANCH_INTERRUPT },
		{ "trap", BRANCH_SYSCALL, 0, 2 },
		{ "enter", BRANCH_ENABLE, BRANCH_TO_ENTRY },
		{ "resume", BRANCH_ENABLE },
		{ "sync", BRANCH_SYNC },
	}, *shape;
	for (shape = shapes; !g_str_equal(shape->verb, verb); shape++)
		assert_true(shape + 1 < shapes + G_N_ELEMENTS(shapes));

	struct branch *branch = &script->branches[script->count];
	*branch = (struct branch){ .time = script->time,
				   .kind = shape->kind,
				   .flags = shape->flags,
				   .size = shape->size };
	const struct function *from = script->running[script->tid];
	if (shape->kind != BRANCH_ENABLE && shape->kind != BRANCH_SYNC) {
		branch->from_owner = from;
		branch->from = after_site(from->start, site) - shape->size;
	}
	if (*name) {
		const struct function *to = function_named(script, name);
		branch->to_owner = script->running[script->tid] = to;
		branch->to = after_site(to->start, shape->flags & BRANCH_TO_ENTRY ? 0 : site);
		branch->flags |= site ? 0 : BRANCH_TO_ENTRY;
	}
	struct timeline_item *item = add_item(
		script, shape->kind <= BRANCH_JUMP ? TIMELINE_BRANCHES : TIMELINE_BOUNDARY);
	item->branches = branch;
	item->count = 1;
}

/* The value after `mark` in `step`, or `otherwise`. */
static int64_t number_after(const char *step, const char *mark, int64_t otherwise)
{
	const char *found = strstr(step, mark);
	return found ? g_ascii_strtoll(found + strlen(mark), NULL, 10) : otherwise;
}

static void add_syscall(struct script *script, const char *name, const char *argument,
			int64_t result)
{
	const struct syscall_capture path = { (const uint8_t *)g_intern_string(argument),
					      strlen(argument) };
	const struct syscall_record syscall = {
		.call = { .has_args = true,
			  .has_result = true,
			  .nr = syscall_number(SYSCALL_ABI_X86_64, name),
			  .args = { *argument == '/' ? FUNCTION_SIZE
						     : number_after(argument, "", 0) },
			  .result = result,
			  .captures = g_memdup2(&path, sizeof(path)),
			  .capture_count = *argument == '/' },
		.references = 1,
	};
	add_item(script, TIMELINE_SYSCALL)->syscall = g_memdup2(&syscall, sizeof(syscall));
}

static void add_step(struct script *script, const char *step)
{
	char verb[32] = "";
	char name[32] = "";
	char argument[32] = "";
	assert_true(sscanf(step, "%31s %31s %31s", verb, name, argument) >= 1);
	unsigned number = number_after(name, "", 0);
	if (g_str_equal(verb, "thread")) {
		script->tid = number;
	} else if (g_str_equal(verb, "wait")) {
		script->time += number;
	} else if (g_str_equal(verb, "gap")) {
		add_item(script, TIMELINE_GAP)->gap = (struct gap){ GAP_OVERFLOW, GAP_IN_TRACE };
	} else if (g_str_equal(verb, "sys")) {
		add_syscall(script, name, argument, number_after(step, "= ", 0));
	} else if (g_str_equal(verb, "fork")) {
		struct timeline_item *item = add_item(script, TIMELINE_FORK);
		item->parent = item->thread;
		item->thread = &script->threads[number];
		script->running[number] = script->running[script->tid];
	} else {
		add_branch(script, verb, name, number_after(step, " @", 1));
	}
}

struct rendering {
	GString *text;
	int32_t tid;
	const struct function *open[MAX_THREADS][MAX_STEPS];
	uint32_t depths[MAX_THREADS];
};

static void render(struct rendering *out, const struct flow_event *event)
{
	static const char *const kinds[] = {
		[FRAME_INSTRUCTION] = "",      [FRAME_TAIL] = "tail",
		[FRAME_SIGNAL] = "signal",     [FRAME_UNWOUND] = "unwound",
		[FRAME_INFERRED] = "inferred", [FRAME_FIBER] = "fiber",
	};
	if (event->thread->tid != out->tid)
		g_string_append_printf(out->text, " [%d]", event->thread->tid);
	out->tid = event->thread->tid;
	uint32_t *depth = &out->depths[out->tid];
	if (event->type == FLOW_RETURN) {
		assert_true(*depth);
		assert_ptr_equal(event->function, out->open[out->tid][--*depth]);
		g_string_append_printf(out->text, " )%s", kinds[event->kind]);
	}
	assert_int_equal(event->depth, *depth);
	if (event->type == FLOW_CALL) {
		out->open[out->tid][(*depth)++] = event->function;
		g_string_append_printf(out->text, " %s%s%s(", kinds[event->kind],
				       event->kind ? ":" : "", event->function->name);
	} else if (event->type == FLOW_SYSCALL) {
		g_string_append_printf(out->text, " %s",
				       syscall_name(SYSCALL_ABI_X86_64, event->syscall->call.nr));
	} else if (event->type != FLOW_RETURN) {
		g_string_append(out->text, event->type == FLOW_GAP ? " GAP" : " FORK");
	}
	if (event->is_uncertain)
		g_string_append_c(out->text, '?');
}

char *script_run(const char *text, struct flow_filter filter)
{
	struct script script = { .tid = 1, .time = START_TIME };
	for (int id = 0; id < MAX_THREADS; id++) {
		script.identities[id] = (struct thread_identity){ id, id };
		script.threads[id] = (struct recorded_thread){ &script.identities[id],
							       &script.processes[id], id };
	}
	g_auto(GStrv) steps = g_strsplit(text, ",", 0);
	for (char **step = steps; *step; step++)
		add_step(&script, *step);

	struct timeline timeline = { &script };
	g_autoptr(Flow) flow = flow_create(&timeline, &(struct flow_options){ .filter = filter });
	struct rendering out = { g_string_new(NULL), .tid = 1 };
	struct flow_batch batch = { 0 };
	while (flow_next(flow, &batch)) {
		for (size_t i = 0; i < batch.count; i++)
			render(&out, &batch.events[i]);
	}
	flow_batch_deinit(&batch);
	for (size_t i = 0; i < script.count; i++) {
		if (script.items[i].type == TIMELINE_SYSCALL)
			syscall_record_unref(script.items[i].syscall);
	}
	return g_strchug(g_string_free(out.text, false));
}

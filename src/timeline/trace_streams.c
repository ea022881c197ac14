#include "timeline/trace_streams.h"

#include "symbols/source_map.h"
#include "timeline/brief_calls.h"
#include "timeline/brief_scopes.h"
#include "timeline/live_cutter.h"
#include "timeline/placement.h"

/* Segments without their brief calls take little memory, so more of them can wait. */
enum { JOBS_PER_WORKER = 3, ABRIDGED_JOBS_PER_WORKER = 8 };

struct job {
	struct task task;
	struct trace_streams *streams;
	struct stream_source *source;
	GByteArray *bytes;
	struct segment segment;
	uint64_t start_time;
	struct decoded_segment decoded;
	struct brief_calls brief_calls;
	GArray *brief_scopes; /* of struct brief_count */
};

struct stream {
	struct stream_source source;
	/* It has one of the two. */
	struct trace_cutter *cutter;
	struct live_cutter *live;
	/* Live: how many branches the next segment repeats. */
	size_t repeated;
	struct job *taken;
	GQueue submitted;
	struct job *upcoming; /* cut, not yet submitted, or live and decoded; NULL at the end */
};

struct worker {
	struct decoder *decoder; /* made on first use */
	struct branch_batch unabridged;
	struct brief_scopes *brief_scopes; /* made on first use */
};

struct trace_streams {
	const struct trace_setup *setup;
	enum decoder_method method;
	struct task_pool *pool;
	struct worker *workers;
	struct decoder_cache *cache; /* NULL without a trace */
	GPtrArray *all;
	GHashTable *by_number;
	GPtrArray *jobs;
	GQueue idle_jobs;
	unsigned submitted;
	bool has_generated_code;
	/* Live: no more chunks will come. */
	bool is_final;
};

static const void *space_at(void *context, uint64_t time, uint64_t address)
{
	const struct job *job = context;
	const struct trace_setup *setup = job->streams->setup;
	const GArray *slices = job->source->slices;
	if (!setup->is_timed)
		return process_space(g_array_index(slices, struct time_slice, 0).process);
	if (setup->traits.times_every_switch)
		return time_slice_space(
			&g_array_index(slices, struct time_slice, time_slices_find(slices, time)),
			time);
	return time_slice_space(placement_find_code(slices, time, setup->tick, address), time);
}

static bool mapping_at(G_GNUC_UNUSED void *context, const void *space, uint64_t address,
		       struct code_mapping *ret)
{
	return address_space_code(space, address, ret);
}

/* A perf map names code whose bytes the decoder does not have. */
static void name_generated_targets(struct job *job, struct branch_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct branch *branch = &batch->branches[i];
		bool has_target = branch->kind <= BRANCH_JUMP || branch->kind == BRANCH_ENABLE ||
				  branch->kind == BRANCH_SYNC;
		if (has_target && branch->kind != BRANCH_CROSSING && !branch->to_owner)
			branch->to_owner = address_space_generated(
				space_at(job, branch->time, branch->to), branch->to);
	}
}

static const void *inline_scope_at(const void *owner, uint64_t offset)
{
	const struct function *function = owner;
	if (!function || !function->binary)
		return NULL;
	return source_map_scope_at(binary_source_map(function->binary), offset);
}

static void decode(struct task *task, unsigned worker_index)
{
	struct job *job = (struct job *)task;
	const struct trace_setup *setup = job->streams->setup;
	struct worker *worker = &job->streams->workers[worker_index];
	struct branch_batch *batch =
		setup->lists_brief_calls ? &worker->unabridged : &job->decoded.batch;
	job->decoded.batch.count = batch->count = 0;
	if (!job->segment.size)
		return;
	if (!worker->decoder)
		worker->decoder =
			decoder_create(&setup->config, job->streams->method, job->streams->cache);
	const struct code_source code = { job, space_at, mapping_at,
					  setup->config.reports_crossings ? inline_scope_at
									  : NULL };
	decoder_decode(worker->decoder, &job->segment, &code, batch);
	if (job->streams->has_generated_code)
		name_generated_targets(job, batch);
	if (setup->lists_brief_calls && setup->config.reports_crossings) {
		if (!worker->brief_scopes)
			worker->brief_scopes = brief_scopes_create();
		brief_scopes_abridge(worker->brief_scopes, batch, job->brief_scopes);
	}
	if (setup->lists_brief_calls)
		brief_calls_abridge(batch, &job->decoded.batch, &job->brief_calls);
}

static void destroy_job(void *data)
{
	struct job *job = data;
	g_byte_array_unref(job->bytes);
	branch_batch_deinit(&job->decoded.batch);
	brief_calls_deinit(&job->brief_calls);
	g_array_unref(job->brief_scopes);
	g_free(job);
}

static struct job *get_job(struct trace_streams *streams)
{
	struct job *job = g_queue_pop_head(&streams->idle_jobs);
	if (job)
		return job;
	job = g_new(struct job, 1);
	*job = (struct job){ .task.run = decode,
			     .streams = streams,
			     .bytes = g_byte_array_new(),
			     .brief_scopes =
				     g_array_new(false, false, sizeof(struct brief_count)) };
	g_ptr_array_add(streams->jobs, job);
	return job;
}

static void cut_upcoming(struct trace_streams *streams, struct stream *stream)
{
	struct job *job = get_job(streams);
	struct trace_cut cut;
	if (!trace_cutter_next(stream->cutter, job->bytes, &cut)) {
		g_queue_push_head(&streams->idle_jobs, job);
		stream->upcoming = NULL;
		return;
	}
	job->source = &stream->source;
	job->segment = cut.segment;
	job->start_time =
		cut.segment.size ? segment_start_time(&cut.segment, &streams->setup->config) : 0;
	job->decoded.hole = cut.hole;
	stream->upcoming = job;
}

static void decode_live(struct trace_streams *streams, struct stream *stream)
{
	struct job *job = get_job(streams);
	struct branch_batch *batch = &job->decoded.batch;
	job->source = &stream->source;
	job->decoded.hole = HOLE_NONE;
	for (struct live_cut cut; live_cutter_next(stream->live, streams->is_final, &cut);) {
		job->segment = cut.segment;
		decode(&job->task, 0);
		size_t repeated = stream->repeated;
		stream->repeated = cut.is_partial ? MAX(repeated, batch->count) : 0;
		if (batch->count <= repeated)
			continue;
		batch->count -= repeated;
		memmove(batch->branches, batch->branches + repeated,
			batch->count * sizeof(struct branch));
		job->start_time = batch->branches->time;
		stream->upcoming = job;
		return;
	}
	g_queue_push_head(&streams->idle_jobs, job);
	stream->upcoming = NULL;
}

static void submit(struct trace_streams *streams, struct stream *stream, struct job *job)
{
	g_queue_push_tail(&stream->submitted, job);
	task_pool_submit(streams->pool, &job->task);
	streams->submitted++;
}

static void submit_upcoming(struct trace_streams *streams, struct stream *stream)
{
	submit(streams, stream, stream->upcoming);
	cut_upcoming(streams, stream);
}

/* Segments are needed in the order of their times; on a tie, those of the stream in use first. */
static void decode_ahead(struct trace_streams *streams, struct stream *in_use)
{
	unsigned each =
		streams->setup->lists_brief_calls ? ABRIDGED_JOBS_PER_WORKER : JOBS_PER_WORKER;
	while (streams->submitted < (task_pool_size(streams->pool) - 1) * each) {
		struct stream *earliest = in_use->upcoming ? in_use : NULL;
		for (guint i = 0; i < streams->all->len; i++) {
			struct stream *stream = streams->all->pdata[i];
			if (stream->upcoming &&
			    (!earliest ||
			     stream->upcoming->start_time < earliest->upcoming->start_time))
				earliest = stream;
		}
		if (!earliest)
			return;
		submit_upcoming(streams, earliest);
	}
}

static GArray *slices_of(const struct perfdata_chunk *chunk, const struct first_pass *first_pass,
			 bool is_timed)
{
	GArray *known = schedule_slices(first_pass->schedule, chunk->cpu);
	if (known && is_timed)
		return g_array_ref(known);

	struct time_slice slice = { .end = UINT64_MAX, .tid = chunk->tid };
	if (known && slice.tid == PERFDATA_NO_ID)
		slice.tid = g_array_index(known, struct time_slice, 0).tid;
	slice.process = threads_get(first_pass->threads, PERFDATA_NO_ID, slice.tid)->process;
	GArray *slices = g_array_new(false, false, sizeof(slice));
	return g_array_append_val(slices, slice);
}

static void destroy_stream(void *data)
{
	struct stream *stream = data;
	g_array_unref(stream->source.slices);
	g_array_unref(stream->source.restarts);
	trace_cutter_destroy(stream->cutter);
	live_cutter_destroy(stream->live);
	g_free(stream);
}

static void add_losses(struct stream *stream, const GArray *losses)
{
	const struct stream_source *source = &stream->source;
	int32_t tid = g_array_index(source->slices, struct time_slice, 0).tid;
	for (guint i = 0; i < losses->len; i++) {
		const struct trace_loss *loss = &g_array_index(losses, struct trace_loss, i);
		if (source->cpu == PERFDATA_NO_ID ? loss->tid == tid : loss->cpu == source->cpu)
			trace_cutter_add_loss(stream->cutter, loss->offset, loss->hole);
	}
}

static void gather_chunks(struct trace_streams *streams, const GArray *chunks,
			  const struct first_pass *first_pass)
{
	for (guint i = 0; i < chunks->len; i++) {
		const struct perfdata_chunk *chunk =
			&g_array_index(chunks, struct perfdata_chunk, i);
		struct stream *stream =
			g_hash_table_lookup(streams->by_number, GUINT_TO_POINTER(chunk->stream));
		if (!stream) {
			stream = g_new0(struct stream, 1);
			stream->source.cpu = chunk->cpu;
			stream->source.slices =
				slices_of(chunk, first_pass, streams->setup->is_timed);
			stream->source.restarts = g_array_new(false, false, sizeof(uint64_t));
			if (streams->setup->is_live)
				stream->live = live_cutter_create();
			else
				stream->cutter = trace_cutter_create(
					streams->setup->is_timed ? stream->source.restarts : NULL);
			g_ptr_array_add(streams->all, stream);
			g_hash_table_insert(streams->by_number, GUINT_TO_POINTER(chunk->stream),
					    stream);
		}
		if (stream->live)
			live_cutter_add_chunk(stream->live, chunk);
		else
			trace_cutter_add_chunk(stream->cutter, chunk, streams->setup->is_snapshot);
	}
}

static bool has_generated_code(const struct threads *threads)
{
	const GPtrArray *all = threads_all(threads);
	for (guint i = 0; i < all->len; i++) {
		if (((const struct recorded_thread *)all->pdata[i])->process->has_generated_code)
			return true;
	}
	return false;
}

/* A thread that moves between real processors may go on after its trace on one has been cut off. */
static bool may_lack_stretches(const struct trace_streams *streams, const struct stream *stream)
{
	const struct trace_setup *setup = streams->setup;
	return setup->is_cut_short && setup->is_timed && !setup->traits.has_virtual_cpus &&
	       stream->source.cpu != PERFDATA_NO_ID && streams->all->len > 1;
}

struct trace_streams *trace_streams_create(const struct perfdata_metadata *metadata,
					   const struct first_pass *first_pass,
					   const struct trace_setup *setup,
					   enum decoder_method method, struct task_pool *pool)
{
	struct trace_streams *streams = g_new(struct trace_streams, 1);
	*streams = (struct trace_streams){
		.setup = setup,
		.method = method,
		.pool = pool,
		.workers = g_new0(struct worker, task_pool_size(pool)),
		.all = g_ptr_array_new_with_free_func(destroy_stream),
		.by_number = g_hash_table_new(NULL, NULL),
		.jobs = g_ptr_array_new_with_free_func(destroy_job),
		.has_generated_code = has_generated_code(first_pass->threads),
	};
	if (metadata->has_pt)
		streams->cache = decoder_cache_create();
	if (metadata->has_pt && !setup->is_live && !trace_setup_find_obstacle(metadata))
		gather_chunks(streams, metadata->chunks, first_pass);
	for (guint i = 0; i < streams->all->len; i++) {
		/* A ring that overwrites is never full, and its records' offsets repeat. */
		if (!setup->is_snapshot)
			add_losses(streams->all->pdata[i], first_pass->trace_losses);
		struct stream *stream = streams->all->pdata[i];
		if (may_lack_stretches(streams, stream))
			trace_cutter_add_end(stream->cutter, HOLE_CUT);
		else if (setup->is_snapshot && setup->is_timed &&
			 stream->source.cpu != PERFDATA_NO_ID)
			trace_cutter_add_end(stream->cutter, HOLE_PAUSE);
		cut_upcoming(streams, stream);
	}
	return streams;
}

void trace_streams_destroy(struct trace_streams *streams)
{
	if (!streams)
		return;
	for (guint i = 0; i < streams->all->len; i++) {
		struct stream *stream = streams->all->pdata[i];
		for (struct job *job; (job = g_queue_pop_head(&stream->submitted));)
			task_pool_wait(streams->pool, &job->task);
	}
	for (unsigned i = 0; i < task_pool_size(streams->pool); i++) {
		decoder_destroy(streams->workers[i].decoder);
		branch_batch_deinit(&streams->workers[i].unabridged);
		brief_scopes_destroy(streams->workers[i].brief_scopes);
	}
	g_free(streams->workers);
	decoder_cache_destroy(streams->cache);
	g_queue_clear(&streams->idle_jobs);
	g_ptr_array_unref(streams->jobs);
	g_ptr_array_unref(streams->all);
	g_hash_table_unref(streams->by_number);
	g_free(streams);
}

void trace_streams_extend(struct trace_streams *streams, const GArray *chunks,
			  const struct first_pass *first_pass, bool is_final)
{
	streams->is_final = is_final;
	gather_chunks(streams, chunks, first_pass);
	for (guint i = 0; i < streams->all->len; i++) {
		struct stream *stream = streams->all->pdata[i];
		if (!stream->upcoming)
			decode_live(streams, stream);
	}
}

bool trace_streams_is_running(const struct trace_streams *streams, size_t index)
{
	const struct stream *stream = streams->all->pdata[index];
	return stream->live && live_cutter_is_running(stream->live);
}

static void skip_stream_to(struct trace_streams *streams, struct stream *stream, uint64_t time)
{
	while (stream->upcoming) {
		struct job *job = stream->upcoming;
		cut_upcoming(streams, stream);
		const struct job *next = stream->upcoming;
		if (!next || !next->start_time || next->start_time >= time) {
			submit(streams, stream, job);
			return;
		}
		g_queue_push_head(&streams->idle_jobs, job);
	}
}

void trace_streams_skip_to(struct trace_streams *streams, uint64_t time)
{
	for (guint i = 0; i < streams->all->len; i++)
		skip_stream_to(streams, streams->all->pdata[i], time);
}

size_t trace_streams_count(const struct trace_streams *streams)
{
	return streams->all->len;
}

const struct stream_source *trace_streams_source(const struct trace_streams *streams, size_t index)
{
	return &((const struct stream *)streams->all->pdata[index])->source;
}

bool trace_streams_next_time(const struct trace_streams *streams, size_t index, uint64_t *ret)
{
	const struct stream *stream = streams->all->pdata[index];
	const struct job *job =
		stream->submitted.head ? stream->submitted.head->data : stream->upcoming;
	*ret = job ? job->start_time : UINT64_MAX;
	return job;
}

struct decoded_segment *trace_streams_take(struct trace_streams *streams, size_t index)
{
	struct stream *stream = streams->all->pdata[index];
	if (stream->taken)
		g_queue_push_head(&streams->idle_jobs, stream->taken);
	if (stream->live) {
		stream->taken = stream->upcoming;
		decode_live(streams, stream);
		return &stream->taken->decoded;
	}
	if (!stream->submitted.length)
		submit_upcoming(streams, stream);
	stream->taken = g_queue_pop_head(&stream->submitted);
	streams->submitted--;
	decode_ahead(streams, stream);
	task_pool_wait(streams->pool, &stream->taken->task);
	return &stream->taken->decoded;
}

#include "timeline/syscall_record.h"

#include "syscalls/describe.h"

/* The kernel's results for a syscall that goes on once the thread does. */
enum { FIRST_RESTART = -516, LAST_RESTART = -512 };

/* With a copy of the stack's words, if there are any. */
static struct syscall_record *allocate(struct block_pool *pool, const void *words, size_t size)
{
	struct syscall_record *syscall = block_pool_take(pool, sizeof(*syscall) + size);
	syscall->pool = pool;
	syscall->references = 1;
	if (size)
		syscall->stack.words = memcpy(syscall + 1, words, size);
	return syscall;
}

static size_t size_of_words(const struct stack_sample *stack)
{
	return stack->words ? stack->size * sizeof(uint64_t) : 0;
}

G_STATIC_ASSERT(sizeof(struct capture_header) == SAMPLE_TAIL_CAPTURE_HEADER &&
		offsetof(struct capture_header, size) == 0);

/* Passes over one capture. */
static inline struct syscall_capture take_capture(struct cursor *batch)
{
	struct capture_header header;
	cursor_copy(batch, &header, sizeof(header));
	struct syscall_capture capture = { cursor_take(batch, header.size), header.size,
					   header.argument, header.flags };
	if (capture.bytes && capture.argument == CAPTURE_BY_ADDRESS &&
	    !(capture.flags & SYSCALL_CAPTURE_CONTINUED) && capture.size >= sizeof(uint64_t)) {
		memcpy(&capture.address, capture.bytes, sizeof(uint64_t));
		capture.bytes += sizeof(uint64_t);
		capture.size -= sizeof(uint64_t);
	}
	return capture;
}

/* The header is zeros, and the batch empty, if the tail is none; the batch also if it is cut. */
static inline struct sample_tail split_tail(const struct cursor *whole, struct cursor *batch_ret)
{
	struct cursor tail = cursor_over(whole->at, whole->left);
	struct sample_tail header;
	cursor_copy(&tail, &header, sizeof(header));
	*batch_ret = (struct cursor){ 0 };
	if (header.magic != SAMPLE_TAIL_MAGIC)
		return (struct sample_tail){ 0 };
	const uint8_t *start = tail.at;
	for (size_t i = 0; i < header.capture_count; i++)
		take_capture(&tail);
	if (!tail.overrun)
		*batch_ret = cursor_over(start, (size_t)(tail.at - start));
	return header;
}

uint8_t syscall_tail_parse(struct cursor tail, struct cursor *batch_ret)
{
	return split_tail(&tail, batch_ret).flags;
}

/* Fills a record's block of captures: an array, and then their bytes. */
struct capture_writer {
	struct syscall_call *call;
	struct syscall_capture *captures;
	uint8_t *end;
	/* The one that a continued piece would join; or NULL. */
	struct syscall_capture *last;
};

static inline void add_bytes(struct capture_writer *writer, const struct syscall_capture *piece)
{
	writer->last->size += piece->size;
	writer->last->flags = piece->flags & ~SYSCALL_CAPTURE_CONTINUED;
	writer->end = mempcpy(writer->end, piece->bytes, piece->size);
}

static inline void start_capture(struct capture_writer *writer, const struct syscall_capture *piece)
{
	writer->last = &writer->captures[writer->call->capture_count++];
	*writer->last = (struct syscall_capture){ writer->end, 0, piece->argument,
						  .address = piece->address };
}

/* Adds a call's captures from `first` on, but for those with any of the `unwanted` flags. */
static inline void copy_captures(struct capture_writer *writer, const struct syscall_capture *first,
				 size_t count, unsigned unwanted)
{
	for (size_t i = 0; i < count; i++) {
		if (first[i].flags & unwanted)
			continue;
		start_capture(writer, &first[i]);
		add_bytes(writer, &first[i]);
	}
	writer->last = NULL;
}

static size_t size_of_bytes(const struct syscall_call *call)
{
	size_t size = 0;
	for (size_t i = 0; i < call->capture_count; i++)
		size += call->captures[i].size;
	return size;
}

/* Moves the record's captures to a block with room for more. */
static inline struct capture_writer make_room(struct syscall_record *syscall, size_t more_captures,
					      size_t more_bytes)
{
	struct syscall_call *call = &syscall->call;
	const struct syscall_capture *former = call->captures;
	size_t former_count = call->capture_count;
	size_t former_size = syscall->captures_size;
	size_t count = former_count + more_captures;
	syscall->captures_size = count * sizeof(*former) + size_of_bytes(call) + more_bytes;
	struct syscall_capture *captures = block_pool_take(syscall->pool, syscall->captures_size);
	struct capture_writer writer = { call, captures, (uint8_t *)(captures + count) };
	call->captures = captures;
	call->capture_count = 0;
	if (former) {
		copy_captures(&writer, former, former_count, 0);
		block_pool_give_back(syscall->pool, (void *)former, former_size);
	}
	return writer;
}

/* Joins the pieces that go on. */
static inline void add_batch(struct capture_writer *writer, const uint8_t *bytes, size_t size)
{
	for (struct cursor batch = cursor_over(bytes, size); batch.left;) {
		struct syscall_capture piece = take_capture(&batch);
		if (!(piece.flags & SYSCALL_CAPTURE_CONTINUED))
			start_capture(writer, &piece);
		if (writer->last && piece.bytes)
			add_bytes(writer, &piece);
	}
}

/* Returns its sample_tail_flags. */
static uint8_t take_tail(struct syscall_record *syscall, const struct cursor *tail,
			 const struct syscall_sample *sample)
{
	struct cursor batch;
	struct sample_tail header = split_tail(tail, &batch);
	if (sample->is_skimmed)
		return header.flags;
	struct cursor earlier = { 0 };
	if (header.flags & SAMPLE_TAIL_FOLLOWS_BATCHES)
		earlier = cursor_over(sample->earlier_batches.at, sample->earlier_batches.left);
	size_t count = batch.left ? header.capture_count : 0;
	for (struct cursor rest = cursor_over(earlier.at, earlier.left); rest.left; count++)
		take_capture(&rest);
	if (count) {
		struct capture_writer writer = make_room(syscall, count, earlier.left + batch.left);
		if (earlier.left)
			add_batch(&writer, earlier.at, earlier.left);
		add_batch(&writer, batch.at, batch.left);
	}
	return header.flags;
}

static struct syscall_record *create_entry(struct block_pool *pool,
					   const struct perfdata_record *record,
					   const struct syscall_sample *sample)
{
	struct cursor stack = syscall_sample_stack(record);
	struct syscall_record *syscall =
		allocate(pool, stack.at, sample->is_skimmed ? 0 : stack.left);
	syscall->stack.size = (uint32_t)(stack.left / sizeof(uint64_t));
	syscall->return_address = record->sample.user_ip ?: cursor_u64(&stack);
	syscall->call.has_args = true;
	memcpy(syscall->call.args, sample->values, sizeof(syscall->call.args));
	syscall->enter_time = record->time;
	uint8_t flags =
		record->sample.tail.left ? take_tail(syscall, &record->sample.tail, sample) : 0;
	syscall->entry_captures = syscall->call.capture_count;
	syscall->call.abi = syscall_sample_abi(record);
	syscall->stack.is_cut = flags & SAMPLE_TAIL_STACK_CUT;
	syscall->began_earlier = flags & SAMPLE_TAIL_BEGAN_EARLIER;
	syscall->is_settled = !syscall_returns(syscall->call.abi, sample->nr);
	return syscall;
}

struct syscall_record *syscall_record_create(struct block_pool *pool,
					     const struct perfdata_record *record,
					     const struct syscall_sample *sample)
{
	struct syscall_record *syscall =
		sample->is_exit ? allocate(pool, NULL, 0) : create_entry(pool, record, sample);
	syscall->call.nr = sample->nr;
	syscall->pid = record->pid;
	syscall->cgroup = record->sample.cgroup;
	if (sample->is_exit) {
		if (record->sample.user_is_32_bit)
			syscall->call.abi = SYSCALL_ABI_I386;
		syscall_record_add_exit(syscall, record, sample);
	}
	return syscall;
}

struct syscall_record *syscall_record_create_found(const struct perfdata_record *record,
						   const struct stack_sample *stack,
						   struct cursor rest)
{
	struct syscall_record *syscall = allocate(NULL, stack->words, size_of_words(stack));
	*syscall = (struct syscall_record){
		.call.abi = record->event.code & SAMPLE_TAIL_I386 ? SYSCALL_ABI_I386
								  : SYSCALL_ABI_X86_64,
		.call.has_args = true,
		.call.nr = (int64_t)cursor_u64(&rest),
		.enter_time = record->time,
		.began_earlier = true,
		.return_address = stack->size ? stack->words[0] : 0,
		.stack = { syscall->stack.words, stack->size, stack->is_cut, stack->starts_call },
		.pid = record->pid,
		/* Its instruction ran before any trace. */
		.is_claimed = true,
		.references = 1,
	};
	cursor_copy(&rest, syscall->call.args, sizeof(syscall->call.args));
	if (rest.overrun) {
		syscall_record_unref(syscall);
		return NULL;
	}
	take_tail(syscall, &rest, &(struct syscall_sample){ 0 });
	syscall->entry_captures = syscall->call.capture_count;
	return syscall;
}

void syscall_record_add_exit(struct syscall_record *syscall, const struct perfdata_record *record,
			     const struct syscall_sample *sample)
{
	syscall->call.has_result = true;
	memcpy(&syscall->call.result, sample->values, sizeof(syscall->call.result));
	syscall->exit_time = record->time;
	if (syscall->call.result < FIRST_RESTART || syscall->call.result > LAST_RESTART)
		syscall->open_until = 0;
	syscall->is_settled = true;
	if (record->sample.tail.left &&
	    take_tail(syscall, &record->sample.tail, sample) & SAMPLE_TAIL_I386 &&
	    !syscall->call.has_args)
		syscall->call.abi = SYSCALL_ABI_I386;
}

void syscall_record_add_ending(struct syscall_record *syscall, const struct syscall_record *ended)
{
	syscall->call.has_result = ended->call.has_result;
	syscall->call.result = ended->call.result;
	syscall->exit_time = ended->exit_time;
	syscall->open_until = ended->open_until;
	syscall->off_cpu = ended->off_cpu;
	syscall->is_settled = ended->is_settled;
	size_t count = ended->call.capture_count - ended->entry_captures;
	if (count) {
		struct capture_writer writer =
			make_room(syscall, count, size_of_bytes(&ended->call));
		copy_captures(&writer, ended->call.captures + ended->entry_captures, count, 0);
	}
}

static struct syscall_record *copy_without(const struct syscall_record *syscall, unsigned unwanted)
{
	const struct syscall_call *call = &syscall->call;
	struct syscall_record *copy =
		allocate(syscall->pool, syscall->stack.words, size_of_words(&syscall->stack));
	uint64_t *words = copy->stack.words;
	*copy = *syscall;
	copy->references = 1;
	copy->stack.words = words;
	copy->call.captures = NULL;
	copy->call.capture_count = 0;
	if (call->capture_count) {
		struct capture_writer writer =
			make_room(copy, call->capture_count, size_of_bytes(call));
		copy_captures(&writer, call->captures, call->capture_count, unwanted);
	}
	return copy;
}

struct syscall_record *syscall_record_copy(const struct syscall_record *syscall)
{
	return copy_without(syscall, 0);
}

struct syscall_record *syscall_record_copy_without_paths(const struct syscall_record *syscall)
{
	return copy_without(syscall, SYSCALL_CAPTURE_DESCRIPTOR_PATH);
}

void syscall_record_destroy(struct syscall_record *syscall)
{
	if (syscall->call.captures)
		block_pool_give_back(syscall->pool, (void *)syscall->call.captures,
				     syscall->captures_size);
	block_pool_give_back(syscall->pool, syscall,
			     sizeof(*syscall) + size_of_words(&syscall->stack));
}

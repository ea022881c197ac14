#include "view/printer.h"

#include "base/write_all.h"
#include "view/fold.h"

enum { PAGES_PER_WORKER = 3 };

struct page {
	struct task task;
	const struct view *view;
	struct view_context context;
	struct flow_batch batch;
	GString *text;
};

/* A ring of pages, of which those from `written` up to `filled` are with the pool. */
struct printer {
	struct task_pool *pool;
	int fd;
	int error;
	struct page *pages;
	size_t page_count, filled, written;
};

static void format_page(struct task *task, G_GNUC_UNUSED unsigned worker)
{
	struct page *page = (struct page *)task;
	g_string_truncate(page->text, 0);
	page->view->format(&page->context, &page->batch, page->text);
}

int write_text(int fd, const GString *text)
{
	return write_all(fd, text->str, text->len);
}

static bool has_second_thread(const struct flow_batch *batch, const struct thread_identity *first)
{
	void *key = thread_key(first ? first : batch->events[0].thread);
	for (size_t i = 0; i < batch->count; i++) {
		if (thread_key(batch->events[i].thread) != key)
			return true;
	}
	return false;
}

static void submit(struct printer *printer, struct page *page, struct view_context *context)
{
	printer->filled++;
	/* Live, it is not known beforehand that there will be several. */
	context->begins_labels = context->facts->is_live && !context->labels_threads &&
				 has_second_thread(&page->batch, context->previous_thread);
	context->labels_threads |= context->begins_labels;
	page->context = *context;
	context->previous_thread = page->batch.events[page->batch.count - 1].thread;
	context->is_continued = true;
	task_pool_submit(printer->pool, &page->task);
}

static void write_until(struct printer *printer, size_t pages_left)
{
	while (printer->filled - printer->written > pages_left) {
		struct page *page = &printer->pages[printer->written++ % printer->page_count];
		task_pool_wait(printer->pool, &page->task);
		if (!printer->error)
			printer->error = write_text(printer->fd, page->text);
	}
}

struct fold *print_job_create_fold(const struct print_job *job)
{
	return job->folds_under ? fold_create(job->folds_under, &job->context) : NULL;
}

int print_flow(struct flow *flow, const struct print_job *job)
{
	struct printer printer = { .pool = job->pool, .fd = job->fd };
	printer.page_count = 1;
	if (!job->context.line_times && !job->context.state)
		printer.page_count += (size_t)(task_pool_size(job->pool) - 1) * PAGES_PER_WORKER;
	printer.pages = g_new(struct page, printer.page_count);
	for (size_t i = 0; i < printer.page_count; i++)
		printer.pages[i] = (struct page){ .task.run = format_page,
						  .view = job->view,
						  .text = g_string_new(NULL) };

	struct view_context context = job->context;
	struct fold *fold = print_job_create_fold(job);
	for (bool has_more = true; has_more && !printer.error;) {
		struct page *page = &printer.pages[printer.filled % printer.page_count];
		has_more = flow_next(flow, &page->batch);
		if (!has_more) {
			flow_batch_clear(&page->batch);
			page->batch.is_urgent = true;
		}
		if (fold)
			fold_apply(fold, &page->batch, !has_more);
		context.start_time = flow_start_time(flow);
		if (page->batch.count)
			submit(&printer, page, &context);
		write_until(&printer, page->batch.is_urgent ? 0 : printer.page_count - 1);
	}
	write_until(&printer, 0);
	fold_destroy(fold);

	for (size_t i = 0; i < printer.page_count; i++) {
		flow_batch_deinit(&printer.pages[i].batch);
		g_string_free(printer.pages[i].text, true);
	}
	g_free(printer.pages);
	return printer.error;
}

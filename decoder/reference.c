#include "decoder/reference.h"

#include "decoder/images.h"
#include "decoder/return_tracker.h"

/* Statuses of our own, beyond libipt's errors. */
enum { STATUS_DONE = -1000, STATUS_LOOP = -1001, STATUS_MISLED = -1002, STATUS_FULL = -1003 };

/* More than this many in a row that need no trace are taken for data, such as a file's zeros. */
enum { MAX_UNTRACED_INSTRUCTIONS = 1 << 20 };

struct reference {
	struct pt_config config;
	struct images *images;
	struct rewrite rewrite;
};

/* Without trace, code that meets an address twice never stops. Brent's method notices that. */
struct loop_guard {
	uint64_t address;
	uint64_t steps, instructions;
	size_t branch_count; /* when trace was last used */
};

struct pass {
	struct reference *reference;
	struct report *report;
	const struct timing *timing;
	struct pt_block_decoder *decoder;
	/* The last instruction that ran. While it is pending, its successor is not yet known. */
	struct site last;
	bool is_pending;
	bool is_running;
	uint8_t enable_flags;
	/* The first entry that has not been passed. */
	size_t next_entry;
	struct loop_guard guard;
	struct return_tracker tracker;
	struct checkpoint *checkpoint;
	bool has_checkpoint;
	/* A call or return turned tracing off, and libipt's stack took no notice of it. */
	bool diverges_at_enable;
	/* After a gap, a return without a call is reported with that gap's cause. */
	enum branch_gap gap_reason;
	uint64_t missing;
};

/*
 * The last point at which libipt's return stack went stale. Mostly no compressed return reaches
 * that deep. If one does, the stretch from here is decoded once more, with the right stack.
 */
struct checkpoint {
	struct pass pass;
	struct report report;
	size_t branch_count;
};

struct reference *reference_create(const struct trace_config *config)
{
	struct reference *reference = g_new0(struct reference, 1);
	struct pt_config *settings = &reference->config;

	pt_config_init(settings);
	if (config->family)
		settings->cpu = (struct pt_cpu){ pcv_intel, config->family, config->model,
						 config->stepping };
	/*
	 * A processor that libipt does not know gets the errata of Alder Lake, which its successors
	 * share. Their workarounds change nothing in a trace that is free of them.
	 */
	if (pt_cpu_errata(&settings->errata, &settings->cpu) < 0)
		settings->errata.apl11 = settings->errata.skd022 = 1;
	/* The period's header has dealt with this one. */
	settings->errata.bdm70 = 0;
	settings->cpuid_0x15_eax = config->cpuid_0x15_eax;
	settings->cpuid_0x15_ebx = config->cpuid_0x15_ebx;
	settings->mtc_freq = (uint8_t)timing_mtc_shift(config);
	settings->nom_freq = config->nominal_ratio;
	settings->flags.variant.block.end_on_call = 1;
	settings->flags.variant.block.end_on_jump = 1;
	settings->flags.variant.block.enable_tick_events = config->clock.mult != 0;
	reference->images = images_create();
	rewrite_init(&reference->rewrite);
	return reference;
}

void reference_destroy(struct reference *reference)
{
	if (!reference)
		return;
	images_destroy(reference->images);
	rewrite_deinit(&reference->rewrite);
	g_free(reference);
}

static void select_image(struct pass *pass)
{
	const struct report *report = pass->report;

	pt_blk_set_image(pass->decoder, images_select(pass->reference->images, report->code,
						      report->space, report->mode));
}

static void reset_guard(struct pass *pass)
{
	pass->guard = (struct loop_guard){ .branch_count = pass->report->batch->count };
}

static void save_checkpoint(struct pass *pass)
{
	pass->tracker.shared_depth = 0;
	pass->diverges_at_enable = pass->has_checkpoint = false;
	if (!pass->tracker.returns.depth)
		return;
	pass->checkpoint->pass = *pass;
	pass->checkpoint->report = *pass->report;
	pass->checkpoint->branch_count = pass->report->batch->count;
	pass->has_checkpoint = true;
}

static bool is_looping(struct loop_guard *guard, const struct pt_block *block)
{
	uint64_t address = block->end_ip;

	guard->instructions += block->ninsn;
	if ((guard->steps && address == guard->address) ||
	    guard->instructions > MAX_UNTRACED_INSTRUCTIONS)
		return true;
	guard->steps++;
	if (!(guard->steps & (guard->steps - 1)))
		guard->address = address;
	return false;
}

/* libipt gives no targets: a branch is complete once we learn where execution went on. */
static void arrive(struct pass *pass, uint64_t address)
{
	if (!pass->is_pending)
		return;
	pass->is_pending = false;
	report_step(pass->report, &pass->last, address);
	if (pass->last.instruction.kind == INSTRUCTION_UNUSUAL)
		return_tracker_pass_unusual(&pass->tracker, &pass->last, address);
	if (instruction_needs_trace(pass->last.instruction))
		reset_guard(pass);
}

static void start(struct pass *pass, enum branch_kind kind, uint64_t address, uint8_t flags)
{
	report_start(pass->report, kind, address, flags);
	select_image(pass);
	reset_guard(pass);
	pass->is_running = true;
	pass->last.address = 0;
}

static void stop(struct pass *pass)
{
	pass->is_running = pass->is_pending = false;
	pass->last.address = 0;
}

static void take_time(struct pass *pass, const struct pt_event *event)
{
	if (event->has_tsc)
		report_advance(pass->report, timing_convert(pass->timing, event->tsc));
}

static uint8_t kernel_flag(const struct pass *pass, const struct pt_event *event, uint64_t target)
{
	bool is_skipped = pass->timing->config->has_kernel && !event->ip_suppressed &&
			  packet_ip_is_kernel(target);

	return is_skipped ? BRANCH_KERNEL_SKIPPED : 0;
}

static void add_gap(struct pass *pass, enum branch_gap reason)
{
	report_gap(pass->report, reason, pass->last.address,
		   reason == BRANCH_GAP_NO_CODE ? pass->missing : 0);
	pass->gap_reason = reason;
	return_tracker_forget_returns(&pass->tracker);
	stop(pass);
}

static int on_mark(struct pass *pass, const struct pt_event *event, int status)
{
	enum rewrite_mark mark = event->variant.mnt.payload & 0xff;
	bool is_enable = mark == REWRITE_MARK_ENABLE || mark == REWRITE_MARK_KERNEL_EXIT;

	if (pass->is_pending) {
		/* Only the address is wanted. With an overflow pending, libipt does not move. */
		struct pt_block block = { 0 };

		status = pt_blk_next(pass->decoder, &block, sizeof(block));
		arrive(pass, block.ip);
	}
	if (is_enable && pass->is_running)
		return -pte_bad_context;
	pass->next_entry = (event->variant.mnt.payload >> 8) + 1;
	return_tracker_seek(&pass->tracker, pass->next_entry - 1);
	pass->enable_flags = mark == REWRITE_MARK_KERNEL_EXIT ? BRANCH_KERNEL_SKIPPED : 0;

	if (mark == REWRITE_MARK_OVERFLOW)
		add_gap(pass, BRANCH_GAP_OVERFLOW);
	else if (mark == REWRITE_MARK_MISMATCH)
		add_gap(pass, BRANCH_GAP_MISMATCH);
	else if (mark == REWRITE_MARK_BAD_PACKET)
		add_gap(pass, BRANCH_GAP_BAD_PACKET);
	return mark >= REWRITE_MARK_END ? STATUS_DONE : status;
}

static void on_disable(struct pass *pass, const struct pt_event *event)
{
	uint64_t target = event->variant.disabled.ip;
	uint8_t flags = kernel_flag(pass, event, target);

	take_time(pass, event);
	report_stop(pass->report, pass->is_pending ? &pass->last : NULL,
		    event->ip_suppressed || flags ? 0 : target, flags);
	if (pass->is_pending)
		pass->diverges_at_enable = pass->last.instruction.kind == INSTRUCTION_RETURN ||
					   instruction_pushes_return(pass->last.instruction);
	stop(pass);
}

static void on_enable(struct pass *pass, const struct pt_event *event)
{
	take_time(pass, event);
	start(pass, BRANCH_ENABLE, event->variant.enabled.ip, pass->enable_flags);
	return_tracker_pass_tip(&pass->tracker);
	if (pass->diverges_at_enable)
		save_checkpoint(pass);
}

static int on_interrupt(struct pass *pass, const struct pt_event *event, int status)
{
	uint64_t at = event->variant.async_disabled.at;
	uint64_t target = event->variant.async_disabled.ip;

	arrive(pass, at);
	if (!event->ip_suppressed && target == REWRITE_END_IP) {
		/* The next period may be another decoder's, so the count cannot wait for it. */
		if (pass->report->instructions)
			report_start(pass->report, BRANCH_SYNC, at, 0);
		return STATUS_DONE;
	}
	take_time(pass, event);
	report_interrupt(pass->report, at, kernel_flag(pass, event, target));
	stop(pass);
	return status;
}

static int next_event(struct pass *pass)
{
	struct pt_event event;
	int status = pt_blk_event(pass->decoder, &event, sizeof(event));

	if (status < 0)
		return status;
	/* Since 2.1, libipt also says in this way whether tracing is on at a PSB. */
	if (event.status_update && (event.type == ptev_enabled || event.type == ptev_disabled))
		return status;
	switch (event.type) {
	case ptev_mnt:
		return on_mark(pass, &event, status);
	case ptev_async_disabled:
		return on_interrupt(pass, &event, status);
	case ptev_disabled:
		on_disable(pass, &event);
		break;
	case ptev_enabled:
		on_enable(pass, &event);
		break;
	case ptev_overflow:
		take_time(pass, &event);
		if (!event.ip_suppressed)
			start(pass, BRANCH_SYNC, event.variant.overflow.ip, 0);
		break;
	case ptev_async_branch:
		arrive(pass, event.variant.async_branch.from);
		take_time(pass, &event);
		report_async(pass->report, event.variant.async_branch.from,
			     event.variant.async_branch.to);
		return_tracker_pass_tip(&pass->tracker);
		reset_guard(pass);
		break;
	case ptev_tsx:
		if (!event.ip_suppressed)
			arrive(pass, event.variant.tsx.ip);
		pass->report->in_transaction = event.variant.tsx.speculative;
		reset_guard(pass);
		break;
	case ptev_exec_mode:
		pass->report->mode = event.variant.exec_mode.mode;
		select_image(pass);
		break;
	case ptev_tick:
	case ptev_cbr:
		take_time(pass, &event);
		break;
	default:
		break;
	}
	return status;
}

static int next_block(struct pass *pass)
{
	struct pt_block block = { 0 };
	int status = pt_blk_next(pass->decoder, &block, sizeof(block));

	arrive(pass, block.ip);
	if (!block.ninsn)
		return status;
	report_block(pass->report, block.ip, block.ninsn,
		     pass->timing->config->counts_instructions);
	pass->last = *report_site(pass->report, block.end_ip);
	pass->is_pending = true;

	enum return_tracker_verdict verdict = return_tracker_step(&pass->tracker, &pass->last);
	if (verdict == TRACKER_MISLED)
		return pass->has_checkpoint ? STATUS_MISLED : -pte_bad_retcomp;
	if (verdict == TRACKER_EMPTY && status >= 0)
		return -pte_retstack_empty;
	if (verdict == TRACKER_DIVERGES)
		save_checkpoint(pass);
	if (status < 0 || instruction_needs_trace(pass->last.instruction))
		return status;
	/* A branch that libipt knows and Zydis does not may have used trace too. */
	if (pass->last.instruction.kind == INSTRUCTION_UNUSUAL && block.iclass != ptic_jump &&
	    block.iclass != ptic_call) {
		reset_guard(pass);
		return status;
	}
	return is_looping(&pass->guard, &block) ? STATUS_LOOP : status;
}

/* Starts libipt at an entry. Made-up calls, which are not reported, fill its return stack. */
static int enter(struct pass *pass, const struct rewrite_entry *entry)
{
	const struct return_stack *returns = &pass->tracker.returns;
	int status = pt_blk_sync_set(pass->decoder,
				     rewrite_enter(&pass->reference->rewrite, entry, returns));

	pt_blk_set_image(pass->decoder, images_of_calls(pass->reference->images));
	for (uint32_t calls = 0; calls < returns->depth && status >= 0;) {
		struct pt_event event;
		struct pt_block block = { 0 };

		status = status & pts_event_pending
				 ? pt_blk_event(pass->decoder, &event, sizeof(event))
				 : pt_blk_next(pass->decoder, &block, sizeof(block));
		calls += block.ninsn;
	}
	pass->tracker.shared_depth = returns->depth;
	select_image(pass);
	return status;
}

static int return_to_checkpoint(struct pass *pass)
{
	const struct checkpoint *checkpoint = pass->checkpoint;

	*pass = checkpoint->pass;
	*pass->report = checkpoint->report;
	pass->report->batch->count = checkpoint->branch_count;

	const struct rewrite_entry *entry =
		rewrite_entry_at(&pass->reference->rewrite, pass->tracker.next_entry - 1);
	pass->next_entry = pass->tracker.next_entry;
	pass->report->mode = entry->state.mode;
	report_advance(pass->report, timing_now(&entry->state.timing));
	return enter(pass, entry);
}

static int run_from(struct pass *pass, size_t index)
{
	const struct rewrite_entry *entry = rewrite_entry_at(&pass->reference->rewrite, index);

	return_tracker_seek(&pass->tracker, index);
	return_tracker_forget_returns(&pass->tracker);
	pass->has_checkpoint = false;
	pass->next_entry = index + 1;
	pass->report->mode = entry->state.mode;
	pass->report->in_transaction = entry->is_running && entry->state.in_transaction;
	report_advance(pass->report, timing_now(&entry->state.timing));
	if (entry->is_running)
		start(pass, BRANCH_SYNC, entry->state.last_ip, 0);

	int status = enter(pass, entry);
	while (status >= 0) {
		status = status & pts_event_pending ? next_event(pass) : next_block(pass);
		if (status == STATUS_MISLED)
			status = return_to_checkpoint(pass);
		if (status >= 0 && report_is_full(pass->report))
			status = STATUS_FULL;
	}
	return status;
}

static void report_fault(struct pass *pass, int status)
{
	enum branch_gap reason = BRANCH_GAP_MISMATCH;

	if (status == -pte_nomap) {
		reason = BRANCH_GAP_NO_CODE;
		pass->missing = images_last_missing(pass->reference->images);
	} else if (status == -pte_retstack_empty) {
		reason = pass->gap_reason;
	} else if (status == STATUS_LOOP) {
		/* No packet confirms any iteration of the loop. */
		pass->report->batch->count = pass->guard.branch_count;
		pass->last.address = 0;
	}
	add_gap(pass, reason);
}

/* The next mark; or, if code was merely missing, an earlier TIP that leads into known code. */
static size_t find_entry(struct pass *pass)
{
	const GArray *entries = pass->reference->rewrite.entries;
	uint64_t offset = UINT64_MAX;
	size_t index = pass->next_entry;

	if (pass->gap_reason == BRANCH_GAP_NO_CODE)
		(void)pt_blk_get_offset(pass->decoder, &offset);
	for (; index < entries->len; index++) {
		const struct rewrite_entry *entry =
			&g_array_index(entries, struct rewrite_entry, index);

		if (!entry->is_running ||
		    (entry->ends_gap && entry->offset > offset &&
		     report_site(pass->report, entry->state.last_ip)->has_code))
			break;
	}
	return index;
}

void reference_decode(struct reference *reference, const struct period *period,
		      struct report *report)
{
	struct rewrite *rewrite = &reference->rewrite;

	/* Damaged trace can run without an enable. That must not depend on the period before. */
	report->space = NULL;
	rewrite_period(rewrite, period, &reference->config.errata);
	reference->config.begin = rewrite->bytes;
	reference->config.end = rewrite->bytes + rewrite->size;

	struct checkpoint checkpoint;
	struct pass pass = {
		.reference = reference,
		.report = report,
		.timing = &period->header.state.timing,
		.decoder = pt_blk_alloc_decoder(&reference->config),
		.tracker.rewrite = rewrite,
		.checkpoint = &checkpoint,
		.gap_reason = BRANCH_GAP_MISMATCH,
	};
	if (!pass.decoder)
		g_error("out of memory for a block decoder");

	for (size_t index = 0; index < rewrite->entries->len; index = find_entry(&pass)) {
		int status = run_from(&pass, index);

		if (status == STATUS_DONE)
			break;
		if (status != -pte_eos || pass.is_running)
			report_fault(&pass, status);
		if (status == STATUS_FULL)
			break;
	}
	pt_blk_free_decoder(pass.decoder);
}

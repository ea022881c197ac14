#include "decoder/report.h"

static void append(struct report *report, struct branch branch)
{
	branch.time = report->time;
	branch.instructions = report->instructions;
	report->instructions = 0;
	if (report->in_transaction)
		branch.flags |= BRANCH_IN_TRANSACTION;
	branch_batch_reserve(report->batch, 1);
	report->batch->branches[report->batch->count++] = branch;
}

static void set_source(struct report *report, struct branch *branch, uint64_t from)
{
	branch->from = from;
	branch->from_owner = from ? report_site(report, from)->owner : NULL;
}

static void set_target(struct report *report, struct branch *branch, uint64_t to)
{
	const struct site *site = report_site(report, to);

	branch->to = to;
	branch->to_owner = site->owner;
	if (site->is_entry)
		branch->flags |= BRANCH_TO_ENTRY;
}

struct branch report_describe(struct instruction instruction)
{
	switch (instruction.kind) {
	case INSTRUCTION_CALL:
		return (struct branch){ .kind = BRANCH_CALL, .size = instruction.size };
	case INSTRUCTION_INDIRECT_CALL:
	case INSTRUCTION_FAR_CALL:
		return (struct branch){ .kind = BRANCH_CALL,
					.flags = BRANCH_INDIRECT,
					.size = instruction.size };
	case INSTRUCTION_RETURN:
	case INSTRUCTION_FAR_RETURN:
		return (struct branch){ .kind = BRANCH_RETURN };
	case INSTRUCTION_JUMP:
		return (struct branch){ .kind = BRANCH_JUMP };
	case INSTRUCTION_CONDITION:
		return (struct branch){ .kind = BRANCH_JUMP, .flags = BRANCH_CONDITIONAL };
	default:
		return (struct branch){ .kind = BRANCH_JUMP, .flags = BRANCH_INDIRECT };
	}
}

void report_start(struct report *report, enum branch_kind kind, uint64_t to, uint8_t flags)
{
	struct branch branch = { .kind = kind, .flags = flags };

	report->is_adrift = false;
	report->space = report->code->space_at(report->code->context, report->time, to);
	set_target(report, &branch, to);
	append(report, branch);
}

/* Returns whether the step was worth reporting. */
static bool report_branch(struct report *report, const struct site *from, uint64_t to)
{
	struct instruction instruction = from->instruction;

	if (instruction.kind == INSTRUCTION_PLAIN || instruction.kind == INSTRUCTION_UNUSUAL ||
	    (instruction.kind == INSTRUCTION_CONDITION && to == from->address + instruction.size))
		return false;

	struct branch branch = report_describe(instruction);
	branch.from = from->address;
	branch.from_owner = from->owner;
	set_target(report, &branch, to);
	if (branch.kind == BRANCH_JUMP && branch.to_owner == branch.from_owner)
		return false;
	append(report, branch);
	return true;
}

static void append_crossing(struct report *report, uint64_t from, const struct site *to)
{
	append(report, (struct branch){ .kind = BRANCH_CROSSING,
					.from = from,
					.to = to->address,
					.to_owner = to->part });
}

static bool drifts_at(struct report *report, const struct site *site)
{
	if (!report->is_adrift && site->instruction.kind == INSTRUCTION_UNUSUAL) {
		report->is_adrift = true;
		report->last_known_part = site->part;
	}
	return report->is_adrift;
}

void report_step(struct report *report, const struct site *from, uint64_t to)
{
	struct site source = *from;
	bool is_reported = report_branch(report, &source, to);

	if (!report->reports_crossings)
		return;
	if (drifts_at(report, &source)) {
		if (source.instruction.kind <= INSTRUCTION_UNUSUAL)
			return;
		report->is_adrift = false;
		source.part = report->last_known_part;
	}

	const struct site *target = report_site(report, to);
	if (report_is_crossing(source.part, target->part, is_reported,
			       instruction_pushes_return(source.instruction)))
		append_crossing(report, source.address, target);
}

/* Returns how many of the instructions come before the last crossing. */
static uint32_t report_crossings(struct report *report, uint64_t start, uint32_t count,
				 bool counts_instructions)
{
	const struct site first = *report_site(report, start);
	struct site site = first;
	uint32_t counted = 0;

	if (count <= first.even_run)
		return 0;
	for (uint32_t ran = 1; ran < count && !drifts_at(report, &site); ran++) {
		const struct site *next = report_site(report, site.address + site.instruction.size);

		if (next->part != site.part) {
			report->instructions += counts_instructions ? ran - counted : 0;
			counted = ran;
			append_crossing(report, site.address, next);
		}
		site = *next;
	}
	if (!counted && !report->is_adrift)
		site_cache_note_even_run(report->sites, &first, count);
	return counted;
}

void report_block(struct report *report, uint64_t start, uint32_t count, bool counts_instructions)
{
	if (report->reports_crossings)
		count -= report_crossings(report, start, count, counts_instructions);
	if (counts_instructions)
		report->instructions += count;
}

static enum branch_exit exit_of(struct instruction instruction)
{
	switch (instruction.kind) {
	case INSTRUCTION_CALL:
	case INSTRUCTION_INDIRECT_CALL:
	case INSTRUCTION_FAR_CALL:
		return BRANCH_EXIT_CALL;
	case INSTRUCTION_RETURN:
	case INSTRUCTION_FAR_RETURN:
		return BRANCH_EXIT_RETURN;
	case INSTRUCTION_JUMP:
	case INSTRUCTION_INDIRECT_JUMP:
	case INSTRUCTION_FAR_JUMP:
		return BRANCH_EXIT_JUMP;
	case INSTRUCTION_CONDITION:
		return BRANCH_EXIT_CONDITION;
	case INSTRUCTION_TRAP:
		return BRANCH_EXIT_TRAP;
	default:
		return BRANCH_EXIT_OTHER;
	}
}

void report_stop(struct report *report, const struct site *last, uint64_t to, uint8_t flags)
{
	struct instruction instruction = last ? last->instruction : (struct instruction){ 0 };
	struct branch branch = { .flags = flags, .size = instruction.size };

	set_source(report, &branch, last ? last->address : to);
	if (instruction.kind == INSTRUCTION_SYSCALL) {
		branch.kind = BRANCH_SYSCALL;
	} else if (instruction.kind == INSTRUCTION_SYSCALL_I386) {
		branch.kind = BRANCH_SYSCALL;
		branch.flags |= BRANCH_I386;
	} else {
		branch.kind = BRANCH_DISABLE;
		branch.detail = exit_of(instruction);
		if (to)
			set_target(report, &branch, to);
	}
	append(report, branch);
}

void report_interrupt(struct report *report, uint64_t at, uint8_t flags)
{
	struct branch branch = { .kind = BRANCH_INTERRUPT, .flags = flags };

	set_source(report, &branch, at);
	append(report, branch);
}

void report_async(struct report *report, uint64_t from, uint64_t to)
{
	struct branch branch = { .kind = BRANCH_ASYNC };

	report->is_adrift = false;
	set_source(report, &branch, from);
	set_target(report, &branch, to);
	append(report, branch);
}

void report_gap(struct report *report, enum branch_gap reason, uint64_t from, uint64_t to)
{
	struct branch branch = { .kind = BRANCH_GAP, .detail = reason, .to = to };

	report->in_transaction = false;
	set_source(report, &branch, from);
	append(report, branch);
}

#include "flow/frame_values.h"

/* Bounds the results of one return. */
enum { MAX_CHAIN = 256 };

static void attach(struct flow_batch *batch, struct flow_event *event, struct call_values *values)
{
	event->values = values;
	event->has_values = true;
	flow_batch_keep_values(batch, event);
}

static void take_arguments(struct call_stack *stack, struct call_values *values)
{
	struct flow_output *output = stack->output;
	const struct frame *top = call_stack_top(stack);
	if (!top || top->function != stack->resume_function)
		return;
	values->function = top->function;
	if (!output->prototype_owners)
		output->prototype_owners = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(output->prototype_owners, (void *)values->prototype,
			    (void *)top->function);
	if (top->serial <= output->first_event)
		return;
	struct flow_event *call = &output->batch->events[top->serial - 1 - output->first_event];
	/* A loop may lead back to the first instruction. */
	if (!call->has_values)
		attach(output->batch, call, values);
}

static void take_result(struct call_stack *stack, struct call_values *values)
{
	struct flow_output *output = stack->output;
	struct flow_batch *batch = output->batch;
	struct flow_event *last = batch->count ? &batch->events[batch->count - 1] : NULL;
	if (!last || last->type != FLOW_RETURN || last->kind != FRAME_INSTRUCTION ||
	    last->thread != stack->thread->identity || last->to != stack->resume_address)
		return;
	values->function = output->prototype_owners ? g_hash_table_lookup(output->prototype_owners,
									  values->prototype)
						    : NULL;
	if (!values->function)
		return;
	unsigned count = 0;
	for (const struct call_values *each = last->has_values ? last->values : NULL; each;
	     each = each->next)
		if (each->function == values->function || ++count == MAX_CHAIN)
			return;
	values->next = count ? call_values_ref(last->values) : NULL;
	attach(batch, last, values);
}

void frame_values_take(struct call_stack *stack, struct call_values *values)
{
	if (stack->output->wants_raw)
		return;
	if (values->phase == VALUES_AT_ENTRY)
		take_arguments(stack, values);
	else
		take_result(stack, values);
}

#include "flow/jump_points.h"

static uint64_t serial_at(const struct call_stack *stack, uint32_t depth)
{
	return depth ? stack->frames[depth - 1].serial : 0;
}

static bool is_open(const struct call_stack *stack, const struct jump_point *point)
{
	return point->depth <= stack->depth && serial_at(stack, point->depth) == point->serial;
}

static struct jump_point *point_at(const struct call_stack *stack, guint index)
{
	return &g_array_index(stack->jump_points, struct jump_point, index);
}

/* Points are kept in the order of their depths, so those of closed frames are at the end. */
static guint count_open(const struct call_stack *stack)
{
	guint count = stack->jump_points ? stack->jump_points->len : 0;
	while (count && !is_open(stack, point_at(stack, count - 1)))
		count--;
	return count;
}

/* Returns the point as it is kept. A frame has one for each address, and for each handler. */
static struct jump_point *add(struct call_stack *stack, uint32_t depth, uint64_t address,
			      uint64_t stack_pointer)
{
	const struct jump_point point = { address, depth, serial_at(stack, depth), stack_pointer };
	if (!stack->jump_points)
		stack->jump_points = g_array_new(false, false, sizeof(point));
	g_array_set_size(stack->jump_points, count_open(stack));
	for (guint i = stack->jump_points->len; i && point_at(stack, i - 1)->depth == depth; i--) {
		struct jump_point *old = point_at(stack, i - 1);
		if (old->address == address && (address || old->stack_pointer == stack_pointer))
			return old;
	}
	g_array_append_val(stack->jump_points, point);
	return point_at(stack, stack->jump_points->len - 1);
}

void jump_points_add(struct call_stack *stack)
{
	add(stack, stack->depth - 1, call_stack_top(stack)->return_address, 0);
}

void jump_points_set_pointer(struct call_stack *stack, uint64_t stack_pointer)
{
	const struct frame *top = call_stack_top(stack);
	if (top && top->return_address && top->function && top->function->stack_use == STACK_MARKS)
		add(stack, stack->depth - 1, top->return_address, 0)->stack_pointer = stack_pointer;
}

void jump_points_add_handler(struct call_stack *stack, uint64_t stack_pointer)
{
	add(stack, stack->depth, 0, stack_pointer)->stack_pointer = stack_pointer;
}

const struct jump_point *jump_points_find_exact(const struct call_stack *stack, uint64_t address,
						uint64_t stack_pointer)
{
	for (guint i = stack_pointer ? count_open(stack) : 0; i; i--) {
		const struct jump_point *point = point_at(stack, i - 1);
		if (point->address == address && point->stack_pointer == stack_pointer)
			return point;
	}
	return NULL;
}

const struct jump_point *jump_points_find(const struct call_stack *stack, uint64_t address,
					  uint32_t *least_depth_ret)
{
	const struct jump_point *found = NULL;
	for (guint i = address ? count_open(stack) : 0; i; i--) {
		const struct jump_point *point = point_at(stack, i - 1);
		if (point->address != address)
			continue;
		*least_depth_ret = point->depth;
		found = found ? found : point;
	}
	return found;
}

const struct jump_point *jump_points_last(const struct call_stack *stack)
{
	guint count = count_open(stack);
	while (count && !point_at(stack, count - 1)->address)
		count--;
	return count ? point_at(stack, count - 1) : NULL;
}
